#include "analyze/input/database.h"

#include "analyze/base/message.h"
#include "analyze/db/migrate.h"
#include "analyze/input/file_type.h"
#include "analyze/replay/cut_run.h"

#include <errno.h>
#include <stdlib.h>

int database_begin_private(struct db *db, const char *path)
{
	int r = db_open(db, path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);

	return r < 0 ? r
		     : db_script(db, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
}

int database_empty(struct db *db)
{
	int r = database_begin_private(db, "");

	if (r >= 0)
		r = migrate_in_place(db);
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
			r = db_script(db, "PRAGMA user_version");
		db_close(db);
		if (r >= 0)
			r = db_open(db, path, SQLITE_OPEN_READONLY);
	}
	return r < 0 ? r : migrate_for_reading(db);
}

int database_of_span(struct db *db, const struct import_job *job, const struct run_info *run,
		     struct time_span span)
{
	int r = database_begin_private(db, "");

	if (r >= 0)
		r = migrate_in_place(db);
	if (r >= 0)
		r = import_span(job, run, span, db, 1);
	return r >= 0 && db_script(db, "COMMIT") < 0 ? -EIO : r;
}

static void list_missed(struct db *db, const struct outlines *runs)
{
	db_script(db, "CREATE TEMP TABLE missed_runs (recording, host)");
	for (struct outline *run = runs->missed.items;
	     run && run < runs->missed.items + runs->missed.count; run++)
		db_run(db, "INSERT INTO missed_runs VALUES (?, ?)", INT(run->window.recording),
		       TEXT(outline_host(run)));
}

/* Lists the windows of the runs that have rows. An open end becomes the first or last sample. */
static void list_windows(struct db *db, const struct outlines *runs, struct windows *windows)
{
	if (!windows)
		return;
	list_missed(db, runs);
	for (size_t i = 0; i < runs->count; i++) {
		struct window window = runs->items[i].window;
		struct time_span span = outline_span(&runs->items[i]);
		sqlite3_stmt *row = db_query(
			db, "SELECT first_ns, last_ns FROM stored_recordings WHERE recording = ?",
			INT(window.recording));

		while (db_next(db, row)) {
			window.from_ns =
				span.from_ns > TIME_START ? span.from_ns : column_int(row, 0);
			window.to_ns = MIN(span.to_ns, column_int(row, 1));
			*APPEND(*windows) = window;
		}
	}
}

static void show_only(struct db *db, const struct outlines *runs)
{
	struct run_span *spans = allocate(runs->count * sizeof(*spans));
	bool any_cut = false;

	for (size_t i = 0; i < runs->count; i++) {
		spans[i] = (struct run_span){ runs->items[i].window.recording,
					      outline_span(&runs->items[i]) };
		any_cut |= !span_is_all_time(spans[i].span);
	}
	/* One transaction gives all the copies the same state of the file. */
	db_script(db, "PRAGMA temp.journal_mode = OFF; BEGIN");
	if (any_cut)
		cut_runs_for_reading(db, spans, runs->count);
	else if (db_int(db, "SELECT count(*) FROM stored_recordings") > (int64_t)runs->count)
		spans_show_runs(db, spans, runs->count);
	db_script(db, "COMMIT");
	free(spans);
}

static int load_stored(struct db *db, const char *path, const struct arguments *arguments,
		       enum run_count count, struct windows *windows)
{
	bool chooses = arguments->run || arguments->host || arguments->from || arguments->to;
	struct outlines runs;
	int r = 0;

	if (arguments->pcie_map)
		return fail(STATUS_UNUSABLE, "--pcie-map applies to recordings; for a database, "
					     "import them again with it");
	if (open_read_only(db, path) < 0)
		return STATUS_UNUSABLE;
	if (!chooses && !windows)
		return STATUS_OK;
	runs = outlines_of_database(db);
	r = db->failed ? -EIO : windows_choose(&runs, arguments, count);
	if (r >= 0) {
		show_only(db, &runs);
		list_windows(db, &runs, windows);
	}
	outlines_free(&runs);
	return r < 0 || db->failed ? STATUS_UNUSABLE : STATUS_OK;
}

int database_select(struct db *db, const struct arguments *arguments, enum run_count count,
		    struct windows *windows)
{
	const struct word_list *inputs = &arguments->inputs;
	struct import_job job;
	int r;

	*db = (struct db){ 0 };
	if (inputs->count == 1 && file_type_at(inputs->items[0]) == FILE_DATABASE)
		return load_stored(db, inputs->items[0], arguments, count, windows);
	r = import_job_open(&job, inputs, arguments, count);
	if (r >= 0)
		r = database_begin_private(db, "");
	if (r >= 0)
		r = import_job_run(&job, db);
	if (r >= 0)
		list_windows(db, &job.runs, windows);
	return import_job_close(&job, r);
}

int database_load(struct db *db, const struct word_list *inputs, const struct arguments *arguments)
{
	struct arguments all_runs = *arguments;

	all_runs.inputs = *inputs;
	all_runs.run = all_runs.from = all_runs.to = NULL;
	return database_select(db, &all_runs, ANY_RUNS, NULL);
}
