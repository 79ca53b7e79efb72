/* Every signal that would end the recorder is read from one descriptor, in the main thread. */
#pragma once

#include <stdbool.h>

/* Blocks them and returns the descriptor, or a negative errno after a message. */
int signals_open(void);
/* The next one that asks us to stop, or 0. Others only make the descriptor readable for once. */
int signals_read(int fd);
/* Whether one that asks us to stop is waiting. */
bool signals_pending(void);
/* Whether SIGCONT has come since the last call. */
bool signals_continued(void);
/* From any thread: the recording cannot go on, and that has been reported. */
void signals_raise_failure(void);
bool signals_failed(void);
/* Returns only if the signal is ignored. */
void signals_die_of(int number);
