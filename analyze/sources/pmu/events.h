/* The events of a recording, their series on each CPU, and their totals. */
#pragma once

#include "analyze/replay/model.h"
#include "format/perf/group.h"
#include "format/perf/topology.h"

/* One name on one PMU. */
struct pmu_event {
	int64_t id;
	struct buffer key; /* the name, a NUL and the PMU */
	char *unit;	   /* NULL if it has none */
	double scale;
	bool level;
	const char *fault; /* why a count of 0 means nothing, or NULL */
	struct map series_by_cpu;
	struct pmu_series *series;
};

/* One event on one CPU, however often it was reopened there. */
struct pmu_series {
	int64_t id;
	int cpu;
	struct pmu_event *event;
	struct pmu_series *next;
	int64_t stored_to_ns; /* the end of its last row */
	/* Over the known intervals: the amount and the counter's own time, or a level x time. */
	struct tally counted;
	/* Over all intervals: the time measured and, as the weight, the time to make up for. */
	struct tally open;
};

/* Starts as { 0 }. */
struct pmu_catalog {
	struct map by_key;
	struct pmu_event **events;
	size_t count, capacity;
	int64_t series_count;
	struct topology topology;
	struct tally sampled; /* the source's known time */
};

static inline const char *pmu_event_name(const struct pmu_event *event)
{
	return buffer_text(&event->key);
}

/* Finds a series, or makes and stores it. NULL if memory ran out. */
struct pmu_series *pmu_catalog_series(struct pmu_catalog *catalog, struct import *import,
				      const struct snapshot *snapshot,
				      const struct group_event *opened, int cpu);
/* Stores the totals, the latency pairs and the rows of `summary`. */
int pmu_catalog_finish(struct pmu_catalog *catalog, struct import *import);
void pmu_catalog_free(struct pmu_catalog *catalog);
