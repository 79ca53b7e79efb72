/* The rule unclean_restart: a run lacks its end, and the host's next run is of another boot. */
#include "analyze/sources/run/rules.h"

/*
 * The host's next run, if this one lacks its end. A database of version 1 does not say whether a
 * run has its end, but one that is incomplete without any damage or missing part has not.
 *
 * Runs of one boot are in order of start_ns, and those of two boots in order of wall time. But a
 * device without a battery starts each boot in the past. We notice that by a date before 2020, or
 * by two boots that seem to overlap. Then the order of the runs in the input decides, which in a
 * ring is the true one.
 */
static const char next_run[] =
	"WITH runs AS (SELECT recording, boot_id, start_ns, ended, complete,"
	"  strftime('%s', started_utc) - start_ns / 1e9 AS boot_s,"
	"  strftime('%s', started_utc) + (first_ns + duration_ns) / 1e9 AS end_s"
	" FROM recordings WHERE boot_id <> '' AND host = (SELECT host FROM recordings WHERE recording = ?1))"
	" SELECT b.boot_id <> a.boot_id, iif(min(a.boot_s, b.boot_s) > 1577836800"
	"  AND b.boot_s >= a.end_s - 2, b.boot_s - a.end_s, NULL) AS down_s"
	" FROM runs a, runs b WHERE a.recording = ?1 AND b.recording <> ?1"
	" AND NOT coalesce(a.ended, a.complete OR EXISTS (SELECT * FROM problems"
	"  WHERE recording = ?1 AND kind IN ('damage', 'missing')))"
	" AND CASE WHEN b.boot_id = a.boot_id THEN b.start_ns > a.start_ns"
	"  WHEN min(a.boot_s, b.boot_s) > 1577836800 AND (b.boot_s >= a.end_s - 2"
	"   OR a.boot_s >= b.end_s - 2) THEN b.boot_s > a.boot_s"
	"  ELSE b.recording > a.recording END"
	" ORDER BY 1, down_s IS NULL, down_s LIMIT 1";

void rule_unclean_restart(struct gathering *g)
{
	struct report *report = g->report;
	int64_t end_ns = report->first_ns + report->duration_ns;
	sqlite3_stmt *row;

	if (report->window.to_ns < end_ns)
		return;
	row = db_query(g->db, next_run, INT(report->window.recording));
	while (db_next(g->db, row)) {
		int64_t down_s = column_int(row, 1);
		struct finding *finding;

		if (column_int(row, 0) != 1)
			continue;
		finding = finding_add(g, report->host, end_ns, 0);
		finding->title = "The machine restarted without shutting down";
		finding->detail = report_text(
			report,
			"The recording breaks off here, and %s. The machine locked up, panicked or lost "
			"power within about 5 s, unless the recorder alone was killed.",
			down_s == UNKNOWN
				? "the host's next run is of another boot"
				: report_text(report, "the next boot on record began %s later",
					      units_time(MIN(MAX(down_s, 1), INT32_MAX) * NS_PER_S)
						      .text));
	}
}
