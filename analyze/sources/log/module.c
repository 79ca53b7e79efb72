/* The kernel's log, and the view kernel_events. */
#include "analyze/module.h"
#include "analyze/export/trace_query.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"
#include "analyze/replay/model.h"
#include "analyze/report/findings.h"
#include "analyze/sources/log/events.h"
#include "analyze/sources/log/panels.h"
#include "analyze/sources/log/privacy.h"
#include "analyze/sources/log/prometheus.h"
#include "analyze/sources/log/rules.h"
#include "analyze/sources/log/totals.h"

static const char schema[] = {
#include "analyze/sources/log/schema.sql.inc"
};

extern const struct model log_model;

/* Gives the timelines their marks of kernel events. One after the last sample is drawn at the end.
 */
static void gather_events(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row;

	if (g->purpose == GATHER_FINDINGS)
		return;
	row = db_query(g->db,
		       "SELECT min(t_ns, ?3), " EVENT_NAME
		       " FROM kernel_events WHERE" EVENT_IN_WINDOW
		       "AND NOT earlier ORDER BY t_ns, kind",
		       WINDOW_OF(report));
	while (db_next(g->db, row))
		*APPEND(report->events) =
			(struct report_mark){ column_int(row, 0), gather_text(g, row, 1) };
}

static const struct report_part report_parts[] = {
	{ 600, gather_events },
	{ 0 },
};

/* The run's module has a rule of this name too, for the faults that other sources notice. */
static const struct finding_rule finding_rules[] = {
	{ 10, "device_fault", SEVERITY_FAULT, rule_logged_faults, 4, "memory_growing gpu_stalled" },
	{ 0 },
};

static const struct problem_kind problem_kinds[] = {
	{ "unavailable", "The kernel's log was not recorded" },
	{ "storm", "A storm of kernel messages was recorded in part" },
	{ "lost", "A part of the kernel's log was lost" },
	{ 0 },
};

static const struct checkup checkups[] = {
	{ 600, "the kernel's log",
	  "SELECT count(*) > 0 FROM summary WHERE recording = ?1 AND metric = 'kernel_faults'" },
	{ 0 },
};

static const struct metric metrics[] = {
	{ "kernel_faults", NULL, METRIC_NEVER_GATED },
	{ 0 },
};

static const struct evidence evidence[] = {
	{ 600, "kernel_events", "kernel_faults", .measured_if = SOURCE_WAS_RECORDED },
	{ 600, "kernel_messages", "kernel_faults", .measured_if = SOURCE_WAS_RECORDED },
	{ 600, "kernel_faults", "kernel_faults" },
	{ 0 },
};

static const struct table tables[] = {
	{ "stored_kernel_events", TABLE_INTERVALS },
	{ "stored_kernel_messages", TABLE_INTERVALS },
	{ "stored_log_losses", TABLE_INTERVALS },
	{ 0 },
};

static const struct trace_query trace_queries[] = {
	{ 30,
	  "SELECT t_ns, 0, " EVENT_NAME ", detail FROM kernel_events WHERE" EVENT_IN_WINDOW
	  "AND NOT earlier" BY_TIME,
	  .slices = "Kernel events" },
	{ 0 },
};

const struct module log_module = {
	.schema = schema,
	.tables = tables,
	.top = &log_top,
	.read_run_note = kernel_event_from_dump,
	.model = &log_model,
	.totals = log_summarize,
	.report_parts = report_parts,
	.finding_rules = finding_rules,
	.problem_kinds = problem_kinds,
	.checkups = checkups,
	.metrics = metrics,
	.evidence = evidence,
	.trace_queries = trace_queries,
	.prometheus_metrics = log_prometheus_metrics,
	.redact_rules = log_redact_rules,
	.identifiers = log_identifiers,
};
