/* Every signal that would end the recorder is read from one descriptor, in the main thread. */
#pragma once

#include <stdbool.h>

/* Blocks those signals. Returns the descriptor, or a negative errno after a message. */
int signals_open(void);
/* Returns the next signal that asks us to stop, or 0. It skips SIGCHLD, which only wakes poll(). */
int signals_read(int fd);
/* Whether a signal that asks us to stop is pending. */
bool signals_pending(void);
/* Whether SIGCONT has come since the last call. */
bool signals_continued(void);
/*
 * Tells the main thread that the recording cannot go on. Any thread may call it, after a message.
 */
void signals_raise_failure(void);
bool signals_failed(void);
/* Kills the recorder with this signal. Returns only if the signal is ignored. */
void signals_die_of(int number);
