#include "analyze/print/markup.h"

#include "format/base/escape.h"

void markup_text(FILE *file, const char *text)
{
	struct buffer safe = { 0 };

	escape_terminal(&safe, span_of(text));
	for (const char *c = buffer_text(&safe); *c; c++) {
		if (strchr("&<>\"'", *c)) {
			fprintf(file, "&#%d;", *c);
		} else if (!strncmp(c, "\xef\xbf\xbe", 3) || !strncmp(c, "\xef\xbf\xbf", 3)) {
			/* XML forbids U+FFFE and U+FFFF, even as references. */
			fputs("\ufffd", file);
			c += 2;
		} else {
			fputc(*c, file);
		}
	}
	buffer_free(&safe);
}

void markdown_text(FILE *file, const char *text)
{
	struct buffer safe = { 0 };

	if (!*text)
		return;
	escape_terminal(&safe, span_of(text));
	fputc('`', file);
	for (const char *c = buffer_text(&safe); *c; c++)
		fprintf(file, strchr("`|", *c) ? "\\x%02x" : "%c", *c);
	fputc('`', file);
	buffer_free(&safe);
}
