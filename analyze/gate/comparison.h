/* The `summary` rows of several runs, side by side. Run 0 is the new one, the rest baselines. */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/db/sqlite.h"
#include "analyze/gate/metric.h"

/* On an engine this busy, slower work shows as less work done, not as more busy time. */
#define SATURATED 0.9

/* One run's value of an item. */
struct figure {
	bool present;
	double value;		/* NaN if unknown */
	double coverage;	/* 0 if unknown */
	double load;		/* how busy the engine behind it was, or 0 if there is none */
	double saturated_share; /* the share of that engine's work that it did in saturated seconds
				 */
};

/* One run's part in a section. */
struct phase_of_run {
	bool present;
	double duration_ns, work; /* work is NaN if none was given */
	bool has_processes;	  /* the cost of some process is known */
};

/* A phase, or the whole run. */
struct compared_phase {
	char *name;
	size_t order;
	struct phase_of_run runs[];
};

enum verdict {
	VERDICT_SHOWN, /* compared, but not gated */
	VERDICT_SMALL,
	VERDICT_PASSED,
	VERDICT_FAILED,
	VERDICT_NOT_COMPARABLE,
	VERDICTS,
};

/* A subject's metric in a section. */
struct item {
	const struct compared_phase *section;
	struct buffer key; /* holds the three texts below */
	const char *subject, *name, *unit;
	const struct metric *metric;
	enum source_id source; /* and @rank: as metric_find() gave them */
	size_t rank;
	struct item *whole;	 /* the same metric for the whole run, or NULL */
	struct item *next_phase; /* the same metric in each phase, starting from the whole run's */
	bool selected, gated;
	bool stands_for_idle; /* it is judged for all programs that no run had in its phase */

	/* Set by judge(). The values are NaN where there is none. */
	enum verdict verdict;
	const char *reason;
	bool per_work;
	double base, spread, value;

	struct figure runs[];
};

/* Starts as { .run_count = N }. */
struct comparison {
	size_t run_count;
	struct map sections, by_key;
	struct map shared; /* figures that several subjects have in common */
	ARRAY(struct item *);
};

/* Adds the figures of run number @run. The caller checks db->failed. */
void comparison_load(struct comparison *comparison, size_t run, struct db *db, int64_t recording);
/* Follows the last load. Applies --metric. False, reported, if one of @globs matches nothing. */
bool comparison_select(struct comparison *comparison, const struct word_list *globs);
/* Follows that. Adds the idle figures, orders the items by section, and links each to its phases.
 */
void comparison_finish(struct comparison *comparison);
void comparison_free(struct comparison *comparison);
