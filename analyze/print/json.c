#include "analyze/print/json.h"

#include "analyze/db/sqlite.h"
#include "analyze/print/text.h"
#include "format/base/escape.h"

#include <inttypes.h>
#include <math.h>

/* Control characters, and those that break or reorder a line. */
static bool needs_escape(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

void json_span(FILE *file, struct span text)
{
	putc('"', file);
	while (text.size) {
		uint32_t code;
		size_t size = utf8_decode(text, &code);

		if (!size)
			fprintf(file, "\\\\x%02x", (uint8_t)text.data[0]);
		else if (code == '"' || code == '\\')
			fprintf(file, "\\%c", (int)code);
		else if (code == '\n')
			fputs("\\n", file);
		else if (needs_escape(code))
			fprintf(file, "\\u%04" PRIx32, code);
		else
			fwrite_unlocked(text.data, 1, size, file);
		span_skip(&text, MAX(size, 1));
	}
	putc('"', file);
}

void json_string(FILE *file, const char *text)
{
	if (text)
		json_span(file, span_of(text));
	else
		fputs("null", file);
}

void json_int(FILE *file, int64_t number)
{
	if (number != UNKNOWN)
		fprintf(file, "%" PRId64, number);
	else
		fputs("null", file);
}

void json_real(FILE *file, double number)
{
	fputs(isnan(number) ? "null" : real_text(number).text, file);
}
