#include "analyze/replay/import.h"

#include "analyze/base/message.h"
#include "analyze/db/migrate.h"
#include "analyze/input/input.h"
#include "analyze/module.h"
#include "analyze/replay/problems.h"
#include "analyze/replay/replay.h"
#include "format/base/units.h"

#include <inttypes.h>

int import_job_open(struct import_job *job, const struct word_list *inputs,
		    const struct arguments *arguments)
{
	*job = (struct import_job){ 0 };
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (modules[source]->read_settings &&
		    modules[source]->read_settings(arguments, &job->settings[source]) < 0)
			return -EINVAL;
	job->reader = input_open(inputs);
	return job->reader ? 0 : -EINVAL;
}

int import_job_close(struct import_job *job, int result)
{
	int status = result < 0 ? STATUS_UNUSABLE : input_verdict(job->reader);

	reader_free(job->reader);
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (job->settings[source])
			modules[source]->free_settings(job->settings[source]);
	return status;
}

/* Deletes a run's rows from every table, and notes in temp.replaced which times it had. */
static int delete_recording(struct db *db, int64_t recording)
{
	struct buffer script = { 0 };
	sqlite3_stmt *tables;
	int r;

	buffer_printf(
		&script,
		"CREATE TEMP TABLE IF NOT EXISTS replaced AS SELECT * FROM stored_stretches WHERE 0;"
		"INSERT INTO replaced SELECT * FROM stored_stretches WHERE recording = %" PRId64
		";",
		recording);
	tables = db_query(db, "SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c "
			      "WHERE t.type = 'table' AND t.name GLOB 'stored_*' "
			      "AND t.name NOT GLOB '*[^a-z0-9_]*' AND c.name = 'recording'");
	while (db_next(db, tables))
		buffer_printf(&script, "DELETE FROM %s WHERE recording = %" PRId64 ";",
			      column_text(tables, 0), recording);
	r = db_script(db, script.data);
	buffer_free(&script);
	return r;
}

/* Fails if replacing a run has lost any time that the database had of it. */
static int check_covered(struct db *db, int64_t recording, const struct run_info *run)
{
	sqlite3_stmt *lost = db_query(
		db,
		"SELECT from_ns, to_ns FROM replaced old WHERE recording = ? AND NOT EXISTS ("
		"SELECT * FROM stored_stretches WHERE recording = old.recording AND source = old.source "
		"AND from_ns <= old.from_ns AND to_ns >= old.to_ns) ORDER BY to_ns - from_ns DESC",
		INT(recording));

	if (!db_next(db, lost))
		return db->failed ? -EIO : 0;
	return fail(-EEXIST,
		    "%s already has run %.8s from %s to %s, which the input does not cover; "
		    "import all the run's pieces in one command",
		    db->name, run_name(&run->run).text, units_time(column_int(lost, 0)).text,
		    units_time(column_int(lost, 1)).text);
}

/* Returns the run's number in the database, 0 if it had no frames, or a negative errno. */
static int64_t import_run(struct db *db, const struct import_job *job, const struct run_info *run)
{
	struct import import = { db, .settings = job->settings };
	struct run_name name = run_name(&run->run);
	bool replacing;
	int r = 0;

	import.recording = db_int(db, "SELECT recording FROM stored_recordings WHERE run = ?",
				  TEXT(name.text));
	replacing = import.recording != UNKNOWN;
	if (replacing)
		r = delete_recording(db, import.recording);
	else
		import.recording =
			db_int(db, "SELECT ifnull(max(recording), 0) + 1 FROM stored_recordings");
	if (r >= 0)
		r = replay_run(job->reader, run, &import, false);
	if (r >= 0 && replacing && check_covered(db, import.recording, run) < 0)
		return -EEXIST;
	return r > 0 ? import.recording : r;
}

static bool has_damage_of_no_run(const struct reader *reader)
{
	const struct damage *damage;

	for (size_t i = 0; (damage = reader_damage(reader, i)); i++)
		if (!damage->run)
			return true;
	return false;
}

/* A run that is lost altogether has no rows of its own, so the problem goes to another run. */
static void report_lost_run(struct db *db, int64_t recording)
{
	struct import import = { db, recording };

	import_problem(
		&import, SOURCE_RUN, "damage",
		db_int(db, "SELECT first_ns + duration_ns FROM recordings WHERE recording = ?",
		       INT(recording)),
		0,
		"An input is damaged outside this run, and a whole run may be lost; pcap-an verify "
		"says where.");
	problems_close(&import);
}

int import_job_run(const struct import_job *job, struct db *db)
{
	const struct run_info *run;
	bool lost_run = has_damage_of_no_run(job->reader);
	int64_t last = 0;
	int r;

	db_tune_for_inserts(db);
	r = migrate_in_place(db);
	for (size_t i = 0; r >= 0 && (run = reader_run(job->reader, i)); i++) {
		int64_t recording = import_run(db, job, run);

		r = (int)MIN(recording, 0);
		last = recording > 0 ? recording : last;
		lost_run |= !recording && run->damaged;
	}
	if (r < 0 || !last)
		return r < 0 ? r : input_refuse_empty(job->reader);
	if (lost_run)
		report_lost_run(db, last);
	db_tune_for_queries(db);
	r = job->before_commit ? job->before_commit(db) : 0;
	return r < 0 ? r : db_script(db, "COMMIT");
}
