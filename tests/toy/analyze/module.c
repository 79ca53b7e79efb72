/*
 * The toy source's module, in one file: a model, a table, a report section, a finding, a metric, a
 * trace track, a Prometheus counter and a redaction rule. tests/cli/test_new_source.py builds it
 * into a copy of the tree.
 */
#include "analyze/module.h"
#include "analyze/export/prometheus/metric.h"
#include "analyze/export/trace_query.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"
#include "analyze/privacy/redact.h"
#include "analyze/replay/totals.h"
#include "analyze/report/findings.h"

#include <math.h>

#define KNOCKS "/sys/class/door/knocks"
#define HAMMERING_PER_S 5

static const char schema[] = {
#include "analyze/sources/toy/schema.sql.inc"
};

struct toy {
	int64_t last; /* the counter at the sample before, or UNKNOWN */
};

static int toy_step(void *state, struct import *import, const struct step *step)
{
	struct toy *toy = state;
	int64_t now;

	if (span_to_i64(snapshot_data(step->snapshot, RECORD_FILE, KNOCKS), &now) < 0 || now < 0)
		now = UNKNOWN;
	/* dt_ns is 0 in the first sample and after a gap: the reading only starts an interval. */
	if (step->dt_ns && toy->last != UNKNOWN && now >= toy->last) {
		db_run(import->db,
		       "INSERT INTO stored_toy_knocks (recording, t_ns, dt_ns, knocks) VALUES (?, ?, ?, ?)",
		       INT(import->recording), INT(step->t_ns), INT(step->dt_ns),
		       INT(now - toy->last));
	} else if (step->dt_ns) {
		import_problem(import, SOURCE_TOY, "uncounted", step->t_ns, step->dt_ns,
			       "The door's counter fell or could not be read.");
	}
	toy->last = now;
	return 0;
}

static const struct table tables[] = { { "stored_toy_knocks", TABLE_INTERVALS }, { 0 } };

static void toy_totals(struct import *import)
{
	struct tally knocks = { 0 };

	for (const struct run_part *part = import->parts; part < import->parts + import->part_count;
	     part++) {
		sqlite3_stmt *sums = db_query(
			import->db,
			"SELECT total(knocks), total(dt_ns) FROM stored_toy_knocks"
			" WHERE recording = ? AND t_ns >= ? AND t_ns < ?",
			INT(import->recording), INT(part->span.from_ns), INT(part->span.to_ns));

		while (db_next(import->db, sums))
			tally_add(&knocks, part->phase, column_real(sums, 0), 0,
				  column_int(sums, 1));
	}
	for (size_t row = 0; row < import->phase_count; row++) {
		struct tally_sum sum = tally_get(&knocks, row);

		summary_put(import, row, "door", "toy_knocks", sum.known_ns ? sum.amount : NAN,
			    "knocks", (double)sum.known_ns / summary_span_ns(import, row));
	}
	tally_free(&knocks);
}

static bool holds_amounts(const struct record *record)
{
	return record->kind == RECORD_FILE;
}

static const struct model model = {
	.holds_amounts = holds_amounts,
	.size = sizeof(struct toy),
	.step = toy_step,
};

/* What the report's part leaves for the rule. */
struct toy_report {
	const struct series *per_s;
};

static void gather_knocks(struct gathering *g)
{
	static const struct track_query query = {
		"SELECT t_ns, dt_ns, per_s AS value FROM toy_knocks WHERE" IN_WINDOW,
	};
	static const struct column columns[] = { { "knocks_per_s", "Mean" }, { 0 } };
	struct tracks tracks = tracks_read(g->report, g->db, &query);
	struct toy_report *toy = gathering_state(g, SOURCE_TOY);

	if (!tracks.count)
		return;
	toy->per_s = tracks.items[0]->first;
	section_add(report_section(g->report, "toy", "Knocks", columns),
		    (struct row){ { CELL_NUMBER(AS_RATE, series_mean(toy->per_s)) } });
}

static void rule_hammering(struct gathering *g)
{
	const struct toy_report *toy = gathering_state(g, SOURCE_TOY);
	struct finding *finding;
	struct stretches found;

	if (!toy->per_s)
		return;
	found = series_stretches(toy->per_s, HAMMERING_PER_S, NS_PER_S);
	if (!found.count)
		return;
	finding = finding_add(g, "door", found.longest.t_ns, found.longest.dt_ns);
	finding->title = "Someone hammered at the door";
	finding->detail = report_text(g->report, "%.0f knocks a second.", found.longest.value);
	finding_show(finding, "knocks", AS_RATE, toy->per_s);
}

static const struct report_part report_parts[] = { { 500, gather_knocks }, { 0 } };
static const struct finding_rule finding_rules[] = {
	{ 500, "hammering", SEVERITY_NOTE, rule_hammering, 1 }, { 0 }
};
static const struct problem_kind problem_kinds[] = {
	{ "uncounted", "Some knocks were not counted" }, { 0 }
};
static const struct metric metrics[] = { { "toy_knocks", NULL, METRIC_TOTAL_COST }, { 0 } };
static const struct evidence evidence[] = { { 500, "toy_knocks", "toy_knocks" }, { 0 } };
static const struct redact_rule redact_rules[] = { { RECORD_FILE, KNOCKS }, { 0 } };

static const struct trace_query trace_queries[] = {
	{ 500,
	  "SELECT t_ns, dt_ns, per_s, '/s', 'Knocks at the door' FROM toy_knocks" TRACE_INTERVALS
		  BY_TIME },
	{ 0 },
};

static const struct prometheus_metric prometheus_metrics[] = {
	{ 900, "pcrec_toy_knocks_total", PROMETHEUS_COUNTER, "The knocks at the door.",
	  "SELECT t_ns, knocks FROM toy_knocks" SINCE },
	{ 0 },
};

const struct module toy_module = {
	.schema = schema,
	.tables = tables,
	.model = &model,
	.totals = toy_totals,
	.report_parts = report_parts,
	.finding_rules = finding_rules,
	.problem_kinds = problem_kinds,
	.report_state_size = sizeof(struct toy_report),
	.metrics = metrics,
	.evidence = evidence,
	.trace_queries = trace_queries,
	.prometheus_metrics = prometheus_metrics,
	.redact_rules = redact_rules,
};
