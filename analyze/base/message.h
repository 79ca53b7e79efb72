#pragma once

#include "format/base/macros.h"

#include <stdbool.h>

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,   /* a gate failed */
	STATUS_UNUSABLE = 2, /* a usage error, or nothing could be read */
	STATUS_DAMAGED = 3,  /* what was readable was used, or a comparison could not be made */
};

/* One line on stderr, after the program's name and made safe for a terminal. */
void message(const char *format, ...) PRINTF(1);
/* Says it and yields @code, so that a failure is one return statement. */
#define fail(code, ...) (message(__VA_ARGS__), (code))

/* On a terminal, and after the first second, shows how far long work has come, from 0 to 1. */
void progress(const char *what, double share);
/* For a share that takes work to compute. */
bool progress_is_due(void);
void progress_end(void);
/* For output that a terminal or pager shows as it comes. */
void progress_forbid(void);
