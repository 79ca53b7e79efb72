#pragma once

#include "format/base/macros.h"
#include "format/base/span.h"

/*
 * Prints one line on stderr, after the program's name and escaped for a terminal. Any thread may
 * call it.
 */
void message(const char *format, ...) PRINTF(1);
/* Prints a line of progress, which the next such line or message overwrites. */
void message_progress(const char *format, ...) PRINTF(1);

/*
 * Prints @text to stdout as a column of @width characters that has @indent characters to its left.
 * The caller has printed @indent - 1 characters of the first line.
 */
void print_wrapped(struct span text, int indent, size_t width);

/* Prints a message and evaluates to @code, as in: return fail(-EINVAL, "..."). */
#define fail(code, ...) (message(__VA_ARGS__), (code))
