#include "analyze/sources/system/prometheus.h"

#include "analyze/sources/gpu/prometheus.h"

#define CPU_TIME(view) "SELECT t_ns, cpu_ns, comm FROM " view SINCE

/* The machine's own CPUs, memory and heat are left to node_exporter. */
const struct prometheus_metric system_prometheus_metrics[] = {
	{ 600, "pcrec_process_cpu_seconds_total", PROMETHEUS_COUNTER,
	  "The CPU time of a program's processes, while they held a GPU.",
	  CPU_TIME("process_usage"), .churns = true, .per_unit = 1e9,
	  .minutes_sql = CPU_TIME("process_usage_by_minute"),
	  .all_idle_sql = "SELECT 0 FROM system_usage WHERE recording = ?1 AND t_ns + dt_ns >= ?2"
			  " AND EXISTS (" GPUS_IN_SIGHT ") LIMIT 1" },
	{ 610, "pcrec_process_resident_bytes", PROMETHEUS_GAUGE,
	  "The resident memory of a program's processes that hold a GPU.",
	  "SELECT rss_bytes, comm FROM" PRESENT("process_usage", "pid") "ORDER BY 1 DESC",
	  .churns = true },
	{ 0 },
};
