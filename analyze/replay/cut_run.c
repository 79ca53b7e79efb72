#include "analyze/replay/cut_run.h"

#include "analyze/replay/totals.h"

#include <stdlib.h>

/*
 * An interval belongs to the span in which it starts, so a span's true ends are those of intervals.
 * This moves @t_ns on to the next sample, unless it is in a gap. Otherwise a window from 0.05 s to
 * 1 s would seem to know only 0.9 s of its 0.95 s.
 */
static int64_t next_sample_ns(struct db *db, int64_t recording, int64_t t_ns)
{
	int64_t next_ns = INT64_MAX;

	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		int64_t end_ns =
			db_int(db,
			       "SELECT t_ns + dt_ns FROM stored_samples WHERE recording = ?"
			       " AND source = ? AND t_ns < ? ORDER BY t_ns DESC LIMIT 1",
			       INT(recording), INT(source), INT(t_ns));

		if (end_ns >= t_ns)
			next_ns = MIN(next_ns, end_ns);
	}
	return next_ns == INT64_MAX ? t_ns : next_ns;
}

static struct time_span true_ends(struct db *db, int64_t recording, struct time_span span)
{
	return (struct time_span){ next_sample_ns(db, recording, span.from_ns),
				   next_sample_ns(db, recording, span.to_ns) };
}

/* A run whose end is cut off has all that it should have, but its last phase has not. */
static void set_ends(struct db *db, int64_t recording, struct time_span ends)
{
	db_run(db,
	       "UPDATE stored_recordings SET first_ns = min(max(first_ns, ?2), ?3),"
	       " last_ns = max(min(last_ns, ?3), ?2), ended = ended OR ?4, running = running OR ?4,"
	       " finished = finished AND NOT ?4 WHERE recording = ?1",
	       INT(recording), INT(ends.from_ns), INT(ends.to_ns), INT(ends.to_ns < TIME_END));
}

void cut_run_ends(struct db *db, int64_t recording, struct time_span span)
{
	set_ends(db, recording, true_ends(db, recording, span));
}

/* A replay reports the gaps that it sees. Between two replays' spans there may be others. */
static const char report_holes[] =
	"INSERT INTO stored_problems (recording, t_ns, dt_ns, source, kind, detail)"
	" SELECT ?1, start_ns, end_ns - start_ns, 'run', 'missing', 'This part of the run has not been imported.'"
	" FROM (SELECT to_ns - 1 AS start_ns, lead(from_ns) OVER (ORDER BY from_ns) AS end_ns"
	"  FROM stored_held WHERE recording = ?1)"
	" WHERE end_ns > start_ns + 1 AND NOT EXISTS (SELECT 1 FROM stored_problems WHERE recording = ?1"
	"  AND kind IN ('missing', 'damage', 'dropped') AND t_ns < end_ns AND t_ns + dt_ns > start_ns + 1)";

static void settle(struct db *db, int64_t recording)
{
	db_run(db, report_holes, INT(recording));
	db_run(db,
	       "UPDATE stored_recordings SET complete = ended IS 1 AND NOT EXISTS (SELECT 1 FROM stored_problems"
	       " WHERE recording = ?1 AND kind IN ('missing', 'damage')) WHERE recording = ?1",
	       INT(recording));
}

void cut_run_rows(struct db *db, int64_t recording, struct time_span span)
{
	cut_run_ends(db, recording, span);
	spans_trim(db, recording, span);
	settle(db, recording);
}

void cut_run_in_place(struct db *db, int64_t recording, struct time_span span)
{
	cut_run_rows(db, recording, span);
	totals_compute(db, recording);
}

void cut_runs_for_reading(struct db *db, const struct run_span *spans, size_t count)
{
	struct time_span *ends = allocate(count * sizeof(*ends));

	for (size_t i = 0; i < count; i++)
		ends[i] = true_ends(db, spans[i].recording, spans[i].span);
	spans_show_only(db, spans, count);
	for (size_t i = 0; i < count; i++) {
		set_ends(db, spans[i].recording, ends[i]);
		settle(db, spans[i].recording);
		totals_compute(db, spans[i].recording);
	}
	free(ends);
}
