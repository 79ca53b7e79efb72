/* How diff and check treat the GPUs' figures. */
#pragma once

#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"

/* For comparison_queries.samples: the samples of every engine that was saturated at some time. */
#define GPU_SATURATED_SAMPLES                                                   \
	"SELECT device, engine, t_ns, dt_ns, utilization"                       \
	" FROM (SELECT DISTINCT device, engine FROM gpu_device_usage_by_minute" \
	"  WHERE recording = ?1 AND peak_utilization >= ?2)"                    \
	" CROSS JOIN gpu_device_usage USING (device, engine) WHERE recording = ?1"

extern const struct metric gpu_metrics[];
extern const struct comparison_queries gpu_comparing;
extern const struct evidence gpu_evidence[];
