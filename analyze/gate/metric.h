/* What diff knows about the metrics of `summary`. docs/gates.md has the same for people. */
#pragma once

#include "format/record.h"

enum metric_trait {
	METRIC_COST = 1,	 /* it is gated by default */
	METRIC_NEVER_GATED = 2,	 /* not even when --metric singles it out */
	METRIC_AMOUNT = 4,	 /* it adds up over time, so it is compared per unit of work */
	METRIC_OF_PROCESS = 8,	 /* a subject that the baselines lack cost them nothing */
	METRIC_BUSY_TIME = 16,	 /* it is the busy time of an engine */
	METRIC_BINARY_SIZE = 32, /* it is printed in MiB and GiB, as memory is */
	METRIC_OF_ENGINE = 64,	 /* its subject ends in /ENGINE, whose clock is shown beside it */
	METRIC_WALL_TIME = 128,	 /* it is a cost only for each unit of work */
};

/* The traits of a total that should not rise, such as the bytes that a job moved. */
#define METRIC_TOTAL_COST (METRIC_COST | METRIC_AMOUNT)

/* In a module's list, the first row that fits a metric is used. diff prints them in that order. */
struct metric {
	const char *name;
	const char *unit; /* NULL fits any */
	unsigned traits;
	/* Below this a subject is too small to matter. For an amount it is per second. */
	double least;
	/* What diff advises if this metric alone prevents a verdict, as it is only partly known. */
	const char *advice;
	/* A metric of time in whose place this one is gated, since it does not depend on the clock.
	 */
	const char *replaces;
};

/* What diff has to know of a source beyond `summary`. In each query, ?1 is the run. */
struct comparison_queries {
	/*
	 * On an engine that is always busy, slower work shows as less work done, not as a higher
	 * cost. To notice that, diff asks how loaded the engine behind each figure was.
	 *
	 * @samples selects device, engine, t_ns, dt_ns and utilization. @loads selects phase,
	 * subject, metric, unit, that engine's mean utilization, and its `share` in `saturation`.
	 * It reads the tables `figures` and `saturation`, which gate/saturation.sql makes.
	 */
	const char *samples, *loads;
	/* Selects subject, metric and unit of the costs that are too unknown to be in `summary`. */
	const char *unlisted;
	/* Selects phase, engine and its mean clock in Hz while it worked. */
	const char *clocks;
	/* Selects phase, subject, metric, unit and the share by which sampling may have cut it
	 * short. */
	const char *unread;
};

/* A metric's row, and where it stands among the modules' lists. */
struct known_metric {
	const struct metric *metric;
	enum source_id source; /* SOURCE_KNOWN if no module lists it */
	size_t rank;
};

/* A metric that no module lists has no traits: it is shown, and gated only on request. */
struct known_metric metric_find(const char *name, const char *unit);
