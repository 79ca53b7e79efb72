/* The events' totals: pmu_totals and `summary`. */
#pragma once

#include "analyze/replay/totals.h"

/* The length of a block of stored_pmu_blocks. A minute is a whole number of them. */
#define PMU_BLOCK_NS (5 * NS_PER_S)

/* Sums over the intervals of one event on one CPU, as in stored_pmu_minutes. */
struct pmu_series_sums {
	/* Over the known intervals. The amount is not scaled yet; for a level it is times the time.
	 */
	double amount, known_ns;
	double enabled_ns; /* the time between the reads, by the counter's own clock */
	/* Over all intervals in which the event was open. */
	double open_ns;
	double measured_ns; /* the time for which it had a counter */
	double skipped_ns;  /* the unknown intervals that totals are scaled up for */
};

/* Adds an interval. @counts has raw, running_ns and waiting_ns, as in stored_pmu_counts. */
void pmu_series_sums_add(struct pmu_series_sums *sums, bool is_level, int64_t dt_ns,
			 const int64_t counts[3]);
void pmu_summarize(struct import *import);
