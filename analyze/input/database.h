/* Reading any INPUT as a database. */
#pragma once

#include "analyze/replay/import.h"

/*
 * Opens one database read-only, or replays recordings into a temporary one, applying --pcie-map and
 * --host. Returns STATUS_OK, STATUS_DAMAGED (what was readable is there) or STATUS_UNUSABLE, having
 * said all there is to say on stderr. Call db_close() in every case. Only temp.* can be written.
 */
int database_load(struct db *db, const struct word_list *inputs, const struct arguments *arguments);

struct windows {
	ARRAY(struct window);
};

/*
 * Like database_load() for the command line's inputs, but the views then hold only what --run,
 * --host, --from and --to select. The caller frees windows->items, unless @windows is NULL. With
 * @windows, the table temp.missed_runs has the recording and host of each run outside the times.
 */
int database_select(struct db *db, const struct arguments *arguments, enum run_count count,
		    struct windows *windows);
/*
 * Opens a temporary database that holds @span of @run as run 1, with the rows that a whole replay
 * has there, and totals for that span. It costs what the span and its margins cost. @job may be
 * just { reader }. Returns as import_span() does. Call db_close() in every case.
 */
int database_of_span(struct db *db, const struct import_job *job, const struct run_info *run,
		     struct time_span span);
/* A temporary database with the schema and no rows. 0 or a negative errno, reported. */
int database_empty(struct db *db);
/*
 * Opens a new database and begins a transaction without a journal. That is safe for a temporary
 * database (@path is ""), and for a file that nobody else sees until it is whole.
 */
int database_begin_private(struct db *db, const char *path);
