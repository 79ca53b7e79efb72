#include "format/text/lines.h"

#include "format/text/syntax.h"

#include <errno.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* Returns 1 with the line in lines->text, or as lines_next() does. */
static int read_line(struct lines *lines)
{
	struct buffer *text = &lines->text;
	int byte = getc_unlocked(lines->file);

	if (byte == EOF)
		return ferror(lines->file) ? -EIO : 0;
	lines->number++;
	buffer_clear(text);
	for (; byte != EOF && byte != '\n' && byte != '\r'; byte = getc_unlocked(lines->file)) {
		if (text->size >= TEXT_MAX_LINE)
			return -E2BIG;
		if (text->size + 1 >= text->capacity && !buffer_reserve(text, 256))
			return -ENOMEM;
		if (byte == 0xa0 && text->size && text->data[text->size - 1] == '\xc2')
			text->data[text->size - 1] = ' '; /* U+00A0 */
		else
			text->data[text->size++] = (char)byte;
	}
	if (byte == '\r' && (byte = getc_unlocked(lines->file)) != '\n')
		ungetc(byte, lines->file);
	return 1;
}

int lines_next(struct lines *lines, struct span *line)
{
	int r;

	while ((r = read_line(lines)) > 0) {
		*line = buffer_span(&lines->text);
		/* Joining files with cat can put one at the start of any line. */
		span_eat(line, BYTE_ORDER_MARK);
		*line = span_trim(*line);
		if (line->size && line->data[0] != '#')
			break;
	}
	return r;
}

void lines_free(struct lines *lines)
{
	buffer_free(&lines->text);
}
