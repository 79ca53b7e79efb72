#include "analyze/sources/gpu/model/minute_sums.h"

#include "analyze/spans/time_set.h"

const char gpu_sum_minutes[] = {
#include "analyze/sources/gpu/model/queries/sum_minutes.sql.inc"
};

void minute_sums_start(struct minute_sums *sums, struct import *import)
{
	*sums = (struct minute_sums){ import, .stale_ns = TIME_END };
	buffer_printf(
		&sums->insert,
		"INSERT INTO stored_gpu_minutes (recording, t_ns, dt_ns, client, engine_id, busy_ns,"
		" utilization, cycles, peak_share, peak)\n%s",
		gpu_sum_minutes);
}

static void sum_until(struct minute_sums *sums, int64_t ns)
{
	if (!sums->import->is_brief)
		db_run_later(sums->import->db, sums->insert.data, INT(sums->import->recording),
			     INT(sums->summed_ns), INT(ns));
	sums->summed_ns = ns;
}

void minute_sums_settle(struct minute_sums *sums, int64_t ns)
{
	if (sums->stale_ns == TIME_END && minute_of(ns) > sums->summed_ns)
		sum_until(sums, minute_of(ns));
}

void minute_sums_touch(struct minute_sums *sums, int64_t ns)
{
	if (ns < sums->summed_ns)
		sums->stale_ns = MIN(sums->stale_ns, minute_of(MAX(ns, 0)));
}

void minute_sums_finish(struct minute_sums *sums)
{
	struct value recording = INT(sums->import->recording);
	struct db *db = sums->import->db;

	/* The source nvidia stores the spans of its engines only at the end. */
	if (db_int(db,
		   "SELECT 1 FROM stored_gpu_engines WHERE recording = ? AND driver = 'nvidia' LIMIT 1",
		   recording) == 1)
		minute_sums_touch(sums, 0);
	if (sums->stale_ns < sums->summed_ns) {
		db_run(db, "DELETE FROM stored_gpu_minutes WHERE recording = ? AND t_ns >= ?",
		       recording, INT(sums->stale_ns));
		sums->summed_ns = sums->stale_ns;
	}
	sum_until(sums, TIME_END);
}

void minute_sums_free(struct minute_sums *sums)
{
	buffer_free(&sums->insert);
}
