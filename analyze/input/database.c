#include "analyze/input/database.h"

#include "analyze/base/message.h"
#include "analyze/db/migrate.h"
#include "analyze/input/file_type.h"
#include "analyze/replay/import.h"

#include <errno.h>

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

int database_load(struct db *db, const struct word_list *inputs, const struct arguments *arguments)
{
	struct import_job job;
	int r;

	*db = (struct db){ 0 };
	if (inputs->count == 1 && file_type_at(inputs->items[0]) == FILE_DATABASE) {
		if (arguments->pcie_map)
			return fail(STATUS_UNUSABLE,
				    "--pcie-map applies to recordings; for a database, "
				    "import them again with it");
		return open_read_only(db, inputs->items[0]) < 0 ? STATUS_UNUSABLE : STATUS_OK;
	}
	r = import_job_open(&job, inputs, arguments);
	if (r >= 0)
		r = database_begin_private(db, "");
	if (r >= 0)
		r = import_job_run(&job, db);
	return import_job_close(&job, r);
}
