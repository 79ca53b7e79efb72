/*
 * Writes the view gpu_device_load: how busy a device says that it was, whoever caused that. Any
 * source's model may use this, as it needs no fdinfo and no sysfs. See also throttling.h, and
 * replay/sensors.h for clocks and the like. At the end of the run, a model that has stored loads
 * calls gpu_unattributed_find() and then gpu_load_summarize().
 */
#pragma once

#include "analyze/replay/model.h"

/* One device's load. Set the first members, which are borrowed, and leave the rest 0. */
struct gpu_load {
	const char *device, *driver;
	enum source_id source;
	/* The figures come from a counter of busy time, and not from a sampled percentage. */
	bool counted;

	/* The row that may still grow. */
	int64_t t_ns, dt_ns;
	double utilization;
};

/*
 * The device was @utilization busy (1 is 100 %) in an interval. Give intervals in order, and leave
 * out those that are unknown. Equal ones within one second of the run become one row.
 */
void gpu_load_add(struct gpu_load *load, struct import *import, int64_t t_ns, int64_t dt_ns,
		  double utilization);
/* Stores the last row. Call it at the end of the run. */
void gpu_load_flush(struct gpu_load *load, struct import *import);
