/* Writes the view system_usage and its twin by minute. A *gauge* is one of its names. */
#pragma once

#include "analyze/replay/model.h"

struct gauge {
	int64_t id;
	int64_t seen_ns; /* the last sample that read it */

	/* For the model: its last reading, or UNKNOWN. A rate has a total and a part of that. */
	int64_t reading, total, since_ns;

	/* The row that may still grow, if has_row, and the sums of the rows of its minute. */
	bool has_row, has_minute;
	int64_t t_ns, end_ns, value;
	struct {
		int64_t t_ns, dt_ns, least, peak;
		double area;
	} minute;

	char *path; /* of the file that it is read from */
	char name[];
};

struct gauges {
	struct map by_name;
	struct rows *levels;
};

void gauges_start(struct gauges *gauges, struct import *import);
/* Finds a gauge, or makes it. Its values are divided by @divisor to give @unit. */
struct gauge *gauges_get(struct gauges *gauges, struct import *import, const char *name,
			 const char *unit, double divisor);
/* The gauge had @value from @from_ns to @to_ns. Calls for one gauge come in order of time. */
void gauge_hold(struct gauges *gauges, struct import *import, struct gauge *gauge, int64_t from_ns,
		int64_t to_ns, int64_t value);
/* Stores what is left. */
void gauges_finish(struct gauges *gauges, struct import *import);
void gauges_free(struct gauges *gauges);
