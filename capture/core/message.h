#pragma once

#include "format/base/macros.h"
#include "format/base/span.h"

/* One line on stderr, after the program's name and made safe for a terminal. Any thread. */
void message(const char *format, ...) PRINTF(1);
/* A line of progress that the next one, or a message, replaces. */
void message_progress(const char *format, ...) PRINTF(1);

/*
 * Prints @text to stdout as a column of @width characters that has @indent characters to its left.
 * The caller has printed @indent - 1 characters of the first line.
 */
void print_wrapped(struct span text, int indent, size_t width);

/* Says it and yields @code, so that a failure is one return statement. */
#define fail(code, ...) (message(__VA_ARGS__), (code))
