/* pcap-rec --list: opens each source, and prints whether it works and what it found. */
#include "capture/core/recorder.h"

#include "capture/core/message.h"
#include "capture/core/source.h"
#include "format/base/escape.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define INDENT 12
#define LEAST_WIDTH 30

/* Only a terminal has a width. In a pipe, each source's status stays on one line. */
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
	struct buffer safe = { 0 };

	escape_terminal(&safe, span_of(text));
	printf("%-6s %-4s", name, verdict);
	print_wrapped(buffer_span(&safe), INDENT, text_width());
	buffer_free(&safe);
}

int recorder_list(const struct options *options, int root_fd)
{
	const struct source_type *type;
	int status = 0;

	for (size_t i = 0; (type = source_type_at(i)); i++) {
		struct source source;
		bool works;
		int r;

		source_init(&source, type, options, root_fd);
		if ((type->flags & SOURCE_LISTED_ON_REQUEST) && !source.required)
			continue;
		r = source_start(&source);
		works = r >= 0 && !source.measures_nothing;
		print_status(source_name(type->id), works ? "yes" : "no", source.status.text);
		if (!works && source.required)
			status = STATUS_FAILED;
		if (r < 0)
			continue;
		if (type->list)
			type->list(&source);
		source_stop(&source);
	}
	return status;
}
