/* One run, from frames to rows. */
#pragma once

#include "analyze/replay/model.h"
#include "format/container/reader.h"

#include <signal.h>

/* Set from a signal handler, it makes replay_run() fail with -EINTR. */
extern volatile sig_atomic_t replay_interrupted;

int replay_create_schema(struct db *db);

/*
 * Fills in recording @import->recording, which has no rows yet. The caller sets db, recording and
 * pcie_map, and leaves the rest 0. With @clock_only, no hardware's model runs. Returns the number
 * of frames, capped at 1, or a negative errno after a message.
 */
int replay_run(struct reader *reader, const struct run_info *run, struct import *import,
	       bool clock_only);
