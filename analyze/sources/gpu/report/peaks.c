/*
 * A long report adds up the minutes of a process's clients, and with them their peaks. But two
 * clients need not peak in the same sample, so that sum is only an upper bound. This file reads the
 * samples of the minutes with the highest bounds, until no other minute can have a higher sample.
 */
#include "analyze/sources/gpu/report/report.h"

#include <math.h>

/* A minute takes some milliseconds to read. After this many, the highest sample so far must do. */
#define MINUTES_READ_MOST 60

static double highest_sample(struct gathering *g, const struct use *use, const struct point *point)
{
	return db_real(g->db,
		       "SELECT max(load) FROM (SELECT total(utilization) AS load FROM gpu_usage"
		       " WHERE" IN_WINDOW "AND device = ?5 AND engine = ?6"
		       " AND iif(?7 IS NULL, pid IS ?4, coalesce(comm, '" UNNAMED_PROCESS "') = ?7)"
		       " GROUP BY t_ns)",
		       INT(g->report->window.recording), INT(point->t_ns),
		       INT(point->t_ns + point->dt_ns), REAL(use->owner->pid),
		       TEXT(use->engine->device), TEXT(use->engine->name),
		       TEXT(use->owner->is_name ? use->owner->name : NULL));
}

void gpu_correct_peaks(struct gathering *g, const struct use *use, struct series *series)
{
	double highest = 0;

	if (use->owner->clients < 2 || !(g->report->by_minute || gpu_report(g)->crowded))
		return;
	for (int read = 0; read < MINUTES_READ_MOST; read++) {
		struct point *next = NULL;

		for (size_t i = 0; i < series->count; i++)
			if (series->items[i].peak > (next ? next->peak : highest))
				next = &series->items[i];
		if (!next)
			return;
		next->peak = fmax(highest_sample(g, use, next), next->value);
		highest = fmax(highest, next->peak);
	}
	for (size_t i = 0; i < series->count; i++)
		series->items[i].peak =
			fmax(fmin(series->items[i].peak, highest), series->items[i].value);
}
