/* One run, from frames to rows. */
#pragma once

#include "analyze/replay/model.h"
#include "format/container/reader.h"

#include <signal.h>

/* Set from a signal handler, it makes replay_run() fail with -EINTR. */
extern volatile sig_atomic_t replay_interrupted;

/*
 * Replays @run into rows numbered @import->recording, of which there are none yet. The caller sets
 * db, recording and settings, and leaves the rest 0. With @clock_only, no module's model runs.
 * Returns 1, or 0 if the run had no frames, or a negative errno after a message.
 */
int replay_run(struct reader *reader, const struct run_info *run, struct import *import,
	       bool clock_only);
