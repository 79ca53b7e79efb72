/* One run, from frames to rows. */
#pragma once

#include "analyze/replay/model.h"
#include "analyze/spans/time_set.h"
#include "format/container/reader.h"

#include <signal.h>

/* Set from a signal handler, it makes replay_run() fail with -EINTR. */
extern volatile sig_atomic_t replay_interrupted;

/* No model looks further back or ahead than this. */
#define MARGIN_NS NS_PER_MINUTE
/* A margin also reaches to a source's next sample, if a blocked read delays that by at most this.
 */
#define LONGEST_STALL_NS (10 * NS_PER_MINUTE)

/*
 * Replays @span of @run, and at least a margin on each side, into rows numbered @import->recording,
 * of which there are none yet. The caller sets db, recording and settings, and leaves the rest 0.
 * The margins' rows stay, and there are no totals. Returns 1, or 0 if there were no frames, or a
 * negative errno after a message.
 */
int replay_run(struct reader *reader, const struct run_info *run, struct import *import,
	       struct time_span span);
/* The time that the run's chunks cover. The caller frees .items. */
struct time_set replay_coverage(const struct reader *reader, const struct run_info *run);
