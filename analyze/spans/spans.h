/*
 * Operations on a span of a run, in all the tables that the modules describe (table.h). They leave
 * the run without totals, and do not touch its row of stored_recordings. Failures show in
 * db->failed.
 */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/spans/time_set.h"

/* Deletes all of a run, in the tables that are not described too. */
void spans_delete_run(struct db *db, int64_t recording);
/* Deletes what lies outside @span. */
void spans_trim(struct db *db, int64_t recording, struct time_span span);

/*
 * To replace a span, call spans_stage(), replay the span with a margin, and call spans_unstage().
 * Between the two, empty temporary tables hide the database's own. Afterwards they are named
 * new_TABLE, until spans_paste() moves their rows of @minutes, a span of whole minutes, into the
 * run. @is_latest says that the run has nothing later. spans_drop_staged() ends it all.
 */
void spans_stage(struct db *db);
void spans_unstage(struct db *db);
void spans_paste(struct db *db, int64_t recording, struct time_span minutes, bool is_latest);
void spans_drop_staged(struct db *db);

/* A span of one run of a database. */
struct run_span {
	int64_t recording;
	struct time_span span;
};

/*
 * Makes a read-only database look as if it had only these one or more runs, each trimmed to its
 * span. Temporary tables and views do that, and hide the database's own.
 */
void spans_show_only(struct db *db, const struct run_span *unsorted, size_t count);
/* A cheaper way, for when all the spans are whole runs. Totals stay. */
void spans_show_runs(struct db *db, const struct run_span *spans, size_t count);
