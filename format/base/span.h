/*
 * A span points to bytes that something else owns; they need not end in a NUL. The functions here
 * are the small steps from which the parsers are built.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct span {
	const char *data;
	size_t size;
};

/* The arguments for a "%.*s". */
#define SPAN_ARGS(span) (int)(span).size, (span).size ? (span).data : ""

static inline struct span span_of(const char *text)
{
	return (struct span){ text, strlen(text) };
}

static inline bool span_equal(struct span a, struct span b)
{
	return a.size == b.size && (!a.size || !memcmp(a.data, b.data, a.size));
}

static inline bool span_is(struct span span, const char *text)
{
	return span_equal(span, span_of(text));
}

/* Drops the first @count bytes, which must exist. */
static inline void span_skip(struct span *span, size_t count)
{
	span->data += count;
	span->size -= count;
}

/* If @span starts with @prefix, drops it and returns true. */
static inline bool span_eat(struct span *span, const char *prefix)
{
	size_t size = strlen(prefix);

	if (!size)
		return true;
	if (span->size < size || memcmp(span->data, prefix, size))
		return false;
	span_skip(span, size);
	return true;
}

/* If @span ends with @suffix, drops it and returns true. */
bool span_eat_suffix(struct span *span, const char *suffix);
bool span_is_nocase(struct span span, const char *text);
struct span span_trim(struct span span);
/* What follows the last '/'. */
struct span span_basename(struct span path);

/*
 * Splits @rest at the first @separator: @head gets the part before it, and @rest keeps the part
 * after it. If there is no separator, @head gets everything and the result is false.
 */
bool span_cut(struct span *rest, char separator, struct span *head);
/*
 * Each takes the next item from the front of @rest, and returns false once @rest is used up. A line
 * ends at LF, CRLF or CR, and a word ends at any blank.
 */
bool span_next(struct span *rest, char separator, struct span *item);
bool span_next_line(struct span *rest, struct span *line);
bool span_next_word(struct span *rest, struct span *word);
/* The trimmed value of the first "KEY: VALUE" line that has this key. */
bool span_field(struct span text, const char *key, struct span *value);

/*
 * These parse the whole span as a number, ignoring blanks around it. They return 0, -EINVAL or
 * -ERANGE. @base is 10, 16 ("0x" is optional) or 0 (hex after "0x", else decimal; never octal).
 */
int span_to_u64(struct span span, unsigned base, uint64_t *value);
int span_to_i64(struct span span, int64_t *value);
int span_to_double(struct span span, double *value);

/* Returns a NUL-terminated copy that the caller frees, or NULL. */
char *span_dup(struct span span);
/* Copies into a fixed array, with a NUL; false if it had to be shortened. */
bool span_copy(struct span span, char *to, size_t capacity);
