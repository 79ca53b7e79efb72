/* Marks and work as a replay meets them. phase_totals.h makes phases of the stored rows. */
#pragma once

#include "analyze/replay/model.h"

/* A mark, and the phase up to the next one. The first mark stands for the start of the run. */
struct mark {
	int64_t t_ns;
	size_t phase;
};

/* Starts as { 0 }. */
struct phases {
	ARRAY(struct mark) marks;
	ARRAY(struct phase) named; /* import->phases points to these */
	struct map by_name;
};

/* Returns the index of the phase with this name, which is added if it is new. */
size_t phases_find(struct phases *phases, struct import *import, struct span name);
void phases_start(struct phases *phases, struct import *import);
void phases_mark(struct phases *phases, struct import *import, const struct record *mark,
		 bool after_gap);
/* Adds work to the present phase. A @count of UNKNOWN says that some may be missing from the input.
 */
void phases_work(const struct phases *phases, struct import *import, int64_t t_ns, int64_t count);
/* The phase at a time. Start @cursor at 0, and do not go back in time. */
size_t phases_at(const struct phases *phases, size_t *cursor, int64_t t_ns);
/* The time of the first mark known so far at or after @t_ns, or INT64_MAX. */
int64_t phases_next_mark_ns(const struct phases *phases, size_t cursor, int64_t t_ns);
void phases_store(const struct phases *phases, struct import *import);
void phases_free(struct phases *phases);
