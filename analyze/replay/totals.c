#include "analyze/replay/totals.h"

#include "analyze/module.h"
#include "analyze/replay/phase_totals.h"

#include <stdlib.h>

void import_set_flag(struct import *import, const char *flag)
{
	db_run(import->db, "INSERT OR IGNORE INTO stored_flags (recording, flag) VALUES (?, ?)",
	       INT(import->recording), TEXT(flag));
}

bool import_has_flag(const struct import *import, const char *flag)
{
	return db_int(import->db, "SELECT 1 FROM stored_flags WHERE recording = ? AND flag = ?",
		      INT(import->recording), TEXT(flag)) == 1;
}

sqlite3_stmt *part_sums(struct import *import, const struct run_part *part,
			const struct table *minutes, const char *query)
{
	struct buffer sql = { 0 };
	sqlite3_stmt *statement;

	if (part->is_whole_minutes)
		buffer_printf(&sql,
			      "WITH sums AS (SELECT * FROM %s WHERE recording = ?1 AND %s"
			      " AND t_ns >= ?2 AND t_ns < ?3) %s",
			      minutes->name, minutes->seek ?: "1", query);
	else
		buffer_printf(&sql, "WITH sums AS (%s\n) %s", minutes->sums, query);
	statement = db_query(import->db, sql.data, INT(import->recording), INT(part->span.from_ns),
			     INT(part->span.to_ns));
	buffer_free(&sql);
	return statement;
}

/*
 * A source has a sample at the end of each interval, and one where intervals start. In a window,
 * the first start is not among the skips. Database version 1 stored no skips, but such a sample
 * also ends a gap. A gap's row may instead end where the window does, which is no sample.
 */
static const char count_samples[] =
	"WITH intervals AS NOT MATERIALIZED"
	" (SELECT t_ns FROM stored_samples WHERE recording = ?1 AND source = ?2),"
	" skips AS (SELECT * FROM stored_skips WHERE recording = ?1 AND source = ?2),"
	" gaps AS (SELECT kind, t_ns, t_ns + dt_ns AS end_ns FROM stored_problems WHERE recording = ?1"
	"  AND source = ?3 AND kind IN ('suspend', 'dropped', 'damage', 'missing', 'late')),"
	" starts AS (SELECT t_ns FROM skips WHERE starts UNION SELECT min(t_ns) FROM intervals"
	"  UNION SELECT end_ns FROM gaps WHERE EXISTS (SELECT * FROM intervals WHERE t_ns = end_ns)"
	"   OR end_ns = (SELECT last_ns FROM stored_recordings WHERE recording = ?1 AND NOT running)"
	"  UNION SELECT t_ns FROM (SELECT *, lag(end_ns) OVER in_time = t_ns"
	"   AND lag(kind) OVER in_time <> kind AS follows FROM gaps WINDOW in_time AS (ORDER BY t_ns))"
	"  WHERE follows)"
	" SELECT (SELECT count(*) FROM intervals) + (SELECT count(t_ns) FROM starts),"
	" (SELECT total(missed) FROM skips)";

/*
 * The recorder's CPU time is in the clock records, which come every few seconds. It is unknown for
 * a part of a run that has no such records near its ends.
 */
static int64_t recorder_cpu_ns(const struct import *import)
{
	return db_int(
		import->db,
		"WITH readings AS NOT MATERIALIZED (SELECT * FROM stored_recorder_cpu WHERE recording = ?1)"
		" SELECT last.cpu_ns - iif(?2, first.cpu_ns, 0)"
		" FROM (SELECT * FROM readings ORDER BY t_ns LIMIT 1) first,"
		" (SELECT * FROM readings ORDER BY t_ns DESC LIMIT 1) last"
		" WHERE last.cpu_ns > first.cpu_ns AND last.t_ns >= ?3 - ?4"
		" AND (NOT ?2 OR abs(first.t_ns - ?2) <= ?4)",
		INT(import->recording), INT(import->first_ns), INT(import->last_ns),
		INT((import->last_ns - import->first_ns) / 20 + 50 * NS_PER_MS));
}

static void count_run(struct import *import)
{
	int64_t samples = 0, missed = 0, cpu_ns = recorder_cpu_ns(import);

	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		sqlite3_stmt *row = db_query(import->db, count_samples, INT(import->recording),
					     INT(source), TEXT(source_name(source)));

		while (db_next(import->db, row)) {
			samples = MAX(samples, column_int(row, 0));
			missed = MAX(missed, column_int(row, 1));
		}
	}
	db_run(import->db,
	       "UPDATE stored_recordings SET samples = ?, missed = ?, recorder_cpu_ns = ? WHERE recording = ?",
	       INT(import_has_flag(import, "sample_somewhere") ? UNKNOWN : samples),
	       INT(import_has_flag(import, "missed_somewhere") ? UNKNOWN : missed), INT(cpu_ns),
	       INT(import->recording));
	if (cpu_ns != UNKNOWN)
		summary_put(import, 0, "recorder", "recorder_cpu_ns", (double)cpu_ns, "ns", 1);
}

/* A window that lies wholly in a gap has no stretch, yet must not keep the whole run's totals. */
static bool was_recorded(const struct import *import, unsigned source)
{
	return db_int(import->db,
		      "SELECT 1 FROM stored_stretches WHERE recording = ?1 AND source = ?2 UNION ALL"
		      " SELECT 1 FROM stored_problems WHERE recording = ?1 AND source = ?3"
		      " AND kind IN ('missing', 'damage', 'dropped') LIMIT 1",
		      INT(import->recording), INT(source), TEXT(source_name(source))) == 1;
}

void totals_compute(struct db *db, int64_t recording)
{
	sqlite3_stmt *row = db_query(
		db,
		"SELECT first_ns, last_ns, coalesce(interval_ns, 0), running FROM stored_recordings WHERE recording = ?",
		INT(recording));
	struct import import = { db, recording };
	struct phase_totals phases = { 0 };
	bool running = false;

	while (db_next(db, row)) {
		import.first_ns = column_int(row, 0);
		import.last_ns = column_int(row, 1);
		import.interval_ns = column_int(row, 2);
		running = column_int(row, 3) == 1;
	}
	db_tune_for_queries(db);
	phase_totals_compute(&phases, &import, running);
	count_run(&import);
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (modules[source]->totals && was_recorded(&import, source))
			modules[source]->totals(&import);
	phase_totals_free(&phases);
	db_tune_for_inserts(db);
}

/* Totals always include the run's duration. */
void totals_compute_missing(struct db *db)
{
	static const char next[] =
		"SELECT recording FROM stored_recordings r WHERE recording > ? AND NOT EXISTS"
		" (SELECT 1 FROM stored_summary WHERE recording = r.recording) ORDER BY 1 LIMIT 1";

	for (int64_t recording = 0; (recording = db_int(db, next, INT(recording))) != UNKNOWN;)
		totals_compute(db, recording);
}
