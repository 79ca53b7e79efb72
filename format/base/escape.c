#include "format/base/escape.h"

size_t utf8_decode(struct span text, uint32_t *code_point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	uint32_t code = text.size ? (uint8_t)text.data[0] : 0xff;
	size_t size = 0;

	while (code << size & 0x80)
		size++;
	if (!size) {
		*code_point = code;
		return 1;
	}
	if (size == 1 || size > 4 || size > text.size)
		return 0;
	code &= 0x7f >> size;
	for (size_t i = 1; i < size; i++) {
		if ((text.data[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text.data[i] & 0x3f);
	}
	if (code < least[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return 0;
	*code_point = code;
	return size;
}

size_t plain_ascii_size(struct span text)
{
	size_t size = 0;

	while (size < text.size && text.data[size] >= ' ' && text.data[size] <= '~')
		size++;
	return size;
}

static bool is_not_nul(uint32_t code)
{
	return code;
}

static bool is_printable(uint32_t code)
{
	bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
	bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

	return !control && !reorders;
}

static void escape(struct buffer *out, struct span text, bool (*passes)(uint32_t))
{
	buffer_reserve(out, text.size);
	while (text.size) {
		uint32_t code = ' ';
		size_t size = plain_ascii_size(text) ?: utf8_decode(text, &code);

		if (size && passes(code)) {
			buffer_add(out, text.data, size);
		} else {
			buffer_printf(out, "\\x%02x", (uint8_t)text.data[0]);
			size = 1;
		}
		span_skip(&text, size);
	}
}

void escape_invalid(struct buffer *out, struct span text)
{
	escape(out, text, is_not_nul);
}

void escape_terminal(struct buffer *out, struct span text)
{
	escape(out, text, is_printable);
}
