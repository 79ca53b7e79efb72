/*
 * The recent intervals of the gpu source. Work is sometimes found long after it was done, as when
 * an idle xe client goes unread for 5 s, and must then be shared out among those intervals.
 */
#pragma once

#include "format/base/array.h"

#include <assert.h>
#include <stdbool.h>
#include <stdint.h>

/* Consecutive intervals of one block that have the same length and the same suspended devices. */
struct interval_group {
	int64_t from_ns, to_ns;
	int64_t dt_ns; /* the length of each interval */
	int64_t block_ns;
	uint64_t asleep; /* the asleep_bit of each device that was suspended throughout */
};

/* Starts as { 0 }. The groups follow each other without a gap: its owner frees it at a gap. */
struct sample_history {
	ARRAY(struct interval_group) groups;
};

/* Adds the next interval, given as a group of one. */
void sample_history_add(struct sample_history *history, const struct interval_group *interval);
/* Forgets the groups that end at or before @ns. */
void sample_history_trim(struct sample_history *history, int64_t ns);
/* Leaves it empty. */
void sample_history_free(struct sample_history *history);

static inline const struct interval_group *
sample_history_oldest(const struct sample_history *history)
{
	assert(history->groups.count > 0);
	return &history->groups.items[0];
}

static inline const struct interval_group *
sample_history_newest(const struct sample_history *history)
{
	assert(history->groups.count > 0);
	return &history->groups.items[history->groups.count - 1];
}

/*
 * Iterates over the intervals from *@from_ns to @to_ns. Each call sets @group to the part of the
 * next group that lies in that time, and moves *@from_ns past it. False when there is no more. If
 * *@from_ns falls inside an interval, that whole interval is included.
 */
bool sample_history_next(const struct sample_history *history, int64_t *from_ns, int64_t to_ns,
			 struct interval_group *group);
