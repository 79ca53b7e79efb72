/* The recent samples, kept so that work which is found late can be placed in them. */
#pragma once

#include "format/base/buffer.h"

/* Consecutive intervals that are all alike. */
struct stretch {
	int64_t from_ns, to_ns, dt_ns;
	int64_t block_ns; /* the start of their block: see stored_gpu_blocks */
	uint64_t asleep;  /* a bit for each device that was suspended throughout */
};

/* Starts as { 0 }. It has no gap: one empties it. */
struct timeline {
	struct stretch *stretches;
	size_t count, capacity;
};

/* 0 or -ENOMEM. */
int timeline_add(struct timeline *timeline, const struct stretch *interval);
/* Forgets stretches that end by @ns. */
void timeline_trim(struct timeline *timeline, int64_t ns);
void timeline_free(struct timeline *timeline);

/*
 * Gives the first stretch of intervals between *@from_ns and @to_ns, and moves *@from_ns past it.
 * False if there is none. An interval that *@from_ns falls within counts as a whole.
 */
bool timeline_next(const struct timeline *timeline, int64_t *from_ns, int64_t to_ns,
		   struct stretch *stretch);
