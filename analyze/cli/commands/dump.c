#include "format/text/dump.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/input/input.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static void flush(struct buffer *text)
{
	fwrite(buffer_text(text), 1, text->size, stdout);
	buffer_clear(text);
}

static int dump_run(struct reader *reader, const struct run_info *run)
{
	struct text_dump dump = { 0 };
	struct buffer text = { 0 };
	struct frame frame;
	int r = 0;

	text_dump_run(&text, &run->run);
	reader_start(reader, run, 0, INT64_MAX);
	while (!ferror(stdout) && (r = input_next(reader, run, &frame)) > 0) {
		need_memory(text_dump_frame(&dump, &text, &frame) >= 0);
		flush(&text);
	}
	/*
	 * The text form cannot express damage, so a damaged run gets no @end and reads as
	 * unfinished.
	 */
	if (r >= 0 && run->ended && !run->damaged)
		text_dump_end(&text);
	flush(&text);
	buffer_free(&text);
	text_dump_free(&dump);
	return r;
}

int command_dump(const struct arguments *arguments)
{
	struct reader *reader = input_open(&arguments->inputs);
	const struct run_info *run;
	int r = reader ? 0 : -1, status;
	struct stat output;

	if (fstat(STDOUT_FILENO, &output) < 0 || !S_ISREG(output.st_mode))
		progress_forbid();
	for (size_t i = 0; r >= 0 && (run = reader_run(reader, i)); i++) {
		if (i)
			putchar('\n');
		r = dump_run(reader, run);
	}
	status = r < 0 ? STATUS_UNUSABLE : input_verdict(reader);
	reader_free(reader);
	return status;
}
