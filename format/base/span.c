#include "format/base/span.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

static bool is_blank(char c)
{
	return c == ' ' || (c >= '\t' && c <= '\r');
}

bool span_eat_suffix(struct span *span, const char *suffix)
{
	size_t size = strlen(suffix);

	if (span->size < size || (size && memcmp(span->data + span->size - size, suffix, size)))
		return false;
	span->size -= size;
	return true;
}

bool span_is_nocase(struct span span, const char *text)
{
	return span.size == strlen(text) &&
	       (!span.size || !strncasecmp(span.data, text, span.size));
}

struct span span_trim(struct span span)
{
	while (span.size && is_blank(span.data[0]))
		span_skip(&span, 1);
	while (span.size && is_blank(span.data[span.size - 1]))
		span.size--;
	return span;
}

struct span span_basename(struct span path)
{
	const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;

	if (slash)
		span_skip(&path, slash + 1 - path.data);
	return path;
}

bool span_cut(struct span *rest, char separator, struct span *head)
{
	const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;

	*head = *rest;
	if (!found) {
		rest->size = 0;
		return false;
	}
	head->size = found - rest->data;
	span_skip(rest, head->size + 1);
	return true;
}

bool span_next(struct span *rest, char separator, struct span *item)
{
	if (!rest->size)
		return false;
	span_cut(rest, separator, item);
	return true;
}

bool span_next_line(struct span *rest, struct span *line)
{
	size_t size = 0;

	if (!rest->size)
		return false;
	while (size < rest->size && rest->data[size] != '\n' && rest->data[size] != '\r')
		size++;
	*line = (struct span){ rest->data, size };
	span_skip(rest, size);
	span_eat(rest, "\r");
	span_eat(rest, "\n");
	return true;
}

bool span_next_word(struct span *rest, struct span *word)
{
	size_t size = 0;

	while (rest->size && is_blank(rest->data[0]))
		span_skip(rest, 1);
	if (!rest->size)
		return false;
	while (size < rest->size && !is_blank(rest->data[size]))
		size++;
	*word = (struct span){ rest->data, size };
	span_skip(rest, size);
	return true;
}

bool span_field(struct span text, const char *key, struct span *value)
{
	struct span line, name;

	while (span_next(&text, '\n', &line)) {
		if (span_cut(&line, ':', &name) && span_is(span_trim(name), key)) {
			*value = span_trim(line);
			return true;
		}
	}
	return false;
}

static unsigned digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return c - '0';
	c |= 'a' - 'A';
	return c >= 'a' && c <= 'f' ? c - 'a' + 10 : 16;
}

int span_to_u64(struct span span, unsigned base, uint64_t *value)
{
	bool overflow = false;
	uint64_t sum = 0;

	span = span_trim(span);
	if (base != 10 && (span_eat(&span, "0x") || span_eat(&span, "0X")))
		base = 16;
	else if (!base)
		base = 10;
	if (!span.size)
		return -EINVAL;
	for (size_t i = 0; i < span.size; i++) {
		unsigned digit = digit_value(span.data[i]);

		if (digit >= base)
			return -EINVAL;
		overflow |= __builtin_mul_overflow(sum, base, &sum);
		overflow |= __builtin_add_overflow(sum, digit, &sum);
	}
	if (overflow)
		return -ERANGE;
	*value = sum;
	return 0;
}

int span_to_i64(struct span span, int64_t *value)
{
	uint64_t magnitude;
	bool negative;
	int r;

	span = span_trim(span);
	negative = span_eat(&span, "-");
	r = span_to_u64(span, 10, &magnitude);
	if (r < 0)
		return r;
	if (magnitude > (uint64_t)INT64_MAX + negative)
		return -ERANGE;
	*value = (int64_t)(negative ? -magnitude : magnitude);
	return 0;
}

/* Neither program calls setlocale(), so strtod()'s decimal separator is always '.'. */
int span_to_double(struct span span, double *value)
{
	char text[128], *end;
	double number;

	span = span_trim(span);
	if (!span.size || !span_copy(span, text, sizeof(text)))
		return -EINVAL;
	number = strtod(text, &end);
	if (end != text + span.size)
		return -EINVAL;
	if (!isfinite(number))
		return -ERANGE;
	*value = number;
	return 0;
}

char *span_dup(struct span span)
{
	char *copy = malloc(span.size + 1);

	if (copy)
		span_copy(span, copy, span.size + 1);
	return copy;
}

bool span_copy(struct span span, char *to, size_t capacity)
{
	size_t size = span.size < capacity ? span.size : capacity - 1;

	if (size)
		memcpy(to, span.data, size);
	to[size] = '\0';
	return size == span.size;
}
