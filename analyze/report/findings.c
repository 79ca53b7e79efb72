#include "analyze/report/findings.h"

#include "analyze/report/stories.h"

#include <stdlib.h>

struct finding *finding_add(struct gathering *g, const char *subject, int64_t t_ns, int64_t dt_ns)
{
	struct report *report = g->report;
	struct finding *finding = APPEND(report->findings);

	*finding = (struct finding){ .rule = g->rule->name,
				     .severity = g->rule->severity,
				     .causes = g->rule->causes,
				     .subject = subject,
				     .t_ns = t_ns,
				     .dt_ns = dt_ns };
	return finding;
}

void finding_show(struct finding *finding, const char *name, enum quantity quantity,
		  const struct series *series)
{
	finding->evidence = (struct timeline){ "Findings", name, quantity, series };
}

static int compare_lengths(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = strcmp(a->subject, b->subject);

	if (a->dt_ns != b->dt_ns)
		return a->dt_ns > b->dt_ns ? -1 : 1;
	if (a->t_ns != b->t_ns)
		return a->t_ns < b->t_ns ? -1 : 1;
	return order ? order : strcmp(a->title, b->title);
}

static void show_evidence(struct report *report, const struct finding *finding)
{
	for (size_t i = 0; i < report->timelines.count; i++) {
		if (report->timelines.items[i].series == finding->evidence.series) {
			report->timelines.items[i].minor = false;
			return;
		}
	}
	report_timeline(report, finding->evidence);
}

static void apply_rules(struct gathering *g)
{
	struct module_rows rules = MODULE_ROWS(finding_rules);
	struct report *report = g->report;

	for (size_t r = 0; r < rules.count; r++) {
		const struct finding_rule *rule = rules.items[r].row;
		size_t first = report->findings.count;

		g->rule = rule;
		rule->apply(g);
		if (report->findings.count > first)
			qsort(report->findings.items + first, report->findings.count - first,
			      sizeof(struct finding), compare_lengths);
		for (size_t i = first; i < report->findings.count; i++) {
			struct finding *finding = &report->findings.items[i];

			finding->minor = i - first >= rule->brief;
			if (finding->evidence.series && !finding->minor)
				show_evidence(report, finding);
		}
	}
	free(rules.items);
}

int64_t checkup_measured(struct db *db, const struct checkup *checkup, const struct window *window)
{
	struct buffer sql = { 0 };
	int64_t measured;

	/* Naming ?3 lets all three arguments be bound, whichever of them the query uses. */
	buffer_printf(&sql, "SELECT (%s), ?3", checkup->sql);
	measured = db_int(db, sql.data, INT(window->recording), INT(window->from_ns),
			  INT(window->to_ns));
	buffer_free(&sql);
	return measured;
}

void gather_checkups(struct gathering *g)
{
	struct module_rows checkups = MODULE_ROWS(checkups);

	for (size_t i = 0; i < checkups.count; i++) {
		const struct checkup *checkup = checkups.items[i].row;
		int64_t measured = checkup_measured(g->db, checkup, &g->report->window);
		struct topics *list = measured ? &g->report->checked : &g->report->unchecked;

		if (measured != UNKNOWN)
			*APPEND(*list) = checkup->topic;
	}
	free(checkups.items);
}

void gather_findings(struct gathering *g)
{
	if (g->purpose == GATHER_TIMELINES)
		return;
	apply_rules(g);
	stories_arrange(g->report);
	if (g->purpose == GATHER_ALL)
		gather_checkups(g);
}
