#pragma once

#include "format/base/macros.h"

#include <stdbool.h>
#include <stdint.h>

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,   /* a gate failed */
	STATUS_UNUSABLE = 2, /* a usage error, or nothing could be read */
	STATUS_DAMAGED = 3,  /* what was readable was used, or a comparison could not be made */
};

/* Prints one line on stderr, after the program's name and escaped for a terminal. */
void message(const char *format, ...) PRINTF(1);
/* Prints the message and yields @code, so that a failure is one return statement. */
#define fail(code, ...) (message(__VA_ARGS__), (code))
/* Gives messages to @listener in place of stderr, or to stderr again if that is NULL. */
void message_divert(void (*listener)(const char *text));

/*
 * Shows how much of a long job is done; @share runs from 0 to 1. Nothing is shown during the first
 * second, or if stderr is not a terminal.
 */
void progress(const char *what, double share);
/* The same for a job of unknown length. */
void progress_note(const char *format, ...) PRINTF(1);
/* Whether progress() is due for an update. Ask first if the share is costly to compute. */
bool progress_is_due(void);
void progress_end(void);
/* Turns progress off, for commands whose output a terminal or pager shows while they run. */
void progress_forbid(void);

/* A coarse clock, which paces what is shown. No answer depends on it. */
int64_t monotonic_ns(void);
