/* The files given with -f. Nothing is known of what they hold, so --redact leaves them out. */
#include "analyze/module.h"
#include "analyze/export/trace_query.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/replay/model.h"
#include "analyze/report/findings.h"
#include "analyze/sources/files/panels.h"
#include "analyze/sources/files/prometheus.h"
#include "analyze/sources/files/report.h"
#include "analyze/spans/table.h"

static const char schema[] = {
#include "analyze/sources/files/schema.sql.inc"
};

extern const struct model files_model;

static const struct report_part report_parts[] = {
	{ 50, files_gather_sensors },
	{ 0 },
};

static const struct problem_kind problem_kinds[] = {
	{ NULL, "A file was not always read" },
	{ 0 },
};

static const struct trace_query trace_queries[] = {
	{ 150,
	  "SELECT t_ns, dt_ns, value, unit, coalesce(device || ' ', '') || name"
	  " FROM sensors" TRACE_LEVELS " AND typeof(value) IN ('integer', 'real')" BY_TIME,
	  .levels = true },
	{ 0 },
};

static const struct identifier identifiers[] = {
	{ 500, "file names", "/*", IS_PATH },
	{ 0 },
};

static const struct table tables[] = { { "stored_sensors", TABLE_LEVELS }, { 0 } };

const struct module files_module = {
	.schema = schema,
	.tables = tables,
	.top = &files_top,
	.model = &files_model,
	.report_parts = report_parts,
	.problem_kinds = problem_kinds,
	.trace_queries = trace_queries,
	.prometheus_metrics = files_prometheus_metrics,
	.identifiers = identifiers,
};
