/* The runs that a reader has, by id and by host. A reader gains runs as kept chunks are added. */
#pragma once

#include "analyze/input/outline.h"

/* Starts as { reader }. */
struct known_runs {
	struct reader *reader;
	struct outlines outlines;
};

/*
 * The runs of a host that may be the next after one of its runs: the next by the wall clock, and
 * the next in the input. The rule unclean_restart decides between them.
 */
struct next_runs {
	size_t count;
	const struct run_info *items[2];
	bool may_come; /* none is later by the clock, but another export may bring one */
};

/* Returns NULL if the reader has no chunk of that run. The outline lasts until the next call. */
struct outline *known_runs_find(struct known_runs *runs, const struct run_name *id);
struct next_runs known_runs_after(struct known_runs *runs, struct outline *run);
/* The last second that @reader has of @run. */
struct time_span run_tail(const struct reader *reader, const struct run_info *run);
