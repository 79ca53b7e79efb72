/* The order of an overview's parts, its first lines, and its tables of hosts. */
#include "analyze/report/overview/parts.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

static const struct column host_columns[] = {
	HOST_COLUMNS,
	{ "faults", "Faults" },
	{ "limits", "Limits" },
	{ "recorded_ns", "Recorded" },
	{ "not_checked", "Not checked" },
	{ "runs", "Runs" },
	{ "last_sample_utc" },
	{ 0 },
};

static const struct column damage_columns[] = { HOST_COLUMNS, { 0 } };

const char *overview_time(struct overview *overview, double unix_s, bool for_scripts)
{
	struct label label = { "" };
	time_t seconds = isnan(unix_s) ? 0 : (time_t)unix_s;
	struct tm fields;

	if (!isnan(unix_s) && gmtime_r(&seconds, &fields))
		strftime(label.text, sizeof(label.text), for_scripts ? "%FT%TZ" : "%F %T", &fields);
	return report_text(&overview->page, "%s", label.text);
}

static int worse_first(const void *left, const void *right)
{
	const struct host *a = *(struct host *const *)left, *b = *(struct host *const *)right;

	for (enum severity severity = SEVERITY_FAULT; severity <= SEVERITY_LIMIT; severity++)
		if (a->findings[severity] != b->findings[severity])
			return a->findings[severity] > b->findings[severity] ? -1 : 1;
	if (a->unchecked != b->unchecked)
		return a->unchecked > b->unchecked ? -1 : 1;
	return a < b ? -1 : a > b;
}

static struct row host_row(struct overview *overview, const struct host *host)
{
	return (struct row){ {
		HOST_CELLS(host),
		CELL_NUMBER(AS_COUNT, (double)host->findings[SEVERITY_FAULT]),
		CELL_NUMBER(AS_COUNT, (double)host->findings[SEVERITY_LIMIT]),
		CELL_NUMBER(AS_TIME, round(host->recorded_ns)),
		CELL_NUMBER(AS_COUNT, (double)host->unchecked),
		CELL_NUMBER(AS_COUNT, (double)host->runs.count),
		CELL_TEXT(overview_time(overview, host->last_s, true)),
	} };
}

static void list_hosts(struct overview *overview)
{
	struct section *section =
		report_section(&overview->page, "hosts", "Hosts, the worst first", host_columns);
	size_t count = overview->hosts.count;
	const struct host **sorted =
		arena_alloc(&overview->page.arena, count * sizeof(struct host *));

	for (size_t i = 0; i < count; i++)
		sorted[i] = &overview->hosts.items[i];
	qsort(sorted, count, sizeof(struct host *), worse_first);
	for (size_t i = 0; i < count; i++) {
		struct row row = host_row(overview, sorted[i]);

		row.minor = i >= OVERVIEW_BRIEF;
		section_add(section, row);
	}
}

/* Returns how many there are. */
static size_t list_damaged(struct overview *overview)
{
	struct section *section = report_section(&overview->page, "damaged", NULL, damage_columns);

	for (size_t i = 0; i < overview->hosts.count; i++)
		if (overview->hosts.items[i].damaged)
			section_add(section,
				    (struct row){ { HOST_CELLS(&overview->hosts.items[i]) },
						  .minor = section->rows.count >= OVERVIEW_BRIEF });
	if (section->rows.count)
		section->title = "Hosts with damaged or missing parts";
	return section->rows.count;
}

static void sum_up(struct overview *overview, struct silent_count silent, size_t damaged)
{
	size_t count = overview->hosts.count, faulty = 0, limited = 0, unmeasured = 0;
	struct report *page = &overview->page;

	for (size_t i = 0; i < count; i++) {
		const struct host *host = &overview->hosts.items[i];

		faulty += host->findings[SEVERITY_FAULT] > 0;
		limited += host->findings[SEVERITY_LIMIT] > 0;
		unmeasured += host->unchecked || host->findings[SEVERITY_UNKNOWN];
	}
	report_fact(page, "%zu host%s, in %zu run%s", count, plural(count), overview->runs,
		    plural(overview->runs));
	report_fact(page,
		    "Hosts with a fault: %zu. With a limit: %zu. Silent: %zu%s. "
		    "Not wholly measured: %zu. With damage: %zu.",
		    faulty, limited, silent.silent,
		    silent.doubtful ? report_text(page, ", and %zu in doubt", silent.doubtful) : "",
		    unmeasured, damaged);
}

static void describe_scope(struct report *page, struct overview_scope scope)
{
	if (scope.has_damage)
		report_fact(page, "Some input could not be read. A host whose files were all "
				  "unreadable is not counted.");
	if (scope.is_window)
		report_fact(page, "This covers only the time chosen by --from and --to.");
	if (!scope.runs_follow)
		report_fact(page, "--host NAME gives one host in full, and --run N one run.");
}

int overview_gather(struct overview *overview, struct db *db, struct overview_scope scope)
{
	struct silent_count silent;
	size_t damaged;

	overview_count_findings(overview, db);
	silent = overview_find_silent(overview);
	damaged = list_damaged(overview);
	overview_list_checkups(overview, db);
	list_hosts(overview);
	overview_rank(overview, db);
	sum_up(overview, silent, damaged);
	describe_scope(&overview->page, scope);
	return db->failed ? -EIO : 0;
}

void overview_free(struct overview *overview)
{
	for (size_t i = 0; i < overview->hosts.count; i++)
		free(overview->hosts.items[i].runs.items);
	for (size_t i = 0; i < overview->rules.count; i++)
		free(overview->rules.items[i].hosts.items);
	free(overview->hosts.items);
	free(overview->rules.items);
	report_free(&overview->page);
}
