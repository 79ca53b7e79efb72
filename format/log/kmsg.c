#include "format/log/kmsg.h"

#include "format/record.h"

#include <ctype.h>
#include <strings.h>

#define LEVELS                                                                            \
	8 /* the first number is the facility x 8 + the level; the kernel's facility is 0 \
	   */

static bool next_number(struct span *fields, int64_t *value)
{
	struct span field;

	return span_cut(fields, ',', &field) && span_to_i64(field, value) >= 0 && *value >= 0;
}

static bool parse_head(struct span first, struct kmsg_line *line)
{
	int64_t prefix, time_us;
	struct span fields;

	if (!span_cut(&first, ';', &fields))
		return false;
	line->head = (struct span){ fields.data, fields.size + 1 };
	line->text = first;
	if (!next_number(&fields, &prefix) || !next_number(&fields, &line->sequence) ||
	    !next_number(&fields, &time_us) || time_us >= TIME_LIMIT_NS / NS_PER_US)
		return false;
	line->from_kernel = prefix < LEVELS;
	line->level = prefix % LEVELS;
	line->time_ns = time_us * NS_PER_US;
	return true;
}

bool kmsg_next(struct span *rest, struct kmsg_line *line)
{
	struct span first, property;

	while (span_next(rest, '\n', &first)) {
		line->properties = *rest;
		while (rest->size && rest->data[0] == ' ')
			span_next(rest, '\n', &property);
		line->properties.size -= rest->size;
		if (parse_head(first, line))
			return true;
	}
	return false;
}

/* A PCI address, or a device tree's ADDRESS.NAME. */
static bool looks_like_device(struct span word)
{
	return word.size && isxdigit((uint8_t)word.data[0]) && memchr(word.data, '.', word.size);
}

struct span kmsg_device(const struct kmsg_line *line)
{
	struct span rest = line->properties, name, word;

	while (span_next(&rest, '\n', &name)) {
		if (span_eat(&name, " DEVICE=+") && span_cut(&name, ':', &word)) {
			/* A port's services are devices too, named like 0000:00:1c.0:pcie002. */
			const char *service = memmem(name.data, name.size, ":pcie", 5);

			name.size = service ? (size_t)(service - name.data) : name.size;
			return name;
		}
	}
	rest = line->text;
	if (span_next_word(&rest, &word) && span_next_word(&rest, &name) &&
	    span_eat_suffix(&name, ":") && looks_like_device(name))
		return name;
	return span_of("");
}

void kmsg_unescape(struct buffer *out, struct span text)
{
	while (text.size) {
		uint64_t code;
		bool escaped = text.size >= 4 && !memcmp(text.data, "\\x", 2) &&
			       span_to_u64((struct span){ text.data + 2, 2 }, 16, &code) >= 0;
		uint8_t byte = escaped ? (uint8_t)code : (uint8_t)text.data[0];

		buffer_add(out, &byte, 1);
		span_skip(&text, escaped ? 4 : 1);
	}
}

/* Whether a number that follows this word is an address, however short it is. */
static bool announces_address(struct span word)
{
	static const char *const words[] = { "@",    "at",   "va", "iova", "head", "tail", "page",
					     "base", "from", "to", "pc",   "ip",   "sp",   "ib" };
	static const char *const endings[] = { "addr", "address", "ptr", "job" };

	for (size_t i = 0; i < COUNT_OF(words); i++)
		if (span_is_nocase(word, words[i]))
			return true;
	for (size_t i = 0; i < COUNT_OF(endings); i++) {
		size_t size = strlen(endings[i]);

		if (word.size >= size &&
		    !strncasecmp(word.data + word.size - size, endings[i], size))
			return true;
	}
	return false;
}

/*
 * Registers and status codes have up to 8 hex digits, and are worth keeping. So such a number
 * counts as an address only after a word that says so. NVIDIA splits an address as 0x7f12_34567000.
 */
static bool is_address(struct span word, struct span before)
{
	bool marked = span_eat(&word, "0x");
	size_t digits = 0;

	for (size_t i = 0; i < word.size; i++) {
		if (!isxdigit((uint8_t)word.data[i]) && word.data[i] != '_')
			return false;
		digits += word.data[i] != '_';
	}
	if (digits >= (marked ? 9 : 12))
		return true;
	return digits >= (marked ? 1 : 8) && announces_address(before);
}

/* The size of the word that @text starts with, or 0. */
static size_t word_size(struct span text)
{
	size_t size = 0;

	if (text.data[0] == '@')
		return 1;
	while (size < text.size && (isalnum((uint8_t)text.data[size]) || text.data[size] == '_'))
		size++;
	return size;
}

void kmsg_hide_addresses(struct buffer *out, struct span text)
{
	struct span before = span_of("");

	while (text.size) {
		struct span word = { text.data, word_size(text) };

		if (!word.size) {
			/* The digits of an escape are no part of the word after it. */
			word.size = MIN(text.size, text.data[0] == '\\' ? 4U : 1U);
			buffer_add(out, word.data, word.size);
		} else if (is_address(word, before)) {
			buffer_printf(out, "[address]");
		} else {
			buffer_add(out, word.data, word.size);
			before = word;
		}
		span_skip(&text, word.size);
	}
}
