/* Putting text on a terminal or into a pipe: within the width, safe, and in colour where wanted. */
#pragma once

#include "analyze/report/report.h"
#include "format/base/buffer.h"

#define WIDTH_MOST 120

/* Styles. */
#define PLAIN ""
#define BOLD "1"
#define DIM "2"
#define ALERT "1;33"
#define CHART "36"

struct screen {
	const struct report *report;
	size_t width;
	bool colour;
	size_t owed; /* blanks, printed only if something follows them */
	struct buffer safe;
};

/* The width that COLUMNS or the terminal gives, or @otherwise. */
size_t screen_width(size_t otherwise);
/* The caller frees .safe. */
struct screen screen_start(const struct report *report);
/* Returns @text with its control characters escaped. It is valid until the next call. */
struct span screen_safe(struct screen *screen, const char *text);
/* Puts text that is already safe. */
void screen_put(struct screen *screen, const char *style, struct span text);
void screen_end_line(struct screen *screen);
/* Fills exactly @width. A long path loses its folders first; then any name loses its middle. */
void screen_field(struct screen *screen, const char *style, const char *words, size_t width,
		  bool right);
/* Wraps @words. The first line continues one that already holds @indent columns. */
void screen_wrapped(struct screen *screen, const char *style, size_t indent, const char *words);
void screen_paragraph(struct screen *screen, const char *style, size_t indent, const char *text);
