/* Counts the view `findings` by rule and host. */
#include "analyze/report/overview/parts.h"
#include "analyze/report/stored_findings.h"

#include <stdlib.h>

/* A row for each rule, severity and run, with its longest finding. A host's rows are neighbours. */
static const char findings_query[] =
	"SELECT rule, severity, recording, count(*), total(dt_ns), max(coalesce(dt_ns, 0)), t_ns, title"
	" FROM findings JOIN recordings USING (recording) GROUP BY rule, severity, recording"
	" ORDER BY rule, severity, coalesce(host, ''), boot_id, recording";

static enum severity severity_named(const char *name)
{
	enum severity severity = SEVERITY_FAULT;

	while (severity < SEVERITY_UNKNOWN && strcmp(name, severity_name(severity)))
		severity++;
	return severity;
}

static struct rule_findings *rule_of(struct overview *overview, const char *name,
				     enum severity severity)
{
	size_t count = overview->rules.count;
	struct rule_findings *rule = count ? &overview->rules.items[count - 1] : NULL;

	if (!rule || strcmp(rule->rule, name) || rule->severity != severity) {
		rule = APPEND(overview->rules);
		*rule = (struct rule_findings){ report_text(&overview->page, "%s", name),
						severity };
	}
	return rule;
}

static void add_run(struct overview *overview, struct host *host, sqlite3_stmt *row)
{
	struct rule_findings *rule =
		rule_of(overview, column_text(row, 0), severity_named(column_text(row, 1)));
	size_t count = (size_t)column_int(row, 3);
	struct host_findings *found;

	if (!rule->hosts.count || rule->hosts.items[rule->hosts.count - 1].host != host)
		*APPEND(rule->hosts) = (struct host_findings){ host };
	found = &rule->hosts.items[rule->hosts.count - 1];
	if (!found->count || column_int(row, 5) > found->dt_ns) {
		found->recording = column_int(row, 2);
		found->dt_ns = column_int(row, 5);
		found->t_ns = column_int(row, 6);
		found->title = report_text(&overview->page, "%s", column_text(row, 7));
	}
	found->count += count;
	found->total_ns += column_real(row, 4);
	rule->count += count;
	host->findings[rule->severity] += count;
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host_findings *a = left, *b = right;

	if (a->count != b->count)
		return a->count > b->count ? -1 : 1;
	if (a->total_ns != b->total_ns)
		return a->total_ns > b->total_ns ? -1 : 1;
	return a->host < b->host ? -1 : a->host > b->host;
}

static int compare_rules(const void *left, const void *right)
{
	const struct rule_findings *a = left, *b = right;

	if (a->severity != b->severity)
		return a->severity < b->severity ? -1 : 1;
	if (a->hosts.count != b->hosts.count)
		return a->hosts.count > b->hosts.count ? -1 : 1;
	return strcmp(a->rule, b->rule);
}

void overview_count_findings(struct overview *overview, struct db *db)
{
	struct map host_by_run = { 0 };
	sqlite3_stmt *row;

	for (size_t h = 0; h < overview->hosts.count; h++) {
		struct host *host = &overview->hosts.items[h];

		for (size_t r = 0; r < host->runs.count; r++)
			map_put(&host_by_run, MAP_KEY(host->runs.items[r].window.recording), host);
	}
	stored_findings_update(db);
	row = db_query(db, findings_query);
	while (db_next(db, row)) {
		int64_t recording = column_int(row, 2);
		struct host *host = map_get(&host_by_run, MAP_KEY(recording));

		/* An import may have added a run since the hosts were listed. */
		if (host)
			add_run(overview, host, row);
	}
	map_free(&host_by_run, NULL);
	for (size_t i = 0; i < overview->rules.count; i++)
		qsort(overview->rules.items[i].hosts.items, overview->rules.items[i].hosts.count,
		      sizeof(struct host_findings), compare_hosts);
	if (overview->rules.count)
		qsort(overview->rules.items, overview->rules.count, sizeof(struct rule_findings),
		      compare_rules);
}

struct phrase rule_heading(const struct rule_findings *rule)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%.64s: %zu %s%s on %zu host%s", rule->rule,
		 rule->count,
		 rule->severity == SEVERITY_UNKNOWN ? "finding" : severity_name(rule->severity),
		 plural(rule->count), rule->hosts.count, plural(rule->hosts.count));
	return phrase;
}

void rule_describe_host(struct buffer *text, const struct host_findings *found)
{
	buffer_printf(text, "%s", found->host->title);
	if (found->count > 1)
		buffer_printf(text, ", %zu times", found->count);
	buffer_printf(text, ": %s", found->title);
}
