/*
 * Adds up levels that overlap, such as the memory of a program's clients, without holding them all.
 *
 * A replay stores a level when it ends, so a table read backwards gives the latest ends first. The
 * sum goes back through time with them, and needs only the levels that it is within:
 *
 *    added first              |--- 5 ---|
 *    added second     |------- 2 -------|
 *    added third          |-1-|
 *    sums             | 2 | 3 |    7    |        given to @take from right to left
 */
#pragma once

#include "format/base/array.h"

#include <stdbool.h>
#include <stdint.h>

struct level {
	int64_t from_ns, to_ns;
	double value;
};

/* Set the first two members, and leave the rest 0. */
struct level_sum {
	/* Gets each time in which some level holds and none starts or ends, with their sum. */
	void (*take)(void *arg, struct level sum);
	void *arg;

	bool has_begun;
	int64_t reached_ns;
	ARRAY(struct level) open; /* in order of their starts */
	double value;
};

/* Returns false, and adds nothing, if @level ends later than the one that was added before it. */
bool level_sum_add(struct level_sum *sum, struct level level);
/* Gives out the remaining sums, and frees the memory. */
void level_sum_finish(struct level_sum *sum);
