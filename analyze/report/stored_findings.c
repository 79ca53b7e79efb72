#include "analyze/report/stored_findings.h"

#include "analyze/report/gather.h"

#include <stdlib.h>

/*
 * Each run's number, its ends, and a text that changes whenever its findings may. They depend on
 * the host's next run too, which tells whether the machine restarted.
 */
static const char outdated_runs[] =
	"SELECT recording, first_ns, first_ns + duration_ns, basis FROM ("
	" SELECT recording, first_ns, duration_ns, json_array('" VERSION "', first_ns, duration_ns,"
	"  samples, complete, lead(run) OVER (PARTITION BY host ORDER BY started_utc, recording),"
	"  problems, problem_ns) AS basis"
	" FROM recordings LEFT JOIN (SELECT recording, count(*) AS problems, total(dt_ns) AS problem_ns"
	"  FROM problems GROUP BY recording) USING (recording)) r"
	" WHERE basis IS NOT (SELECT basis FROM stored_judged WHERE recording = r.recording)";

/* Temporary objects hide those of the file. A migration for reading may have made them already. */
static const char make_writable[] =
	"CREATE TEMP TABLE IF NOT EXISTS stored_findings AS SELECT * FROM main.stored_findings;"
	"CREATE TEMP TABLE IF NOT EXISTS stored_judged AS SELECT * FROM main.stored_judged;"
	"CREATE TEMP VIEW IF NOT EXISTS findings AS SELECT * FROM stored_findings;";

struct outdated_run {
	struct window window;
	char *basis;
};

static void judge_run(struct db *db, const struct outdated_run *run)
{
	struct value recording = INT(run->window.recording);
	struct report report = { 0 };

	report_gather(&report, db, &run->window, GATHER_FINDINGS);
	db_run(db, "DELETE FROM stored_findings WHERE recording = ?", recording);
	db_run(db, "DELETE FROM stored_judged WHERE recording = ?", recording);
	db_run(db, "INSERT INTO stored_judged (recording, basis) VALUES (?, ?)", recording,
	       TEXT(run->basis));
	for (size_t i = 0; i < report.findings.count; i++) {
		const struct finding *finding = &report.findings.items[i];

		db_run(db,
		       "INSERT INTO stored_findings (recording, t_ns, dt_ns, rule, severity, subject, title, detail)"
		       " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
		       recording, INT(finding->t_ns), INT(finding->dt_ns), TEXT(finding->rule),
		       TEXT(severity_name(finding->severity)), TEXT(finding->subject),
		       TEXT(finding->title), TEXT(finding->detail));
	}
	report_free(&report);
}

int stored_findings_update(struct db *db)
{
	sqlite3_stmt *row = db_query(db, outdated_runs);
	ARRAY(struct outdated_run) runs = { 0 };

	while (db_next(db, row))
		*APPEND(runs) = (struct outdated_run){
			{ .recording = column_int(row, 0),
			  .from_ns = column_int(row, 1),
			  .to_ns = column_int(row, 2),
			  .whole = true },
			copy_text(span_of(column_text(row, 3))),
		};
	if (runs.count && sqlite3_db_readonly(db->handle, "main"))
		db_script(db, make_writable);
	for (size_t i = 0; i < runs.count; i++) {
		judge_run(db, &runs.items[i]);
		free(runs.items[i].basis);
	}
	free(runs.items);
	return db->failed ? -EIO : 0;
}

int stored_findings_update_for(struct db *db, const char *sql)
{
	return strcasestr(sql, "findings") ? stored_findings_update(db) : 0;
}
