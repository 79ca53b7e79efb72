#include "analyze/top/canvas.h"

#include "analyze/print/text.h"
#include "format/base/escape.h"

#include <stdio.h>
#include <stdlib.h>

void canvas_free(struct canvas *canvas)
{
	free(canvas->strokes.items);
	buffer_free(&canvas->text);
	buffer_free(&canvas->safe);
}

static struct span make_safe(struct canvas *canvas, const char *text)
{
	buffer_clear(&canvas->safe);
	escape_terminal(&canvas->safe, span_of(text));
	return buffer_span(&canvas->safe);
}

size_t canvas_width_of(struct canvas *canvas, const char *text)
{
	return text_width(make_safe(canvas, text));
}

static void put_safe(struct canvas *canvas, enum style style, struct span text)
{
	struct stroke *last =
		canvas->strokes.count ? &canvas->strokes.items[canvas->strokes.count - 1] : NULL;

	if (canvas->line >= canvas->height)
		return;
	text = text_take_start(&text, canvas->width - canvas->column);
	if (last && last->line == canvas->line && last->style == style)
		last->size += text.size;
	else
		*APPEND(canvas->strokes) =
			(struct stroke){ canvas->line, canvas->text.size, text.size, style };
	buffer_add(&canvas->text, text.data, text.size);
	canvas->column += text_width(text);
}

void canvas_put(struct canvas *canvas, enum style style, const char *text)
{
	put_safe(canvas, style, make_safe(canvas, text));
}

void canvas_printf(struct canvas *canvas, enum style style, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	canvas_put(canvas, style, buffer_text(&text));
	buffer_free(&text);
}

void canvas_pad(struct canvas *canvas, enum style style, size_t to_column)
{
	static const char blanks[] = "                                ";

	to_column = MIN(to_column, canvas->width);
	while (canvas->column < to_column && canvas->line < canvas->height)
		put_safe(canvas, style,
			 (struct span){ blanks, MIN(to_column - canvas->column, strlen(blanks)) });
}

void canvas_field(struct canvas *canvas, enum style style, const char *text, size_t width,
		  bool right)
{
	struct span safe = make_safe(canvas, text);
	size_t end, needed = text_width(safe);

	width = MIN(width, canvas->width - canvas->column);
	end = canvas->column + width;
	if (needed <= width) {
		canvas_pad(canvas, style, right ? end - needed : 0);
		put_safe(canvas, style, safe);
	} else if (width && *text == '/') {
		text_take_start(&safe, needed - width + 1);
		put_safe(canvas, style, span_of("…"));
		put_safe(canvas, style, text_take_start(&safe, width - 1));
	} else if (width) {
		put_safe(canvas, style, text_take_start(&safe, width - 1));
		put_safe(canvas, style, span_of("…"));
	}
	canvas_pad(canvas, style, end);
}

void canvas_end_line(struct canvas *canvas)
{
	canvas->line++;
	canvas->column = 0;
}

void canvas_paragraph(struct canvas *canvas, enum style style, const char *text, size_t lines)
{
	struct span rest = make_safe(canvas, text);

	for (; rest.size && lines; lines--) {
		struct span line = { rest.data,
				     text_line_size(rest, canvas->width - canvas->column) };

		put_safe(canvas, style, line);
		span_skip(&rest, line.size);
		if (rest.size && lines == 1)
			put_safe(canvas, style, span_of("…"));
		span_eat(&rest, " ");
		canvas_end_line(canvas);
	}
}

void canvas_print(const struct canvas *canvas)
{
	for (size_t i = 0, line = 0; i < canvas->strokes.count; line++) {
		size_t start = canvas->strokes.items[i].start, end = start;

		for (; i < canvas->strokes.count && canvas->strokes.items[i].line == line; i++)
			end += canvas->strokes.items[i].size;
		while (end > start && canvas->text.data[end - 1] == ' ')
			end--;
		printf("%.*s\n", (int)(end - start), buffer_text(&canvas->text) + start);
	}
}
