#pragma once

#include "format/base/macros.h"

/* One line on stderr, after the program's name and made safe for a terminal. Any thread. */
void message(const char *format, ...) PRINTF(1);
/* A line of progress that the next one, or a message, replaces. */
void message_progress(const char *format, ...) PRINTF(1);

/* Says it and yields @code, so that a failure is one return statement. */
#define fail(code, ...) (message(__VA_ARGS__), (code))
