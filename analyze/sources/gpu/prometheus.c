#include "analyze/sources/gpu/prometheus.h"

#include "analyze/sources/gpu/report/report.h"

#define PROGRAM "ifnull(comm, '" UNNAMED_PROCESS "') AS comm"

/* A program that holds the GPU is idle if it has no work, unless its engine is not being measured.
 */
static const char idle_programs[] =
	"SELECT iif(is_measured, 0, NULL), device, engine, " PROGRAM " FROM gpu_totals"
	" LEFT JOIN (SELECT device, engine, 1 AS is_measured FROM gpu_device_usage_by_minute"
	"  WHERE recording = ?1 AND t_ns + dt_ns >= ?2 GROUP BY 1, 2) USING (device, engine)"
	" WHERE recording = ?1 AND (busy_ns NOT NULL OR is_measured IS NULL)";

/* Where a driver gives no busy time, an engine has no rows although it may be busy. */
static const char measured_gpus[] = GPUS_IN_SIGHT
	" AND device NOT IN (SELECT device FROM gpu_unmeasured_devices WHERE recording = ?1)";

/* A client that has closed has a level that ends before those of the device's other clients. */
static const char memory[] =
	"SELECT sum(bytes), device, region, " PROGRAM " FROM ("
	" SELECT coalesce(resident_bytes, total_bytes) AS bytes, device, region, comm,"
	"  t_ns + dt_ns = max(t_ns + dt_ns) OVER (PARTITION BY device) AS is_open"
	" FROM" PRESENT(
		"gpu_memory",
		"client, region") ")"
				  " WHERE is_open AND bytes > 0 GROUP BY 2, 3, 4 ORDER BY 1 DESC";

#define PROGRAMS(view) "SELECT t_ns, busy_ns, device, engine, " PROGRAM " FROM " view SINCE
#define ENGINES(view) "SELECT t_ns, busy_ns, device, engine FROM " view SINCE
#define DEVICES(view) "SELECT t_ns, round(utilization * dt_ns), device FROM " view SINCE

const struct prometheus_metric gpu_prometheus_metrics[] = {
	{ 100, "pcrec_gpu_info", PROMETHEUS_GAUGE, "1 for each GPU and NPU.",
	  "SELECT 1, device, driver, model FROM gpu_devices WHERE recording = ?1" },
	{ 110, "pcrec_gpu_busy_seconds_total", PROMETHEUS_COUNTER,
	  "The time for which a program kept an engine busy, as the driver counts it.",
	  PROGRAMS("gpu_work"), .churns = true, .per_unit = 1e9,
	  .minutes_sql = PROGRAMS("gpu_usage_by_minute") " AND busy_ns > 0",
	  .idle_sql = idle_programs, .all_idle_sql = measured_gpus },
	{ 120, "pcrec_gpu_engine_busy_seconds_total", PROMETHEUS_COUNTER,
	  "The time for which all known clients kept an engine busy.", ENGINES("gpu_device_usage"),
	  .per_unit = 1e9, .minutes_sql = ENGINES("gpu_device_usage_by_minute"),
	  .all_idle_sql = measured_gpus },
	{ 130, "pcrec_gpu_engine_capacity", PROMETHEUS_GAUGE,
	  "How many identical engines the name stands for.",
	  "SELECT max(capacity), device, engine FROM gpu_totals WHERE recording = ?1 GROUP BY 2, 3" },
	{ 140, "pcrec_gpu_device_busy_seconds_total", PROMETHEUS_COUNTER,
	  "The time for which a device itself says that it was busy, whoever caused that.",
	  DEVICES("gpu_device_load"), .per_unit = 1e9,
	  .minutes_sql = DEVICES("gpu_device_load_by_minute") },
	{ 145, "pcrec_gpu_busy_estimated", PROMETHEUS_GAUGE,
	  "1 if an engine's busy times are estimates, and 0 if they are counted.",
	  "SELECT max(estimated), device, engine FROM gpu_totals WHERE recording = ?1 GROUP BY 2, 3" },
	{ 146, "pcrec_gpu_device_busy_estimated", PROMETHEUS_GAUGE,
	  "1 if a device's own busy time is an estimate, and 0 if it is counted.",
	  "SELECT max(estimated), device FROM gpu_device_load WHERE recording = ?1 GROUP BY 2" },
	{ 150, "pcrec_gpu_memory_bytes", PROMETHEUS_GAUGE,
	  "A program's resident buffers, or all its buffers if the driver does not tell.", memory,
	  .churns = true },
	{ 160, "pcrec_gpu_throttled", PROMETHEUS_GAUGE,
	  "1 for each cause that a device gives for holding its clock down.",
	  "SELECT 1, device, reason FROM" PRESENT("gpu_throttling", "device, reason") },
	{ 0 },
};
