/* Mali's hardware counters, from Panfrost's dumps. */
#include "analyze/module.h"
#include "analyze/export/trace_query.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"
#include "analyze/privacy/redact.h"
#include "analyze/replay/model.h"
#include "analyze/report/findings.h"
#include "analyze/report/phases.h"
#include "analyze/sources/gpu/gate.h"
#include "analyze/sources/gpu/report/offers.h"
#include "analyze/sources/mali/overview.h"
#include "analyze/sources/mali/panels.h"
#include "analyze/sources/mali/prometheus.h"
#include "analyze/sources/mali/report.h"
#include "analyze/sources/mali/totals.h"

static const char schema[] = {
#include "analyze/sources/mali/schema.sql.inc"
};

extern const struct model mali_model;

static const struct report_part report_parts[] = {
	{ GPU_OFFERS_OPEN + 10, mali_gather_metrics },
	{ 0 },
};

static const struct problem_kind problem_kinds[] = {
	{ "timeout", "The Mali GPU stopped answering", .fault = true },
	{ "reset", "The Mali GPU was reset", .fault = true },
	{ "slow_dump", "Some Mali rates are estimates", .often_brief = true },
	{ NULL, "The Mali counters were not fully measured" },
	{ 0 },
};

static const struct phase_figure phase_figures[] = {
	{ 150, "mali_mean", "*gpu_utilization", "mean", 1 },
	{ 150, "mali_mean", "*external_*_bytes_per_s", "mean", 1 },
	{ 150, "mali_mean", "*cycles_per_pixel", "mean", 0 },
	{ 0 },
};

static const struct metric metrics[] = {
	{ "mali_total", "bytes", METRIC_TOTAL_COST, 1e6 },
	{ "mali_total", "cycles", METRIC_TOTAL_COST, 1e6 },
	{ "mali_total", NULL, METRIC_TOTAL_COST, 1000 },
	{ "mali_mean", "share", 0, 0.01 },
	{ 0 },
};

/* The counters cover all engines of a GPU, so the most loaded engine is the one behind them. */
static const struct comparison_queries comparing = {
	.samples = GPU_SATURATED_SAMPLES
	" UNION ALL SELECT device, metric, t_ns, dt_ns, value FROM mali_metrics"
	" WHERE recording = ?1 AND metric = 'gpu_utilization'",
	.loads =
		"SELECT * FROM (SELECT phase, subject, metric, unit,"
		" max(value) FILTER (WHERE metric = 'mali_mean' AND engine = 'gpu_utilization'"
		"  OR metric = 'device_utilization' AND subject GLOB 'panfrost/*') OVER same,"
		" max(share) FILTER (WHERE metric = 'mali_mean' OR subject GLOB 'panfrost/*') OVER same"
		" FROM figures LEFT JOIN saturation USING (phase, engine)"
		" WINDOW same AS (PARTITION BY phase)) WHERE metric = 'mali_total'",
};

static const struct evidence evidence[] = {
	{ 300, "mali_*counters*", "mali_total" },
	{ 300, "mali_metrics*", "mali_total" },
	{ 300, "mali_total", "mali_total" },
	{ 300, "mali_mean", "mali_total" },
	{ 0 },
};

static const struct trace_query trace_queries[] = {
	{ 300, "SELECT t_ns, dt_ns, value * iif(unit = 'share', 100, 1),"
	       " iif(unit = 'share', '%', unit), printf('Mali %s %s', device, metric)"
	       " FROM mali_metrics" TRACE_INTERVALS BY_TIME },
	{ 0 },
};

static const struct redact_rule redact_rules[] = {
	{ RECORD_NOTE, "*/params" },
	{ RECORD_DUMP, "*/dump" },
	{ RECORD_COUNTS, "*/span" },
	{ RECORD_ERROR, "*/error" },
	{ RECORD_FILE, "/sys/class/devfreq/*/@(cur_freq|trans_stat)" },
	{ 0 },
};

const struct module mali_module = {
	.schema = schema,
	.tables = mali_table_list,
	.top = &mali_top,
	.totals = mali_summarize,
	.model = &mali_model,
	.report_parts = report_parts,
	.rankings = mali_rankings,
	.problem_kinds = problem_kinds,
	.phase_figures = phase_figures,
	.metrics = metrics,
	.comparing = &comparing,
	.evidence = evidence,
	.trace_queries = trace_queries,
	.prometheus_metrics = mali_prometheus_metrics,
	.redact_rules = redact_rules,
};
