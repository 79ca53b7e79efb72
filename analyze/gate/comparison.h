/* The `summary` rows of several runs, side by side. Run 0 is the new one, the rest baselines. */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/db/sqlite.h"
#include "analyze/gate/metric.h"

/* An engine this busy sets the pace: slower work means less of it, not more busy time. */
#define SATURATED 0.9

/* One run's value of an item. */
struct figure {
	bool present;
	double value;	 /* NaN if unknown */
	double coverage; /* 0 if unknown */
	double load;	 /* how busy the GPU engine behind it was, or 0 if there is none */
	double flat_out; /* the share of that engine's work that it did in saturated seconds */
};

/* One run's part in a section. */
struct extent {
	bool present;
	double duration_ns, work; /* work is NaN if none was given */
	bool has_gpu;		  /* some GPU figure is known */
};

/* A phase, or the whole run. */
struct section {
	char *name;
	size_t order;
	struct extent runs[];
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
	const struct section *section;
	struct buffer key; /* holds the three texts below */
	const char *subject, *name, *unit;
	const struct metric *metric;
	struct item *next_phase; /* the same metric in each phase, starting from the whole run's */
	bool selected, gated;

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
	struct item **items;
	size_t count, capacity;
};

/* Adds the figures of run number @run. 0 or -ENOMEM; the caller checks the db. */
int comparison_load(struct comparison *comparison, size_t run, struct db *db, int64_t recording);
/* Follows the last load. Orders the items by section, and links each to its phases. */
void comparison_finish(struct comparison *comparison);
/* Applies --metric. False, reported, if one of @globs matches nothing. */
bool comparison_select(struct comparison *comparison, const struct word_list *globs);
void comparison_free(struct comparison *comparison);
