/* One quantity over time, and the arithmetic that a report does on it. Unknown is NaN. */
#pragma once

#include "format/base/array.h"
#include "format/base/macros.h"

#include <stdbool.h>
#include <stddef.h>

struct point {
	int64_t t_ns, dt_ns;
	double value;  /* the mean over the interval */
	double peak;   /* the largest sample in it */
	double weight; /* in a mean: dt_ns, or a ratio's denominator */
};

/* Starts as { 0 }. Time that no point covers is unknown. */
struct series {
	ARRAY(struct point);
	bool weighted;	/* points come with their own weights */
	bool transient; /* before its first point and after its last, its subject did not exist */
};

/* Points may come in any order, and unknown ones are dropped. Call series_sort() after. */
void series_add(struct series *series, struct point point);
void series_add_all(struct series *series, const struct series *more);
/* The same, but joins @point to the last one if it continues it within one minute. */
void series_add_coarsely(struct series *series, struct point point);
/* Joins @point to the only one, which keeps the mean and the peak of them all but not their times.
 */
void series_add_to_one(struct series *series, struct point point);
/*
 * Some series only mark times, such as when a client was unknown. This marks a time with a point of
 * value 0, and joins it to the last point if it continues that.
 */
void series_cover(struct series *series, int64_t t_ns, int64_t dt_ns);
/* Marks the times from @from_ns to @to_ns that @all has and @less lacks. Both must be sorted. */
void series_cover_rest(struct series *series, const struct series *all, const struct series *less,
		       int64_t from_ns, int64_t to_ns);
/* Puts the points in order and, if @by_minute, joins those of one minute. */
void series_sort(struct series *series, bool by_minute);
/* Puts points that overlap in order, and replaces them with their sum at each time. */
void series_stack(struct series *series);
void series_free(struct series *series);

int64_t series_known_ns(const struct series *series);
double series_mean(const struct series *series);
/* The value multiplied by the time in ns: for a utilization, the busy time. */
double series_area(const struct series *series);
double series_peak(const struct series *series);
/* The value not exceeded for 95 % of the time, counting @idle_ns more at 0. */
double series_p95(const struct series *series, int64_t idle_ns);
/* Whether it has points from before @from_ns and until after @to_ns. */
bool series_surrounds(const struct series *series, int64_t from_ns, int64_t to_ns);
/* Sums up a part of the series; dt_ns is how much of it is known. */
struct point series_between(const struct series *series, int64_t from_ns, int64_t to_ns);

/* Where a series stayed high. */
struct stretches {
	struct point longest; /* dt_ns is 0 if there is none */
	int64_t total_ns;
	size_t count;
	const struct series *all; /* a point for each, if they were listed */
};

/* Finds the unbroken stretches of @least_ns or more whose mean is at least @level. */
struct stretches series_stretches(const struct series *series, double level, int64_t least_ns);
/* The same, and marks the time of each in @all. */
struct stretches series_list_stretches(const struct series *series, double level, int64_t least_ns,
				       struct series *all);
