/* pcap-an dump: prints the text form. What comes through a pipe is printed as it arrives. */
#include "format/text/dump.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/input/input.h"
#include "analyze/input/pipe.h"
#include "analyze/live/feed.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* The printing of one run. */
struct run_dump {
	struct text_dump text;
	size_t frames;
	int64_t printed_ns[SOURCE_LIMIT]; /* just after each source's last frame */
	int64_t from_ns;		  /* no chunk that ends before this has a new frame */
};

static void flush(struct buffer *text)
{
	fwrite(buffer_text(text), 1, text->size, stdout);
	buffer_clear(text);
}

static void start_run(struct run_dump *dump, const struct run_info *run, bool is_first)
{
	struct buffer text = { 0 };

	*dump = (struct run_dump){ 0 };
	if (!is_first)
		putchar('\n');
	text_dump_run(&text, &run->run);
	flush(&text);
	buffer_free(&text);
}

static int print_new_frames(struct run_dump *dump, struct reader *reader,
			    const struct run_info *run)
{
	struct buffer text = { 0 };
	struct frame frame;
	int r = 0;

	reader_start(reader, run, dump->from_ns, INT64_MAX);
	while (!ferror(stdout) && (r = input_next(reader, run, &frame)) > 0) {
		if (frame.t_ns < dump->printed_ns[frame.source])
			continue;
		need_memory(text_dump_frame(&dump->text, &text, &frame) >= 0);
		flush(&text);
		dump->printed_ns[frame.source] = frame.t_ns + 1;
		dump->from_ns = MAX(dump->from_ns, frame.t_ns);
		dump->frames++;
	}
	buffer_free(&text);
	return r;
}

static int finish_run(struct run_dump *dump, struct reader *reader, const struct run_info *run)
{
	struct buffer text = { 0 };
	int r = print_new_frames(dump, reader, run);

	/* The text form cannot express damage, so a damaged run reads as unfinished. */
	if (r >= 0 && run->ended && !run->damaged)
		text_dump_end(&text);
	flush(&text);
	buffer_free(&text);
	text_dump_free(&dump->text);
	return r;
}

static int dump_run(struct reader *reader, const struct run_info *run, bool is_first)
{
	struct run_dump dump;

	start_run(&dump, run, is_first);
	return finish_run(&dump, reader, run);
}

/* The runs of a pipe. All that have been started are finished, except perhaps the last. */
struct stream_dump {
	struct run_dump current;
	bool has_current;
	ARRAY(size_t) frames; /* how many were printed of each finished run */
};

static int print_arrivals(struct stream_dump *stream, struct reader *reader, bool has_ended)
{
	const struct run_info *run;
	int r = 0;

	while (r >= 0 && (run = reader_run(reader, stream->frames.count))) {
		if (!stream->has_current)
			start_run(&stream->current, run, !stream->frames.count);
		stream->has_current = !has_ended && !reader_run(reader, stream->frames.count + 1);
		if (stream->has_current)
			return print_new_frames(&stream->current, reader, run);
		r = finish_run(&stream->current, reader, run);
		*APPEND(stream->frames) = stream->current.frames;
	}
	return r;
}

/* A part of a run that arrived after a later one could not be printed in its place. */
static int repeat_if_incomplete(struct reader *reader, const struct run_info *run, size_t printed)
{
	struct frame frame;
	size_t frames = 0;
	int r;

	reader_start(reader, run, 0, INT64_MAX);
	while ((r = input_next(reader, run, &frame)) > 0)
		frames++;
	if (r < 0 || frames == printed)
		return r;
	message("the parts of a run arrived out of order, so it is printed once more, in full");
	return dump_run(reader, run, false);
}

/*
 * A pipe that pauses is from a running recorder, whose frames come in order. One that never does is
 * read to its end first, since `cat` may give a run's parts in any order.
 */
static int dump_stream(struct feed *feed)
{
	struct stream_dump stream = { 0 };
	size_t streamed;
	bool is_live = false;
	int r = 0;

	feed_keep_all(feed);
	pipe_outlive_interrupt();
	while (r >= 0 && !ferror(stdout) && (r = feed_update(feed)) >= 0 && !feed_has_ended(feed)) {
		is_live = is_live || feed_pauses(feed);
		if (!is_live)
			continue;
		r = print_arrivals(&stream, feed_reader(feed), false);
		fflush(stdout);
		feed_wait(feed, 1000);
	}
	pipe_restore_interrupt();
	streamed = stream.frames.count + stream.has_current;
	if (r >= 0)
		r = input_need_run(feed_reader(feed), feed_name(feed));
	if (r >= 0)
		r = print_arrivals(&stream, feed_reader(feed), true);
	for (size_t i = 0; r >= 0 && !ferror(stdout) && i < MIN(streamed, stream.frames.count); i++)
		r = repeat_if_incomplete(feed_reader(feed), reader_run(feed_reader(feed), i),
					 stream.frames.items[i]);
	if (stream.has_current)
		text_dump_free(&stream.current.text);
	free(stream.frames.items);
	return r < 0 ? STATUS_UNUSABLE : input_verdict(feed_reader(feed));
}

static int dump_files(struct reader *reader)
{
	const struct run_info *run;
	int r = 0;

	for (size_t i = 0; r >= 0 && (run = reader_run(reader, i)); i++)
		r = dump_run(reader, run, !i);
	return r < 0 ? STATUS_UNUSABLE : input_verdict(reader);
}

int command_dump(const struct arguments *arguments)
{
	const char *path = arguments->inputs.items[0];
	struct reader *reader = NULL;
	struct feed *feed = NULL;
	struct stat output;
	int status;

	if (fstat(STDOUT_FILENO, &output) < 0 || !S_ISREG(output.st_mode))
		progress_forbid();
	if (arguments->inputs.count == 1 && input_is_stream(path))
		feed = feed_open(path);
	else
		reader = input_open(&arguments->inputs);
	status = feed ? dump_stream(feed) : reader ? dump_files(reader) : STATUS_UNUSABLE;
	feed_free(feed);
	reader_free(reader);
	return status;
}
