/* The machine's CPUs, memory and thermal zones, and the CPU use of the processes that hold a GPU.
 */
#include "analyze/module.h"
#include "analyze/export/trace_query.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/replay/model.h"
#include "analyze/sources/gpu/redact.h"
#include "analyze/sources/system/prometheus.h"
#include "analyze/sources/system/report.h"
#include "analyze/sources/system/totals.h"
#include "format/system/proc.h"

static const char schema[] = {
#include "analyze/sources/system/schema.sql.inc"
};

extern const struct model system_model;

static const struct report_part report_parts[] = {
	{ 700, system_gather_machine },
	{ 700, system_gather_processes },
	{ 0 },
};

static const struct finding_rule finding_rules[] = {
	{ 20, "out_of_memory", SEVERITY_FAULT, rule_out_of_memory, 4,
	  "memory_growing out_of_memory" },
	{ 150, "cpu_bound", SEVERITY_LIMIT, rule_cpu_bound, 2 },
	{ 0 },
};

static const struct checkup checkups[] = {
	{ 700, "system memory",
	  "SELECT count(*) > 0 FROM summary WHERE recording = ?1 AND metric = 'least_available_bytes'" },
	{ 710, "CPU use",
	  "SELECT iif(EXISTS (SELECT * FROM gpu_clients WHERE recording = ?1),"
	  " EXISTS (SELECT * FROM process_usage_by_minute WHERE recording = ?1), NULL)" },
	{ 0 },
};

static const struct problem_kind problem_kinds[] = {
	{ "unreadable", "The machine's CPU or memory use is partly unknown" },
	{ 0 },
};

static const struct metric metrics[] = {
	{ "least_available_bytes", NULL, METRIC_NEVER_GATED | METRIC_BINARY_SIZE },
	{ "process_peak_rss_bytes", NULL, METRIC_BINARY_SIZE },
	{ 0 },
};

static const struct evidence evidence[] = {
	{ 700, "system_usage*", "least_available_bytes" },
	{ 700, "least_available_bytes", "least_available_bytes" },
	{ 700, "process_usage*", "process_peak_rss_bytes" },
	{ 700, "process_peak_rss_bytes", "process_peak_rss_bytes" },
	{ 0 },
};

#define OF_PROCESS(value, unit, name)                                                   \
	"SELECT t_ns, dt_ns, " value ", '" unit "', '" name ", pid ' || pid, pid, comm" \
	" FROM process_usage" TRACE_INTERVALS BY_TIME

static const struct trace_query trace_queries[] = {
	{ 700,
	  "SELECT t_ns, dt_ns, value, unit, 'System ' || name FROM system_usage" TRACE_LEVELS
		  BY_TIME,
	  .levels = true },
	{ 700, OF_PROCESS("iif(dt_ns >= 2e8, 100.0 * cpu_ns / dt_ns, NULL)", "%", "CPU") },
	{ 700, OF_PROCESS("100 * busiest_thread_share", "%", "Busiest thread") },
	{ 700, OF_PROCESS("rss_bytes", "bytes", "Resident memory") },
	{ 0 },
};

static const struct redact_rule redact_rules[] = {
	{ RECORD_FILE, "/proc/@(stat|meminfo|vmstat)" },
	{ RECORD_FILE, "/proc/pressure/@(cpu|io|memory)" },
	{ RECORD_FILE, SYSTEM_CLOCKS GLOB_NUMBER "/scaling_cur_freq" },
	{ RECORD_FILE, SYSTEM_ZONES GLOB_NUMBER "/@(type|temp)" },
	{ RECORD_NOTE, "machine", KEEP_LINES("page_size:") },
	{ RECORD_FILE, "/proc/" GLOB_NUMBER "/comm", gpu_rewrite_process },
	{ RECORD_NOTE, "/proc/" GLOB_NUMBER "/stat",
	  KEEP_LINES("start:", "user:", "system:", "threads:", "rss:") },
	{ RECORD_NOTE, "/proc/" GLOB_NUMBER "/task" },
	{ 0 },
};

static const struct identifier identifiers[] = {
	{ 700, "heat sensors", SYSTEM_ZONES "*/type", IS_DATA },
	{ 700, "CPU use of", "/proc/*/comm", IS_DATA },
	{ 0 },
};

#define OF_ITS_GAUGES "gauge IN (SELECT gauge FROM stored_system_gauges WHERE recording = ?1)"
#define IN_MINUTE " WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3"

/* gauges.c and processes.c add up the same minutes as they replay. */
static const struct table tables[] = {
	{ "stored_system_gauges", TABLE_SUBJECTS, .id = "gauge", .key = "name" },
	{ "stored_system_levels", TABLE_LEVELS, .seek = OF_ITS_GAUGES },
	{ "stored_system_minutes", TABLE_MINUTES, .seek = OF_ITS_GAUGES,
	  .sums = "SELECT recording, gauge, min(t_ns) AS t_ns, sum(dt_ns) AS dt_ns,"
		  " coalesce(total(1.0 * value * dt_ns) / sum(dt_ns), max(value)) AS mean,"
		  " min(value) AS least, max(value) AS peak"
		  " FROM stored_system_levels" IN_MINUTE " AND " OF_ITS_GAUGES " GROUP BY gauge" },
	{ "stored_processes", TABLE_SUBJECTS, .id = "process", .key = "pid start_ns comm",
	  .transient = true },
	{ "stored_process_usage", TABLE_INTERVALS },
	{ "stored_process_rests", TABLE_LEVELS },
	{ "stored_process_minutes", TABLE_MINUTES,
	  .sums = "SELECT recording, min(t_ns) AS t_ns, process, sum(dt_ns) AS dt_ns,"
		  " CAST(total(cpu_ns) AS INTEGER) AS cpu_ns,"
		  " round(total(1.0 * busiest_ppm * dt_ns) / sum(dt_ns * (busiest_ppm NOT NULL))) AS busiest_ppm,"
		  " max(busiest_ppm) AS peak_ppm, max(rss_bytes) AS rss_bytes"
		  " FROM stored_process_intervals" IN_MINUTE " GROUP BY process" },
	{ 0 },
};

const struct module system_module = {
	.schema = schema,
	.tables = tables,
	.model = &system_model,
	.totals = system_summarize,
	.report_parts = report_parts,
	.finding_rules = finding_rules,
	.checkups = checkups,
	.problem_kinds = problem_kinds,
	.metrics = metrics,
	.evidence = evidence,
	.trace_queries = trace_queries,
	.prometheus_metrics = system_prometheus_metrics,
	.redact_rules = redact_rules,
	.identifiers = identifiers,
};
