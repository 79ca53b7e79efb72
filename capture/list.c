/* --list */
#include "capture/core/recorder.h"

#include "capture/core/sampler.h"
#include "format/base/escape.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define INDENT 12
#define LEAST_WIDTH 30

/* A pipe gets one line for each source. */
static size_t text_width(void)
{
	struct winsize terminal;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) < 0 ||
	    terminal.ws_col < INDENT + LEAST_WIDTH)
		return SIZE_MAX;
	return terminal.ws_col - INDENT;
}

static void print_status(const char *name, const char *verdict, const char *text)
{
	size_t width = text_width(), used = 0;
	struct buffer safe = { 0 };
	struct span rest, word;

	escape_terminal(&safe, span_of(text));
	printf("%-6s %-4s", name, verdict);
	for (rest = buffer_span(&safe); span_next_word(&rest, &word); used += word.size + 1) {
		if (used && used + word.size > width) {
			printf("\n%*s", INDENT - 1, "");
			used = 0;
		}
		printf(" %.*s", SPAN_ARGS(word));
	}
	putchar('\n');
	buffer_free(&safe);
}

int recorder_list(const struct options *options, int root_fd)
{
	const struct source_type *type;
	int status = 0;

	for (size_t i = 0; (type = source_type_at(i)); i++) {
		struct source source;
		int r;

		source_init(&source, type, options, root_fd);
		if (type->id == SOURCE_FILES && !source.required)
			continue;
		r = source_start(&source);
		print_status(source_name(type->id), r < 0 ? "no" : "yes", source.status.text);
		if (r < 0) {
			status = source.required ? STATUS_FAILED : status;
			continue;
		}
		if (type->list)
			type->list(&source);
		source_stop(&source);
	}
	return status;
}
