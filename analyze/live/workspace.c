#include "analyze/live/workspace.h"

#include "analyze/db/migrate.h"
#include "analyze/db/schema.h"
#include "analyze/input/database.h"
#include "analyze/replay/replay.h"

#include <stdlib.h>

/* A table that the schema itself fills has the same rows for every run, and keeps them. */
static void list_deletions(struct workspace *workspace)
{
	bool is_listed = false;

	for (struct schema_object object = { 0 }; schema_next(&object);) {
		if (object.type == SCHEMA_FILLING && is_listed)
			workspace->deletions.count--;
		is_listed = object.type == SCHEMA_TABLE;
		if (is_listed)
			*APPEND(workspace->deletions) =
				arena_printf(&workspace->arena, "DELETE FROM %s", object.name);
	}
}

int workspace_open(struct workspace *workspace)
{
	int r;

	*workspace = (struct workspace){ 0 };
	list_deletions(workspace);
	/* The transaction is never committed, so no page is written while all fit in the cache. */
	r = database_begin_private(&workspace->db, "");
	if (r >= 0)
		r = db_script(&workspace->db, "PRAGMA secure_delete = OFF");
	return r < 0 ? r : migrate_in_place(&workspace->db);
}

void workspace_close(struct workspace *workspace)
{
	db_close(&workspace->db);
	free(workspace->deletions.items);
	arena_free(&workspace->arena);
}

int workspace_replay(struct workspace *workspace, const struct import_job *job,
		     const struct run_info *run, struct time_span span, bool is_brief)
{
	struct import import = { &workspace->db, WORKSPACE_RUN, .settings = job->settings,
				 .is_brief = is_brief };

	db_reset_statements(&workspace->db);
	for (size_t i = 0; i < workspace->deletions.count; i++)
		db_run(&workspace->db, workspace->deletions.items[i]);
	return replay_run(job->reader, run, &import, span);
}

struct time_span workspace_sample_at(struct workspace *workspace, unsigned source, int64_t t_ns)
{
	sqlite3_stmt *row =
		db_query(&workspace->db,
			 "SELECT t_ns, t_ns + dt_ns FROM stored_samples WHERE recording = ?"
			 " AND source = ? AND t_ns <= ? ORDER BY t_ns DESC LIMIT 1",
			 INT(WORKSPACE_RUN), INT(source), INT(t_ns));
	struct time_span sample = { t_ns, t_ns };

	while (db_next(&workspace->db, row))
		sample = (struct time_span){ column_int(row, 0), column_int(row, 1) };
	return sample;
}
