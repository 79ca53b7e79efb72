#include "analyze/print/text.h"

#include "format/base/escape.h"

#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

struct label real_text(double number)
{
	struct label label;

	if (number == 0)
		return (struct label){ "0" };
	/* JSON cannot spell infinity, but parsers read 1e999 as infinity. */
	if (isinf(number))
		return number > 0 ? (struct label){ "1e999" } : (struct label){ "-1e999" };
	for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
		snprintf(label.text, sizeof(label.text), "%.*g", digits, number);
		if (strtod(label.text, NULL) == number)
			break;
	}
	return label;
}

static size_t character_width(uint32_t code)
{
	static locale_t utf8;
	locale_t before;
	int width;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	before = uselocale(utf8);
	width = wcwidth((wchar_t)code);
	uselocale(before);
	return width < 0 ? 1 : width;
}

size_t text_width(struct span text)
{
	size_t width = plain_ascii_size(text);

	span_skip(&text, width);
	while (text.size) {
		uint32_t code;
		size_t size = utf8_decode(text, &code);

		width += size > 1 ? character_width(code) : 1;
		span_skip(&text, MAX(size, 1));
	}
	return width;
}

struct span text_take_start(struct span *text, size_t width)
{
	struct span start = { text->data, MIN(text->size, width) };

	start.size = plain_ascii_size(start);
	width -= start.size;
	span_skip(text, start.size);
	while (text->size) {
		uint32_t code;
		struct span character = { text->data, utf8_decode(*text, &code) };

		if (!character.size || text_width(character) > width)
			break;
		width -= text_width(character);
		start.size += character.size;
		span_skip(text, character.size);
	}
	return start;
}

size_t text_line_size(struct span text, size_t width)
{
	struct span rest = text;
	size_t size = text_take_start(&rest, width).size;

	for (size_t i = size; rest.size && i > 0; i--)
		if (text.data[i] == ' ' && (text.data[i - 1] < '0' || text.data[i - 1] > '9'))
			return i;
	return size;
}
