/*
 * A run's totals and its rows of `summary` are computed from its stored rows, and from nothing
 * else. So they come out the same after a replay, after a cut to a window, and after a merge.
 *
 * Each module's totals() gets an import that has db, recording, first_ns, last_ns, interval_ns,
 * phases and parts. It is called only if the run has the module's source, and finds the run without
 * rows in `summary` or any other TABLE_TOTALS, except those that earlier modules have just added.
 */
#pragma once

#include "analyze/replay/model.h"
#include "analyze/spans/table.h"
#include "analyze/spans/time_set.h"

/*
 * The parts of a run cover all time, in order. Each lies in one phase, and is either whole minutes,
 * or within a minute. With one mark at 150 s they end at 120 s, 150 s, 180 s and never.
 */
struct run_part {
	struct time_span span;
	size_t phase; /* an index for tally_add() and import->phases */
	bool is_whole_minutes;
};

/*
 * Prepares @query, which may read the table `sums`. That has the rows of @minutes, a TABLE_MINUTES
 * with @sums, for the intervals that start in @part. They are the stored ones for whole minutes.
 */
sqlite3_stmt *part_sums(struct import *import, const struct run_part *part,
			const struct table *minutes, const char *query);
bool import_has_flag(const struct import *import, const char *flag);

/* Sums for `summary`, kept apart by phase. Starts as { 0 }. */
struct tally_sum {
	double amount, weight, peak;
	int64_t known_ns;
};

struct tally {
	ARRAY(struct tally_sum); /* indexed by phase, up to the capacity */
};

/* Adds to the sums of a phase; its peak is the largest amount added. */
void tally_add(struct tally *tally, size_t phase, double amount, double weight, int64_t known_ns);
/* The sums for a row of `summary`: the whole run for 0, else that phase. */
struct tally_sum tally_get(const struct tally *tally, size_t row);
void tally_free(struct tally *tally);

/* The time that a row of `summary` stands for. Rows run from 0 to import->phase_count - 1. */
int64_t summary_span_ns(const struct import *import, size_t row);
/* Call from totals(), once for each row, subject and metric. A NaN is NULL. */
void summary_put(struct import *import, size_t row, const char *subject, const char *metric,
		 double value, const char *unit, double coverage);

/* Computes the totals of a run that has none: its own, and those of every module. */
void totals_compute(struct db *db, int64_t recording);
/* Does that for every run that has none, since it is new or has been cut or added to. */
void totals_compute_missing(struct db *db);
