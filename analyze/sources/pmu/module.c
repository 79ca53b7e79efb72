/* The perf events given with -e, on any PMU. */
#include "analyze/module.h"
#include "analyze/export/trace_query.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/replay/model.h"
#include "analyze/report/findings.h"
#include "analyze/report/phases.h"
#include "analyze/sources/pmu/panels.h"
#include "analyze/sources/pmu/prometheus.h"
#include "analyze/sources/pmu/redact.h"
#include "analyze/sources/pmu/report.h"
#include "analyze/sources/pmu/totals.h"

static const char schema[] = {
#include "analyze/sources/pmu/schema.sql.inc"
};

extern const struct model pmu_model;

static const struct report_part report_parts[] = {
	{ 400, pmu_gather_events },
	{ 0 },
};

static const struct problem_kind problem_kinds[] = {
	{ NULL, "A perf event was not fully counted" },
	{ 0 },
};

static const struct phase_figure phase_figures[] = {
	{ 400, "pmu_per_s", "*", "per second", 2 },
	{ 0 },
};

static const struct metric metrics[] = {
	{ "pmu_count", "events", METRIC_TOTAL_COST, 1000 },
	{ "pmu_count", NULL, METRIC_TOTAL_COST },
	{ 0 },
};

static const struct evidence evidence[] = {
	{ 400, "pmu_count*", "pmu_count" }, { 400, "pmu_per_s", "pmu_count" },
	{ 400, "pmu_rates", "pmu_count" },  { 400, "pmu_totals", "pmu_count" },
	{ 400, "pmu_ipc", "pmu_count" },    { 400, "pmu_latency*", "pmu_count" },
	{ 400, "pmu_mean", "pmu_mean" },    { 0 },
};

static const struct trace_query trace_queries[] = {
	{ 400, "SELECT t_ns, max(dt_ns), iif(count(per_s) = count(*), total(per_s), NULL),"
	       " coalesce(unit, '') || '/s', 'perf ' || event"
	       " FROM pmu_rates" TRACE_INTERVALS " GROUP BY t_ns, event" BY_TIME },
	{ 0 },
};

static const struct identifier identifiers[] = {
	{ 400, "events", "group/*", IN_LINES, " text=" },
	{ 0 },
};

static const struct table tables[] = {
	{ "stored_pmu_events", TABLE_SUBJECTS, .id = "id", .key = "pmu event",
	  .after_trim = "UPDATE stored_pmu_events SET count = NULL, per_s = NULL, mean = NULL,"
			" coverage = 0 WHERE recording = ?1" },
	{ "stored_pmu_series", TABLE_SUBJECTS, .id = "series", .key = "event cpu",
	  .refers = "event:stored_pmu_events" },
	{ "stored_pmu_counts", TABLE_INTERVALS, .is_wide = true },
	{ "stored_pmu_blocks", TABLE_INTERVALS, .is_wide = true },
	{ "stored_pmu_rates", TABLE_INTERVALS, .refers = "event:stored_pmu_events" },
	/* A minute that is cut just loses its rows, and its readers then add up its intervals. */
	{ "stored_pmu_minutes", TABLE_MINUTES },
	{ 0 },
};

const struct module pmu_module = {
	.schema = schema,
	.tables = tables,
	.top = &pmu_top,
	.totals = pmu_summarize,
	.model = &pmu_model,
	.report_parts = report_parts,
	.problem_kinds = problem_kinds,
	.phase_figures = phase_figures,
	.metrics = metrics,
	.evidence = evidence,
	.trace_queries = trace_queries,
	.prometheus_metrics = pmu_prometheus_metrics,
	.redact_rules = pmu_redact_rules,
	.identifiers = identifiers,
};
