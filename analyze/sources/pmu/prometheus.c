#include "analyze/sources/pmu/prometheus.h"

/* An event that is a level has no per_s. */
#define COUNTS(view) \
	"SELECT t_ns, iif(per_s IS NULL, NULL, count), pmu, event, unit FROM " view SINCE

const struct prometheus_metric pmu_prometheus_metrics[] = {
	{ 500, "pcrec_pmu_events_total", PROMETHEUS_COUNTER,
	  "What an event that was given to -e counted on all CPUs, scaled for multiplexing.",
	  COUNTS("pmu_counts"), .minutes_sql = COUNTS("pmu_counts_by_minute") },
	{ 0 },
};
