/* pcap-an import: creates a database or adds to one, all or nothing. */
#include "analyze/replay/import.h"
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/database.h"
#include "analyze/input/file_type.h"
#include "analyze/replay/replay.h"
#include "analyze/report/stored_findings.h"
#include "format/base/units.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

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

/* The database that is being imported into, for an exit that comes before the import's end. */
static struct db *unfinished;

static void roll_back_unfinished(void)
{
	if (unfinished)
		db_abandon(unfinished);
}

static int import_into_existing(const char *path, struct import_job *job)
{
	struct db db;
	/* With a weaker lock, each overflow of the cache would wait for readers anew. */
	bool begun = db_open(&db, path, SQLITE_OPEN_READWRITE) >= 0 &&
		     db_script(&db, "PRAGMA temp.journal_mode = OFF; BEGIN EXCLUSIVE") >= 0;
	int r;

	output_catch_signals(interrupt);
	atexit(roll_back_unfinished);
	unfinished = &db;
	r = begun ? import_job_run(job, &db) : -EIO;
	unfinished = NULL;
	db_close(&db);
	if (begun && r < 0)
		roll_back(path);
	return r;
}

/* SQLite would play the journal of a deleted database into a new one of the same name. */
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

static int import_into_new(const char *path, struct import_job *job, bool exists_empty)
{
	struct output output = { 0 };
	struct db db;
	int r = output_create(&output, path, 0600), moved;

	if (r < 0)
		return r;
	output.replaces = exists_empty;
	r = database_begin_private(&db, output.temporary);
	db.name = path;
	if (r >= 0)
		r = import_job_run(job, &db);
	db_close(&db);
	if (r >= 0 && file_type_at(path) != FILE_DATABASE)
		r = remove_journals(path);
	moved = output_finish(&output, r >= 0);
	if (moved == -EEXIST && file_type_at(path) == FILE_DATABASE)
		return import_into_existing(path, job); /* another import was faster */
	return r < 0 || moved >= 0 ? r : fail(moved, "cannot write %s: %s", path, strerror(-moved));
}

int command_import(const struct arguments *arguments)
{
	const char *path = arguments->output;
	struct stat status;
	bool exists = lstat(path, &status) == 0, ours = file_type_at(path) == FILE_DATABASE;
	struct import_job job;
	int64_t keep_ns = 0;
	int r;

	if (arguments->keep &&
	    (units_parse_time(span_of(arguments->keep), &keep_ns) < 0 || !keep_ns))
		return fail(STATUS_UNUSABLE,
			    "--keep: '%s' is not a length of time such as 90m or 168h",
			    arguments->keep);
	if (!strcmp(path, "-"))
		return fail(STATUS_UNUSABLE, "a database cannot go to stdout; name a file");
	if (exists && !ours && (!S_ISREG(status.st_mode) || status.st_size))
		return fail(STATUS_UNUSABLE, "%s %s; it is left as it is", path,
			    access(path, R_OK) < 0 ? "cannot be read"
						   : "is not a database that pcap-an import made");
	/*
	 * With small allocations, SQLite's sorts reuse the memory that its page cache has freed.
	 * Only an import asks for that, since it slows queries.
	 */
	sqlite3_config(SQLITE_CONFIG_SMALL_MALLOC, 1);
	r = import_job_open(&job, &arguments->inputs, arguments, ANY_RUNS);
	job.is_lasting = true;
	job.replays_all = arguments->force;
	job.keep_ns = keep_ns;
	job.before_commit = stored_findings_update;
	if (r >= 0)
		r = ours ? import_into_existing(path, &job) : import_into_new(path, &job, exists);
	return import_job_close(&job, r);
}
