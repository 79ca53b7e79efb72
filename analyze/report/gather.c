/* What a report says about the run as a whole, and the steps that gather the rest. */
#include "analyze/report/gather.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/report/phases.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* A longer window is read from the by-minute views, so that a day is as quick as this. */
#define BY_SAMPLE_MOST_NS (30 * NS_PER_MINUTE)
#define BY_SAMPLE_MOST 36000

const char *gather_text(struct gathering *g, sqlite3_stmt *row, int column)
{
	return report_text(g->report, "%s", column_text(row, column));
}

static bool is_long(const struct report *report)
{
	int64_t span_ns = report->window.to_ns - report->window.from_ns;
	/* A text form need not state its interval. */
	int64_t interval_ns = report->interval_ns > 0
				      ? report->interval_ns
				      : report->duration_ns / MAX(report->samples, 1);

	if (span_ns > 3 * NS_PER_MINUTE && interval_ns > 0 &&
	    span_ns / interval_ns > BY_SAMPLE_MOST)
		return true;
	return span_ns > BY_SAMPLE_MOST_NS &&
	       (report->samples == UNKNOWN || report->samples > BY_SAMPLE_MOST / 10);
}

static void gather_recording(struct gathering *g)
{
	struct report *report = g->report;
	struct value recording = INT(report->window.recording);
	sqlite3_stmt *row = db_query(g->db,
				     "SELECT run, host, kernel, arch, duration_ns, interval_ns,"
				     " samples, missed, recorder_cpu_ns, complete, first_ns"
				     " FROM recordings WHERE recording = ?",
				     recording);

	while (db_next(g->db, row)) {
		report->run = gather_text(g, row, 0);
		report->host = gather_text(g, row, 1);
		report->kernel = gather_text(g, row, 2);
		report->arch = gather_text(g, row, 3);
		report->duration_ns = column_int(row, 4);
		report->interval_ns = column_int(row, 5);
		report->samples = column_int(row, 6);
		report->missed = column_int(row, 7);
		report->recorder_cpu_ns = column_int(row, 8);
		report->complete = column_int(row, 9) == 1;
		report->first_ns = column_int(row, 10);
	}
	row = db_query(g->db,
		       "SELECT t_ns, unix_ns, coalesce(utc_offset_s, 0) FROM clock"
		       " WHERE recording = ? AND unix_ns IS NOT NULL ORDER BY t_ns",
		       recording);
	while (db_next(g->db, row))
		*APPEND(report->clocks) =
			(struct wall_clock){ column_int(row, 0), column_int(row, 1),
					     column_int(row, 2) };
	report->by_minute = is_long(report);
}

static void describe_machine(struct gathering *g)
{
	struct report *report = g->report;
	struct buffer text = { 0 };

	buffer_printf(&text, "%s", *report->host ? report->host : "Unnamed machine");
	if (*report->kernel)
		buffer_printf(&text, ", Linux %s", report->kernel);
	if (*report->arch)
		buffer_printf(&text, " on %s", report->arch);
	if (db_int(g->db, "SELECT count(*) FROM recordings") > 1)
		buffer_printf(&text, " (run %" PRId64 ")", report->window.recording);
	report_fact(report, "%s", buffer_text(&text));
	buffer_free(&text);
}

static void describe_time(struct gathering *g)
{
	struct report *report = g->report;
	const struct window *window = &report->window;
	struct buffer text = { 0 };

	buffer_printf(&text, "%s", units_time(MAX(report->duration_ns, 0)).text);
	if (report->clocks.count)
		buffer_printf(&text, " from %s",
			      humanize_wall(report, report->first_ns, "%F %T %z").text);
	if (report->samples == UNKNOWN)
		buffer_printf(&text, ", in an unknown number of samples");
	else
		buffer_printf(&text, ", in %" PRId64 " sample%s", report->samples,
			      plural(report->samples));
	if (report->interval_ns > 0)
		buffer_printf(&text, " %s apart", units_time(report->interval_ns).text);
	if (report->missed > 0)
		buffer_printf(&text, ", up to %" PRId64 " missed", report->missed);
	report_fact(report, "%s.", buffer_text(&text));
	buffer_free(&text);
	if (db_int(g->db,
		   "SELECT count(*) FROM problems WHERE recording = ? "
		   "AND kind IN ('damage', 'missing')",
		   INT(window->recording)))
		report_fact(report, "Part of the input is damaged or missing.");
	else if (!report->complete) /* where the machine hung or lost power, this is when */
		report_fact(report, "The recording is not complete. Its last sample is at %s.",
			    humanize_span(report, report->first_ns + report->duration_ns, 0).text);
	if (!window->whole)
		report_fact(report, "This report covers %s.",
			    humanize_span(report, window->from_ns, window->to_ns - window->from_ns)
				    .text);
	if (report->by_minute)
		report_fact(report, "Timelines and percentiles are of minutes; "
				    "--from and --to look closer.");
}

static void gather_parts(struct gathering *g)
{
	struct module_rows parts = MODULE_ROWS(report_parts);

	for (size_t i = 0; i < parts.count && !g->db->failed; i++)
		((const struct report_part *)parts.items[i].row)->gather(g);
	free(parts.items);
}

int report_gather(struct report *report, struct db *db, const struct window *window,
		  enum gather_purpose purpose)
{
	static void (*const steps[])(struct gathering *) = {
		gather_recording, describe_machine, describe_time,
		gather_parts,	  gather_phases,    gather_findings,
	};
	struct gathering g = { report, db, purpose };

	report->window = *window;
	/* A run of one sample has no length, and positions on its time axis would divide by it. */
	report->window.to_ns = MAX(window->to_ns, window->from_ns + 1);
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (modules[source]->report_state_size)
			g.states[source] =
				arena_alloc(&report->arena, modules[source]->report_state_size);
	for (size_t i = 0; i < COUNT_OF(steps) && !db->failed; i++)
		steps[i](&g);
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (modules[source]->free_report_state)
			modules[source]->free_report_state(g.states[source]);
	return db->failed ? -EIO : 0;
}
