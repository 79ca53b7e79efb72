/* Groups runs into hosts. */
#include "analyze/report/overview/parts.h"

#include <inttypes.h>
#include <math.h>

/* A device without a battery starts each boot in the past, so a date before 2020 is no date. */
static const char runs_query[] =
	"SELECT recording, host, boot_id, start_ns, first_ns, first_ns + duration_ns, coalesce(ended, complete),"
	" iif(started_utc >= '2020', strftime('%s', started_utc) + 0, NULL),"
	" recording IN (SELECT recording FROM problems WHERE kind IN ('damage', 'missing'))"
	" FROM recordings ORDER BY coalesce(host, ''), boot_id, start_ns + first_ns, duration_ns DESC, recording";

double covered_add(struct covered *covered, const struct host_run *run)
{
	double from_ns = (double)run->start_ns + (double)run->window.from_ns;
	double to_ns = (double)run->start_ns + (double)run->window.to_ns;
	double until_ns = from_ns;

	if (covered->boot_id && *run->boot_id && !strcmp(covered->boot_id, run->boot_id))
		until_ns = fmax(covered->until_ns, from_ns);
	*covered = (struct covered){ run->boot_id, fmax(until_ns, to_ns) };
	return until_ns > from_ns ? fmax(to_ns - until_ns, 0) / fmax(to_ns - from_ns, 1) : 1;
}

static bool has_run(const struct host *host, const char *name, const char *boot_id)
{
	return !strcmp(host->name, name) &&
	       (*name || (*boot_id && !strcmp(host->runs.items[0].boot_id, boot_id)));
}

static struct host *host_of(struct overview *overview, const char *name, const struct host_run *run)
{
	struct report *page = &overview->page;
	size_t count = overview->hosts.count;
	struct host *host;

	if (count && has_run(&overview->hosts.items[count - 1], name, run->boot_id))
		return &overview->hosts.items[count - 1];
	host = APPEND(overview->hosts);
	*host = (struct host){ report_text(page, "%s", name), .first_s = NAN, .last_s = NAN };
	host->title = *name ? host->name
			    : report_text(page, "unnamed (run %" PRId64 ")", run->window.recording);
	return host;
}

static void add_times(struct host *host, const struct window *window, double start_s, bool ended)
{
	double last_s = start_s + (double)window->to_ns / 1e9;

	if (isnan(host->last_s) ? !isnan(last_s) || window->recording > host->last_run
				: last_s > host->last_s) {
		host->last_s = last_s;
		host->last_run = window->recording;
		host->ended = ended;
	}
	host->first_s = fmin(host->first_s, start_s + (double)window->from_ns / 1e9);
	host->has_undated_run |= isnan(start_s);
}

/* A host that was silent for all of the window has no run in the views, but must be counted. */
static void add_absent_hosts(struct overview *overview, struct db *db)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT host, max(recording) FROM missed_runs WHERE host <> '' AND host"
		    " NOT IN (SELECT host FROM recordings WHERE host NOT NULL) GROUP BY host");

	while (db_next(db, row))
		host_of(overview, column_text(row, 0), &(struct host_run){ .boot_id = "" })
			->last_run = column_int(row, 1);
}

void overview_list_hosts(struct overview *overview, struct db *db)
{
	sqlite3_stmt *row = db_query(db, runs_query);
	struct covered covered = { 0 };

	for (; db_next(db, row); overview->runs++) {
		struct host_run run = {
			{ column_int(row, 0), column_int(row, 4), column_int(row, 5), true },
			report_text(&overview->page, "%s", column_text(row, 2)),
			column_int(row, 3),
		};
		struct host *host = host_of(overview, column_text(row, 1), &run);

		if (!host->runs.count)
			covered = (struct covered){ 0 };
		*APPEND(host->runs) = run;
		host->recorded_ns += covered_add(&covered, &run) *
				     ((double)run.window.to_ns - (double)run.window.from_ns);
		add_times(host, &run.window, column_real(row, 7), column_int(row, 6) == 1);
		host->damaged |= column_int(row, 8) == 1;
	}
	add_absent_hosts(overview, db);
}
