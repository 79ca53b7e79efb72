#include "analyze/sources/gpu/totals_between.h"

static const char totals_between[] = {
#include "analyze/sources/gpu/totals_between.sql.inc"
};

/* Returns a statement that has the query between two texts. */
static sqlite3_stmt *query_around(struct db *db, const char *before, const char *after,
				  const struct window *window, int64_t duration_ns)
{
	struct buffer sql = { 0 };
	sqlite3_stmt *statement;

	buffer_printf(&sql, "%s (%s) %s", before, totals_between, after);
	statement = db_query(db, sql.data, INT(window->recording), INT(window->from_ns),
			     INT(window->to_ns), INT(duration_ns));
	buffer_free(&sql);
	return statement;
}

void gpu_totals_store(struct db *db, int64_t recording, int64_t duration_ns)
{
	struct window whole = { .recording = recording, .to_ns = INT64_MAX };

	db_finish(
		db,
		query_around(
			db,
			"UPDATE stored_gpu_totals AS t SET busy_ns = s.busy_ns, cycles = s.cycles,"
			" load_ns = s.load_ns, utilization = s.utilization, coverage = s.coverage FROM",
			"s WHERE t.recording = ?1 AND t.client = s.client AND t.engine_id = s.engine_id",
			&whole, duration_ns));
}

sqlite3_stmt *gpu_totals_select(struct db *db, const struct window *window)
{
	if (window->whole)
		return db_query(
			db,
			"SELECT client, engine, busy_ns, utilization, coverage,"
			" coalesce(load_ns, busy_ns * 1.0 / capacity), device FROM stored_gpu_totals t"
			" CROSS JOIN stored_gpu_engines USING (engine_id) WHERE t.recording = ?",
			INT(window->recording));
	/* A client that had no interval in the window did no work in it. */
	return query_around(
		db,
		"SELECT t.client, engine, iif(s.client IS NULL, t.busy_ns * 0, s.busy_ns),"
		" iif(s.client IS NULL, t.utilization * 0, s.utilization),"
		" coalesce(s.coverage, t.coverage), s.load_ns, device"
		" FROM stored_gpu_totals t CROSS JOIN stored_gpu_engines USING (engine_id) LEFT JOIN",
		"s ON s.client = t.client AND s.engine_id = t.engine_id WHERE t.recording = ?1",
		window, window->to_ns - window->from_ns);
}
