/* Mali's counters tell a GPU's load even while fdinfo has no busy time. */
#include "analyze/sources/mali/overview.h"

#include "analyze/sources/gpu/overview.h"

const struct ranking mali_rankings[] = {
	{ GPU_BUSIEST_ORDER, &gpu_busiest,
	  "SELECT device, 'GPU active', (SELECT model FROM gpu_devices WHERE recording = ?1 AND device = m.device),"
	  " sum(dt_ns), total(value * dt_ns), NULL FROM mali_metrics_by_minute m"
	  " WHERE recording = ?1 AND metric = 'gpu_utilization' AND value NOT NULL GROUP BY device" },
	{ 0 },
};
