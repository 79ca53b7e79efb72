#include "capture/core/message.h"

#include "format/base/escape.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static atomic_bool progress_shown;

/* Uses one write() and no lock, so that a stopped terminal blocks only the calling thread. */
__attribute__((format(printf, 2, 0))) static void say(bool progress, const char *format,
						      va_list args)
{
	struct buffer text = { 0 }, line = { 0 };
	UNUSED ssize_t written;

	buffer_vprintf(&text, format, args);
	buffer_printf(&line,
		      "%spcap-rec: ", atomic_exchange(&progress_shown, progress) ? "\r\033[K" : "");
	escape_terminal(&line, buffer_span(&text));
	buffer_add(&line, "\n", !progress);
	written = write(STDERR_FILENO, buffer_text(&line), line.size);
	buffer_free(&text);
	buffer_free(&line);
}

void message(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(false, format, args);
	va_end(args);
}

void message_progress(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	say(true, format, args);
	va_end(args);
}

void print_wrapped(struct span text, int indent, size_t width)
{
	struct span word;

	for (size_t used = 0; span_next_word(&text, &word); used += word.size + 1) {
		if (used && used + word.size > width) {
			printf("\n%*s", indent - 1, "");
			used = 0;
		}
		printf(" %.*s", SPAN_ARGS(word));
	}
	putchar('\n');
}
