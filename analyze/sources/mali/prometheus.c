#include "analyze/sources/mali/prometheus.h"

#define TRAFFIC(view)                                                                                        \
	"SELECT t_ns, numerator, device, iif(metric GLOB '*read*', 'read', 'write') AS direction FROM " view \
		SINCE " AND metric IN ('external_read_bytes_per_s', 'external_write_bytes_per_s')"
#define AMOUNT(view, metric) \
	"SELECT t_ns, numerator, device FROM " view SINCE " AND metric = '" metric "'"
#define AMOUNTS(metric) \
	AMOUNT("mali_metrics", metric), .minutes_sql = AMOUNT("mali_metrics_by_minute", metric)

const struct prometheus_metric mali_prometheus_metrics[] = {
	{ 400, "pcrec_mali_ratio", PROMETHEUS_GAUGE,
	  "A share that is derived from the Mali counters, over about the last 15 seconds.",
	  "SELECT sum(numerator) * 1.0 / sum(denominator), device, metric FROM mali_metrics"
	  " WHERE recording = ?1 AND t_ns >= ?2 - 13000000000 AND unit = 'share' GROUP BY 2, 3" },
	{ 410, "pcrec_mali_external_bytes_total", PROMETHEUS_COUNTER,
	  "A Mali GPU's traffic with memory.", TRAFFIC("mali_metrics"),
	  .minutes_sql = TRAFFIC("mali_metrics_by_minute") },
	{ 420, "pcrec_mali_cycles_total", PROMETHEUS_COUNTER,
	  "The cycles in which a Mali GPU was active.", AMOUNTS("gpu_cycles_per_s") },
	{ 430, "pcrec_mali_pixels_total", PROMETHEUS_COUNTER, "The pixels that a Mali GPU drew.",
	  AMOUNTS("pixels_per_s") },
	{ 0 },
};
