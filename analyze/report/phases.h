/* The report has a table for each phase, with its headline figures beside the whole run's. */
#pragma once

#include "analyze/report/gather.h"

/* The rows of `summary` that make one kind of line in that table. */
struct phase_figure {
	int order; /* see module_rows() */
	const char *metric;
	const char *subjects; /* a glob */
	const char *title;
	size_t brief; /* how many subjects a terminal shows, the largest value first */
};

void gather_phases(struct gathering *g);
