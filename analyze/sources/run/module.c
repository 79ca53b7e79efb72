/* The run's own source: the machine's identity, clocks and marks. Its model is replay/run.c. */
#include "analyze/module.h"
#include "analyze/db/migrate.h"
#include "analyze/export/trace_query.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/report/findings.h"
#include "analyze/sources/run/panels.h"
#include "analyze/sources/run/prometheus.h"
#include "analyze/sources/run/redact.h"
#include "analyze/sources/run/rules.h"
#include "analyze/sources/run/tables.h"

static const char schema[] = {
#include "analyze/sources/run/schema.sql.inc"
};

static const char from_version_1[] = {
#include "analyze/sources/run/from_version_1.sql.inc"
};

static const struct migration migrations[] = { { 1, from_version_1 }, { 0 } };

static const struct finding_rule finding_rules[] = {
	{ 10, "device_fault", SEVERITY_FAULT, rule_device_fault, 3, "memory_growing gpu_stalled" },
	{ 30, "unclean_restart", SEVERITY_FAULT, rule_unclean_restart, 1,
	  "device_fault device_lost out_of_memory gpu_stalled" },
	{ 900, "not_measured", SEVERITY_UNKNOWN, rule_not_measured, 6 },
	{ 0 },
};

/* Only the host's next run can show whether a run broke off because the machine did. */
static const struct checkup checkups[] = {
	{ 900, "why the recording breaks off",
	  "SELECT iif(ended = 0 AND ?3 >= first_ns + duration_ns AND NOT EXISTS (SELECT * FROM recordings"
	  " WHERE host = r.host AND recording <> ?1), 0, NULL) FROM recordings r WHERE recording = ?1" },
	{ 0 },
};

/* These can befall any source. */
static const struct problem_kind problem_kinds[] = {
	{ "crash_dump", "A driver wrote a crash dump", .fault = true },
	{ "stuck", "A read hung until the end of the recording", .fault = true },
	{ "late", "A sample was read too late" },
	{ "overrun", "Sums include work from after the last sample" },
	{ "damage", "A part of the recording is damaged" },
	{ "missing", "A part of the recording is missing" },
	{ "dropped", "The recorder had to drop samples" },
	{ "suspend", "The machine was suspended" },
	{ "unavailable", "A source could not be recorded" },
	{ "late_mark", "A mark came too late" },
	{ NULL, "Something could not be recorded" },
	{ 0 },
};

static const struct metric metrics[] = {
	{ "duration_ns", NULL, METRIC_AMOUNT | METRIC_WALL_TIME },
	{ "work", NULL, METRIC_NEVER_GATED },
	{ "recorder_cpu_ns", NULL, METRIC_NEVER_GATED },
	{ 0 },
};

static const struct evidence evidence[] = {
	{ 900, "problems", .measured_if = ALWAYS_MEASURED },
	{ 900, "findings",
	  .measured_if = "SELECT 1 FROM stored_stretches WHERE recording = ?1 AND source <> ?2" },
	{ 900, "duration_ns", "duration_ns" },
	{ 900, "recorder_cpu_ns", "duration_ns" },
	{ 0 },
};

static const struct identifier identifiers[] = {
	{ 610, "crash dumps", "devcoredump/*", IN_LINES, "device:" },
	{ 900, "marks", "phase", IS_DATA },
	{ 0 },
};

static const struct trace_query trace_queries[] = {
	{ 10,
	  "SELECT t_ns, dt_ns, phase, 'units of work: ' || work FROM phases" TRACE_LEVELS BY_TIME,
	  .slices = "Phases" },
	/* A fault's line in the kernel's log can come after the run's last sample. */
	{ 20,
	  "SELECT t_ns, dt_ns, title, detail FROM findings JOIN recordings USING (recording)"
	  " WHERE recording = ?1 AND severity <> 'unknown' AND t_ns + dt_ns >= ?2"
	  " AND min(t_ns, first_ns + duration_ns) <= ?3 ORDER BY 1, 3",
	  .slices = "Findings" },
	{ 40,
	  "SELECT coalesce(t_ns, ?2), coalesce(dt_ns, 0), source || ': ' || kind, detail"
	  " FROM problems WHERE recording = ?1 AND coalesce(t_ns <= ?3 AND"
	  " (t_ns >= ?2 OR t_ns + dt_ns > ?2), t_ns IS NULL) ORDER BY 1, 3, 4",
	  .slices = "Problems" },
	{ 0 },
};

const struct module run_module = {
	.schema = schema,
	.migrations = migrations,
	.tables = run_tables,
	.top = &run_top,
	.finding_rules = finding_rules,
	.checkups = checkups,
	.problem_kinds = problem_kinds,
	.metrics = metrics,
	.evidence = evidence,
	.trace_queries = trace_queries,
	.prometheus_metrics = run_prometheus_metrics,
	.redact_rules = run_redact_rules,
	.identifiers = identifiers,
};
