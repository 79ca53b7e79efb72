#include "analyze/report/terminal/screen.h"

#include "analyze/print/text.h"
#include "format/base/escape.h"

#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define WIDTH_DEFAULT 80
#define WIDTH_LEAST 40

size_t screen_width(size_t otherwise)
{
	const char *columns = getenv("COLUMNS");
	struct winsize size;
	uint64_t width;

	if (!columns || span_to_u64(span_of(columns), 10, &width) < 0 || !width) {
		bool known = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col;

		width = known ? size.ws_col : otherwise;
	}
	return MIN(MAX(width, WIDTH_LEAST), UINT16_MAX);
}

static bool wants_colour(void)
{
	const char *no_color = getenv("NO_COLOR"), *term = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(no_color && *no_color) && term && strcmp(term, "dumb");
}

struct screen screen_start(const struct report *report)
{
	return (struct screen){ report, MIN(screen_width(WIDTH_DEFAULT), WIDTH_MOST),
				wants_colour() };
}

void screen_put(struct screen *screen, const char *style, struct span text)
{
	if (!text.size)
		return;
	printf("%*s", (int)screen->owed, "");
	screen->owed = 0;
	if (screen->colour && *style)
		printf("\033[%sm%.*s\033[0m", style, SPAN_ARGS(text));
	else
		printf("%.*s", SPAN_ARGS(text));
}

void screen_end_line(struct screen *screen)
{
	screen->owed = 0;
	putchar('\n');
}

struct span screen_safe(struct screen *screen, const char *text)
{
	buffer_clear(&screen->safe);
	escape_terminal(&screen->safe, span_of(text));
	return buffer_span(&screen->safe);
}

void screen_field(struct screen *screen, const char *style, const char *words, size_t width,
		  bool right)
{
	struct span text = screen_safe(screen, words), start;
	size_t needed = text_width(text);
	const char *leaf = strrchr(buffer_text(&screen->safe), '/');

	if (needed > width && *words == '/' && leaf > text.data) {
		screen_put(screen, style, span_of("…"));
		text = span_of(leaf);
		needed = text_width(text);
		width--;
	}
	if (needed <= width) {
		screen->owed += right ? width - needed : 0;
		screen_put(screen, style, text);
		screen->owed += right ? 0 : width - needed;
		return;
	}
	start = text_take_start(&text, width / 2);
	width -= text_width(start) + 1;
	needed = text_width(text);
	text_take_start(&text, needed - width);
	if (text_width(text) > width)
		text_take_start(&text, 2);
	screen_put(screen, style, start);
	screen_put(screen, style, span_of("…"));
	screen_put(screen, style, text);
	screen->owed += width - text_width(text);
}

void screen_wrapped(struct screen *screen, const char *style, size_t indent, const char *words)
{
	struct span text = screen_safe(screen, words);

	do {
		struct span line = { text.data, text_line_size(text, screen->width - indent) };

		screen_put(screen, style, line);
		screen_end_line(screen);
		span_skip(&text, line.size);
		span_eat(&text, " ");
		screen->owed = text.size ? indent : 0;
	} while (text.size);
}

void screen_paragraph(struct screen *screen, const char *style, size_t indent, const char *text)
{
	screen->owed = indent;
	screen_wrapped(screen, style, indent, text);
}
