#include "analyze/input/database.h"

#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/file_type.h"
#include "analyze/input/input.h"
#include "analyze/replay/problems.h"
#include "analyze/replay/replay.h"
#include "analyze/sources/pcie/map.h"
#include "format/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that nobody else sees until it is whole needs no journal. */
#define UNJOURNALED "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; "

/* What is to be imported. */
struct job {
	struct reader *reader;
	struct pcie_map *pcie_map;
};

static int job_open(struct job *job, const struct word_list *inputs,
		    const struct arguments *arguments)
{
	*job = (struct job){ 0 };
	if (arguments->pcie_map && !(job->pcie_map = pcie_map_load(arguments->pcie_map)))
		return -EINVAL;
	job->reader = input_open(inputs);
	return job->reader ? 0 : -EINVAL;
}

/* Returns the exit status for a job that ended with @r. */
static int job_close(struct job *job, int r)
{
	int status = r < 0 ? STATUS_UNUSABLE : input_verdict(job->reader);

	reader_free(job->reader);
	pcie_map_free(job->pcie_map);
	return status;
}

static int create_schema(struct db *db)
{
	char *pragmas = sqlite3_mprintf("PRAGMA application_id = %d; PRAGMA user_version = %d",
					DATABASE_APPLICATION_ID, DATABASE_VERSION);
	int r = pragmas ? db_script(db, pragmas) : db_fail(db, SQLITE_NOMEM);

	sqlite3_free(pragmas);
	return r < 0 ? r : replay_create_schema(db);
}

static int check_version(struct db *db)
{
	int64_t version = db_int(db, "PRAGMA user_version");

	if (db->failed)
		return -EIO;
	if (version != DATABASE_VERSION)
		return fail(-EINVAL,
			    "%s has database version %" PRId64 ", and this program reads "
			    "version %d; use a newer pcap-an",
			    db->name, version, DATABASE_VERSION);
	return 0;
}

/* Remembers what the database held of a recording, and deletes it. */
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
	r = script.failed ? db_fail(db, SQLITE_NOMEM) : db_script(db, script.data);
	buffer_free(&script);
	return r;
}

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

