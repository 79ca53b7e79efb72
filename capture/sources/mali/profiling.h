/* --enable-profiling: the only settings that the recorder ever changes. */
#pragma once

#include "capture/options.h"

/*
 * With --enable-profiling, turns the settings on and says so. A failure has been reported and
 * undone. It may be called again, for a GPU that was not there at first.
 */
int profiling_enable(const struct options *options);
/* Puts back what was changed. May be called at any time, twice, and from a signal handler. */
void profiling_restore(void);
