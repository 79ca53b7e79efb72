/* Marks and work, and the phases they make. */
#pragma once

#include "analyze/replay/model.h"

struct mark;

/* Starts as { 0 }. */
struct phases {
	ARRAY(struct mark) marks;
	ARRAY(struct phase) named; /* import->phases points to these */
	struct map by_name;
};

void phases_start(struct phases *phases, struct import *import);
void phases_mark(struct phases *phases, struct import *import, const struct record *mark,
		 bool after_gap);
void phases_work(struct phases *phases, uint64_t count);
/* Notes that some marks or work of the present phase may be missing from the input. */
void phases_mark_partial(struct phases *phases);
/* The phase at a time. Start @cursor at 0, and do not go back in time. */
size_t phases_at(const struct phases *phases, size_t *cursor, int64_t t_ns);
/* The time of the first mark known so far at or after @t_ns, or INT64_MAX. */
int64_t phases_next_mark_ns(const struct phases *phases, size_t cursor, int64_t t_ns);
/* Writes `phases`, and the run's own rows of `summary`; the phases' lengths are then final. */
void phases_finish(struct phases *phases, struct import *import);
void phases_free(struct phases *phases);
