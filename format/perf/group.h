/*
 * The records of a group of perf events, opened on one CPU under a NAME:
 *
 *   group/NAME   a note of what was asked of the kernel. It changes whenever NAME is reopened.
 *   counts/NAME  the words of the last read(), or the error of a failed open or read
 */
#pragma once

#include "format/perf/pmu.h"

#define GROUP_NOTE "group/"
#define GROUP_COUNTS "counts/"
#define GROUP_MAX_EVENTS 64

/* The kernel's layout for PERF_FORMAT_GROUP with both times. All are totals since the open. */
enum group_word {
	GROUP_WORD_COUNT,
	GROUP_WORD_ENABLED_NS,
	GROUP_WORD_RUNNING_NS,
	GROUP_WORD_VALUES,
};

struct group_event {
	char pmu[PMU_NAME_SIZE];
	struct pmu_attr attr;
	struct span text; /* as the user typed it, on one line; empty for the recorder's own */
};

struct group_note {
	int cpu;
	size_t count;
	struct group_event events[GROUP_MAX_EVENTS];
};

/* Appends a group's note. @serial differs for each open, so that reopening changes the note. */
void group_note_print(struct buffer *out, int cpu, uint64_t serial,
		      const struct group_event *events, size_t count);
/* The events' texts borrow from @text. 0 or -EINVAL. */
int group_note_parse(struct span text, struct group_note *note);

/* What one event counted between two readings. */
struct group_delta {
	uint64_t raw, enabled_ns, running_ns;
	double amount;	 /* scaled for multiplexing */
	double per_s;	 /* by the kernel's own clock for this counter */
	double coverage; /* the share of the time for which it had a counter */
};

/*
 * Computes what event @index counted between two readings of one open group. On failure, amount and
 * per_s are NaN, coverage is 0, and the result says why:
 *
 *     -EAGAIN  the group never got hardware counters in that time
 *     -ENODEV  it has stopped, because its CPU went offline
 *     -ESTALE  a total went down or the group grew, so it must have been reopened
 *     -EINVAL  a reading is malformed or lacks that event
 */
int group_delta(struct span before, struct span after, size_t index, struct group_delta *delta);
/* The same for an event that is a level: @delta gets the later reading itself, unscaled. */
int group_level(struct span before, struct span after, size_t index, struct group_delta *delta);
/*
 * Whether a group must have stopped for a while: its enabled time rose by only @enabled_ns,
 * although at least @elapsed_ns passed.
 */
bool group_fell_behind(uint64_t enabled_ns, int64_t elapsed_ns);
