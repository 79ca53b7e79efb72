/* An item's cost in each run, and how well the difference between the runs is known. */
#pragma once

#include "analyze/gate/comparison.h"

/* A number that an item has in each run. */
typedef double measure(const struct item *item, size_t run);

/* The values that the baselines have for some measure. The item's stray baseline is left out. */
struct range {
	double mean, low, high;
	double deviation; /* the sample's standard deviation; 0 for one baseline */
	size_t count;
};

struct range baseline_range(const struct item *item, measure *get);

/* The cost as it was measured, for each unit of work if @per_work is set. NaN if there is none. */
double cost_of(const struct item *item, size_t run);
/* The most that it can have been, given the time and the work that no sample covers. */
double highest_cost_of(const struct item *item, size_t run);
/* Halfway between those two. */
double likely_cost_of(const struct item *item, size_t run);
/* The mean clock of its engine in Hz, or 0. */
double clock_of(const struct item *item, size_t run);

/* How far above the baselines' mean one run in a hundred of an unchanged build would lie. */
double chance_margin(struct range baselines);
/* The same without the cap that chance_margin() puts on it for two or three baselines. */
double full_chance_margin(struct range baselines);
/* The one baseline that lies far from all others, by more than the share @least; or else 0. */
size_t find_stray(struct item *item, double least);