/* Returns its number as a recording, or 0 if it had no frames. */
static int64_t import_run(struct db *db, const struct job *job, const struct run_info *run)
{
	struct import import = { db, .pcie_map = job->pcie_map };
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

/* A run that is lost altogether has no rows of its own, so another one has to tell. */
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

/* In a transaction. Without its COMMIT, closing the database undoes all of it. */
static int import_runs(struct db *db, const struct job *job)
{
	const struct run_info *run;
	bool lost_run = has_damage_of_no_run(job->reader);
	int64_t last = 0;
	int r;

	db_tune_for_inserts(db);
	r = db_int(db, "SELECT count(*) FROM sqlite_master") ? check_version(db)
							     : create_schema(db);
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
	return db_script(db, "COMMIT");
}

static int begin_unjournaled(struct db *db, const char *path)
{
	int r = db_open(db, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);

	return r < 0 ? r : db_script(db, UNJOURNALED "BEGIN");
}

int database_empty(struct db *db)
{
	int r = begin_unjournaled(db, "");

	if (r >= 0)
		r = create_schema(db);
	return r < 0 ? r : db_script(db, "COMMIT");
}

static int open_read_only(struct db *db, const char *path)
{
	int r = db_open(db, path, SQLITE_OPEN_READONLY);

	/* An import that was killed left a journal, which only a writable connection rolls back. */
	if (r >= 0 &&
	    sqlite3_exec(db->handle, "PRAGMA user_version", NULL, NULL, NULL) != SQLITE_OK &&
	    sqlite3_extended_errcode(db->handle) == SQLITE_READONLY_ROLLBACK) {
		db_close(db);
		r = db_open(db, path, SQLITE_OPEN_READWRITE);
		if (r >= 0)
			r = check_version(db);
		db_close(db);
		if (r >= 0)
			r = db_open(db, path, SQLITE_OPEN_READONLY);
	}
	return r < 0 ? r : check_version(db);
}

int database_load(struct db *db, const struct word_list *inputs, const struct arguments *arguments)
{
	struct job job;
	int r;

	*db = (struct db){ 0 };
	if (inputs->count == 1 && file_type_at(inputs->items[0]) == FILE_DATABASE) {
		if (arguments->pcie_map)
			return fail(STATUS_UNUSABLE,
				    "--pcie-map applies to recordings; for a database, "
				    "import them again with it");
		return open_read_only(db, inputs->items[0]) < 0 ? STATUS_UNUSABLE : STATUS_OK;
	}
	r = job_open(&job, inputs, arguments);
	if (r >= 0)
		r = begin_unjournaled(db, "");
	if (r >= 0)
		r = import_runs(db, &job);
	return job_close(&job, r);
}

static void interrupt(int number UNUSED)
{
	replay_interrupted = true;
}

/* After a failed write SQLite leaves its journal for the next reader to play back. */
static void roll_back(const char *path)
{
	struct db db;

	if (db_open(&db, path, SQLITE_OPEN_READWRITE) >= 0) {
		sqlite3_busy_timeout(db.handle, 0);
		sqlite3_exec(db.handle, "PRAGMA user_version", NULL, NULL, NULL);
	}
	db_close(&db);
}

static int import_into_existing(const char *path, const struct job *job)
{
	struct db db;
	/* With a weaker lock, each overflow of the cache would wait for readers anew. */
	bool begun = db_open(&db, path, SQLITE_OPEN_READWRITE) >= 0 &&
		     db_script(&db, "BEGIN EXCLUSIVE") >= 0;
	int r;

	output_catch_signals(interrupt);
	r = begun ? import_runs(&db, job) : -EIO;
	db_close(&db);
	if (begun && r < 0)
		roll_back(path);
	return r;
}

/* As SQLite does: left by a deleted database, they would be played into the new one. */
static int remove_journals(const char *path)
{
	static const char *const suffixes[] = { "-journal", "-wal" };
	char name[PATH_MAX + sizeof("-journal")];

	for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
		snprintf(name, sizeof(name), "%s%s", path, suffixes[i]);
		if (access(name, F_OK) == 0 && unlink(name) < 0)
			return fail(-errno, "cannot remove %s, which an earlier database left: %s",
				    name, strerror(errno));
	}
	return 0;
}

static int import_into_new(const char *path, const struct job *job, bool exists_empty)
{
	struct output output = { 0 };
	struct db db;
	int r = output_create(&output, path, 0600), moved;

	if (r < 0)
		return r;
	output.replaces = exists_empty;
	r = begin_unjournaled(&db, output.temporary);
	db.name = path;
	if (r >= 0)
		r = import_runs(&db, job);
	db_close(&db);
	if (r >= 0 && file_type_at(path) != FILE_DATABASE)
		r = remove_journals(path);
	moved = output_finish(&output, r >= 0);
	if (moved == -EEXIST && file_type_at(path) == FILE_DATABASE)
		return import_into_existing(path, job); /* another import was faster */
	return r < 0 || moved >= 0 ? r : fail(moved, "cannot write %s: %s", path, strerror(-moved));
}

int database_import(const char *path, const struct arguments *arguments)
{
	struct stat status;
	bool exists = lstat(path, &status) == 0, ours = file_type_at(path) == FILE_DATABASE;
	struct job job;
	int r;

	if (!strcmp(path, "-"))
		return fail(STATUS_UNUSABLE, "a database cannot go to stdout; name a file");
	if (exists && !ours && (!S_ISREG(status.st_mode) || status.st_size))
		return fail(STATUS_UNUSABLE, "%s %s; it is left as it is", path,
			    access(path, R_OK) < 0 ? "cannot be read"
						   : "is not a database that pcap-an import made");
	/* So that sorters fit in the holes that the page cache leaves. It would slow a query. */
	sqlite3_config(SQLITE_CONFIG_SMALL_MALLOC, 1);
	r = job_open(&job, &arguments->inputs, arguments);
	if (r >= 0)
		r = ours ? import_into_existing(path, &job) : import_into_new(path, &job, exists);
	return job_close(&job, r);
}
