#include "analyze/sources/run/prometheus.h"

/* A subject such as "game (pid 42)" loses its pid, which would make a new series at each start. */
#define WITHOUT_PID(text)                                                            \
	"iif(" text " GLOB '* (pid [0-9]*)', substr(" text ", 1, length(rtrim(" text \
	", '0123456789)')) - 6), " text ")"

/* clang-format off */
/* A fault that has stood for a while is beyond revision, but a leak may yet turn out a cache. */
static const char findings[] =
	"SELECT iif(severity = 'fault', t_ns + iif(rule = 'memory_growing', dt_ns, 0) < ?2, NULL),"
	" rule, severity, " WITHOUT_PID("subject") " AS subject FROM findings WHERE recording = ?1";
/* clang-format on */

const struct prometheus_metric run_prometheus_metrics[] = {
	{ 10, "pcrec_finding", PROMETHEUS_FLAG,
	  "1 for each finding of the last 5 minutes, and each fault of the last 15.", findings,
	  .churns = true },
	{ 20, "pcrec_coverage_ratio", PROMETHEUS_GAUGE,
	  "The share of the last 5 minutes for which a figure of the view summary was known, for its least known subject.",
	  "SELECT min(coverage), metric FROM summary WHERE recording = ?1 AND phase = ''"
	  " AND metric NOT IN ('duration_ns', 'work', 'recorder_cpu_ns') GROUP BY metric" },
	{ 0 },
};
