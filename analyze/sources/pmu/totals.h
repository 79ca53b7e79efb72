/*
 * The one definition of an event's totals. An import feeds it the sums of a whole run or a phase,
 * for pmu_totals and `summary`. A report has it read the sums of a window from the database.
 */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/input/window.h"

/* Sums over the intervals of one event on one CPU. */
struct pmu_series_sums {
	/* Over the known intervals. For a level, the amount is its value times the time. */
	double amount, known_ns;
	double enabled_ns; /* the time between the reads, by the counter's own clock */
	/* Over all intervals in which the event was open. */
	double open_ns;
	double measured_ns; /* the time for which it had a counter */
	double skipped_ns;  /* the unknown intervals that totals are scaled up for */
};

/* Starts as { .sampled_ns = the time that the source's intervals cover }. */
struct pmu_sums {
	double sampled_ns;
	double count, per_s, level_ns;
	double known_ns, measured_ns, open_ns;
};

/* As in pmu_totals. Unknown is NaN. */
struct pmu_figures {
	double count, per_s, mean, coverage;
};

void pmu_sums_add(struct pmu_sums *total, struct pmu_series_sums series);
/* @span_ns is the length of the time that was asked about. */
struct pmu_figures pmu_sums_figures(const struct pmu_sums *total, bool is_level, int64_t span_ns);

/* Fills temp.window_pmu_totals with what pmu_totals would hold for the window, and a column `id`.
 */
void pmu_totals_of_window(struct db *db, const struct window *window);
