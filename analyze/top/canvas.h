/* A canvas is a screenful of styled text, which is safe for a terminal and fits its width. */
#pragma once

#include "analyze/base/memory.h"
#include "format/base/buffer.h"

enum style {
	STYLE_PLAIN,
	STYLE_BOLD,
	STYLE_DIM,
	STYLE_CHART,
	STYLE_GOOD,
	STYLE_WARNING,
	STYLE_ALERT,
	STYLE_HEADING,
	STYLE_FOCUS, /* the heading of the panel that has the cursor */
	STYLE_CURSOR,
	STYLE_COUNT,
};

/* Some bytes of the canvas's text, on one line and in one style. */
struct stroke {
	size_t line, start, size;
	enum style style;
};

/* Starts as { 0 }, with a size. Text that falls outside is dropped. */
struct canvas {
	size_t width, height;
	size_t line, column; /* where the next text goes */
	ARRAY(struct stroke) strokes;
	struct buffer text, safe;
};

void canvas_free(struct canvas *canvas);
/* Any text may be given to these. What could harm a terminal is escaped. */
void canvas_put(struct canvas *canvas, enum style style, const char *text);
void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...) PRINTF(3);
/* Fills exactly @width. Text that is too long loses its end, or its start if it is a path. */
void canvas_field(struct canvas *canvas, enum style style, const char *text, size_t width,
		  bool right);
void canvas_pad(struct canvas *canvas, enum style style, size_t to_column);
void canvas_end_line(struct canvas *canvas);
/* Wraps @text over at most @lines lines. */
void canvas_paragraph(struct canvas *canvas, enum style style, const char *text, size_t lines);
/* The columns that @text would take. */
size_t canvas_width_of(struct canvas *canvas, const char *text);

/* Writes it to stdout as plain text. */
void canvas_print(const struct canvas *canvas);
