/* The events of a run and their series on each CPU. model.c defines the terms. */
#pragma once

#include "analyze/sources/pmu/totals.h"
#include "format/perf/group.h"
#include "format/perf/topology.h"

/* One event on one PMU. A pattern that matches three PMUs gives three events of the same name. */
struct pmu_event {
	int64_t id;
	struct buffer key; /* the name, a NUL and the PMU */
	char *unit;	   /* NULL if it has none */
	double scale;
	bool level; /* its readings are values, such as a temperature, and not running totals */
	const char *fault; /* why the driver may count nothing for it, or NULL */
	struct map series_by_cpu;
	struct pmu_series *series;
	/* The open interval: whether a series has a row, and their rates' sum, or NaN if unknown.
	 */
	bool has_interval;
	double per_s;
};

/* One event on one CPU, however often it was reopened there. */
struct pmu_series {
	int64_t id;
	int cpu;
	struct pmu_event *event;
	struct pmu_series *next;
	int64_t stored_to_ns; /* the end of its last row */
	struct pmu_series_sums minute, block;
};

/* Starts as { 0 }. */
struct pmu_catalog {
	struct map by_key;
	ARRAY(struct pmu_event *) events;
	int64_t series_count;
	struct topology topology;
	/* Of the block that the series are summing up: its first interval's start, and how many. */
	int64_t block_ns, block_intervals;
};

static inline const char *pmu_event_name(const struct pmu_event *event)
{
	return buffer_text(&event->key);
}

/* Finds the series of an event on a CPU. If it is new, this creates and stores it. */
struct pmu_series *pmu_catalog_series(struct pmu_catalog *catalog, struct import *import,
				      const struct snapshot *snapshot,
				      const struct group_event *opened, int cpu);
/*
 * Call before the series add an interval that starts at @t_ns, and at the end with TIME_END. It
 * stores their sums of the minute and of the block, if those are over.
 */
void pmu_catalog_start_interval(struct pmu_catalog *catalog, struct import *import, int64_t t_ns);
/* Stores the events' rates for the interval that @step closes, if that is worth the room. */
void pmu_catalog_end_interval(struct pmu_catalog *catalog, struct import *import,
			      const struct step *step);
void pmu_catalog_free(struct pmu_catalog *catalog);
