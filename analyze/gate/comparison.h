/* The `summary` rows of several runs, side by side. Run 0 is the new one, the rest baselines. */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/gate/metric.h"
#include "analyze/gate/outcome.h"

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
	double clock_hz;	/* that engine's mean clock, or 0 if it is not known */
	double unread; /* the share by which @value may be short, although coverage is full */
	bool overrun;  /* @value is a sum that includes much work from after its phase */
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
	const struct item *busiest; /* the busy time of the engine that the new run loaded most */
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
	struct compared_phase *section;
	struct buffer key; /* holds the three texts below */
	const char *subject, *name, *unit;
	const struct metric *metric;
	enum source_id source; /* and @rank: as metric_find() gave them */
	size_t rank;
	struct item *whole;	 /* the same metric for the whole run, or NULL */
	struct item *next_phase; /* the same metric in each phase, starting from the whole run's */
	const struct item *time; /* the metric that it replaces, if it does so in this comparison */
	bool selected, gated;
	bool is_replaced;     /* its cycles are gated in its place */
	bool stands_for_idle; /* it is judged for all programs that no run had in its phase */

	/* Set by judge(). The values are NaN where there is none. */
	enum verdict verdict;
	const char *reason;
	bool per_work;
	bool is_tentative; /* it has a verdict only because the margin of chance is capped */
	double base, spread, value;
	double smallest_rise; /* the least rise, as a share, that is sure to fail */
	size_t stray;	      /* the baseline that was set aside, or 0 */
	double stray_change;  /* its difference from the others, as a share */

	size_t run_count;
	struct figure runs[];
};

/* Whether it counts towards the status. */
static inline bool item_is_judged(const struct item *item)
{
	return item->gated && item->verdict != VERDICT_SMALL;
}

static inline double item_change(const struct item *item)
{
	return item->value == item->base ? 0 : item->value / item->base - 1;
}

/* Set @run_count before the first load. */
struct comparison {
	size_t run_count;
	const char **run_names; /* for messages */
	double threshold;	/* as given to judge() */
	struct map sections, by_key;
	struct map shared; /* figures that several subjects have in common */
	ARRAY(struct item *);
};

/* Adds the figures of run number @run. The caller checks db->failed. */
void comparison_load(struct comparison *comparison, size_t run, struct db *db, int64_t recording);
/* Follows the last load. Applies --metric. A glob that matches nothing rules out a verdict. */
void comparison_select(struct comparison *comparison, struct outcome *outcome);
/* Follows that. Adds the idle figures, orders the items by section, and links each to its phases.
 */
void comparison_finish(struct comparison *comparison);
void comparison_free(struct comparison *comparison);
