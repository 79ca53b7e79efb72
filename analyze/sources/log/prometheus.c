#include "analyze/sources/log/prometheus.h"

#define READS_LOG \
	"SELECT 0 FROM summary WHERE recording = ?1 AND metric = 'kernel_faults' AND coverage > 0"

static const char no_faults[] =
	"SELECT 0, kind, device FROM ("
	" SELECT column1 AS kind, device FROM gpu_devices, (VALUES ('gpu_hang'), ('gpu_reset'), ('gpu_fault'))"
	" WHERE recording = ?1 UNION ALL SELECT 'oom_kill', NULL) WHERE EXISTS (" READS_LOG ")";

const struct prometheus_metric log_prometheus_metrics[] = {
	{ 700, "pcrec_kernel_faults_total", PROMETHEUS_COUNTER,
	  "The incidents in which the kernel said that something broke.",
	  "SELECT t_ns, 1, kind, device FROM kernel_events" SINCE " AND fault AND NOT earlier",
	  .idle_sql = no_faults,
	  .all_idle_sql = READS_LOG " UNION ALL SELECT 0 FROM kernel_events WHERE recording = ?1" },
	{ 0 },
};
