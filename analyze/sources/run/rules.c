#include "analyze/sources/run/rules.h"

#include <inttypes.h>

/* Looks for @kind in a module's list. A NULL @kind finds the row that serves for all others. */
/* Problems of an often_brief kind are a finding if they add up to this share of the window. */
#define BRIEF_SHARE 0.025

static const struct problem_kind *find_kind(const struct module *module, const char *kind)
{
	for (const struct problem_kind *row = module ? module->problem_kinds : NULL;
	     row && row->title; row++)
		if (kind && row->kind ? !strcmp(kind, row->kind) : kind == row->kind)
			return row;
	return NULL;
}

/* The run's module lists the kinds that can befall any source, such as a suspend. */
static const struct problem_kind *title_of(const char *source, const char *kind)
{
	const struct module *own = module_named(source), *run = modules[SOURCE_RUN];

	return find_kind(own, kind) ?: find_kind(run, kind) ?: find_kind(own, NULL) ?: find_kind(run, NULL);
}

/* A suspend or damage has a row for each source that it interrupted, but needs one finding. */
static bool repeats_earlier(const struct report *report, const struct finding *finding)
{
	for (const struct finding *other = report->findings.items; other < finding; other++)
		if (!strcmp(other->title, finding->title) &&
		    !strcmp(other->detail, finding->detail) &&
		    other->t_ns <= finding->t_ns + finding->dt_ns &&
		    finding->t_ns <= other->t_ns + other->dt_ns)
			return true;
	return false;
}

/* Problems of one source and kind make one finding, with the detail of the longest one. */
static void pass_on_problems(struct gathering *g, bool faults)
{
	struct report *report = g->report;
	double brief_ns = BRIEF_SHARE * (double)(report->window.to_ns - report->window.from_ns);
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT source, kind, detail, t_ns, dt_ns, alike, all_ns FROM ("
		" SELECT *, count(*) OVER same AS alike, total(dt_ns) OVER same AS all_ns,"
		" row_number() OVER (same ORDER BY dt_ns DESC, t_ns, detail) AS place FROM ("
		"  SELECT source, kind, detail, coalesce(t_ns, ?2) AS t_ns,"
		"  coalesce(dt_ns, 0) AS dt_ns FROM problems WHERE recording = ?1)"
		" WHERE t_ns <= ?3 AND (t_ns >= ?2 OR t_ns + dt_ns > ?2)"
		" WINDOW same AS (PARTITION BY source, kind)) WHERE place = 1",
		WINDOW_OF(report));

	while (db_next(g->db, row)) {
		const char *source = column_text(row, 0), *kind = column_text(row, 1);
		const struct problem_kind *title = title_of(source, kind);
		int64_t others = column_int(row, 5) - 1;
		struct finding *finding;

		if (title->fault != faults || title->has_rule ||
		    (title->often_brief && column_real(row, 6) < brief_ns))
			continue;
		finding = finding_add(g, report_text(report, "%s/%s", source, kind),
				      column_int(row, 3), column_int(row, 4));
		finding->title = title->title;
		finding->detail = gather_text(g, row, 2);
		if (others)
			finding->detail = report_text(
				report, "%s (and %" PRId64 " more in the view problems)",
				finding->detail, others);
		if (repeats_earlier(report, finding))
			report->findings.count--;
	}
}

void rule_device_fault(struct gathering *g)
{
	pass_on_problems(g, true);
}

void rule_not_measured(struct gathering *g)
{
	pass_on_problems(g, false);
}
