/* An error message. Code that must not print leaves it here, and its caller prints it. */
#pragma once

#include "format/base/macros.h"

struct error {
	char text[512];
};

void error_print(struct error *error, const char *format, ...) PRINTF(2);

/* Stores the message and yields @code, so that a failure is one return statement. */
#define error_set(error, code, ...) (error_print(error, __VA_ARGS__), (code))
