#include "analyze/replay/phase_totals.h"

#include <math.h>
#include <stdlib.h>

/* The time from one mark to the next. */
struct stint {
	int64_t mark_ns, from_ns, to_ns;
	size_t phase;
	int64_t work; /* UNKNOWN if none was given */
	bool partial; /* some of its work may be missing */
};

struct stints {
	ARRAY(struct stint);
};

/* A mark has several rows if a part of its time is not in the database. */
static void load_stints(struct phase_totals *totals, struct import *import, struct stints *stints)
{
	sqlite3_stmt *row = db_query(
		import->db,
		"SELECT mark_ns, min(t_ns), max(t_ns + dt_ns), phase, sum(dt_ns) FROM stored_marks"
		" WHERE recording = ? GROUP BY mark_ns, phase ORDER BY 2, 3, 1",
		INT(import->recording));

	phases_find(&totals->phases, import, span_of(""));
	while (db_next(import->db, row)) {
		struct stint *stint = APPEND(*stints);

		*stint = (struct stint){
			column_int(row, 0), column_int(row, 1), column_int(row, 2),
			phases_find(&totals->phases, import, span_of(column_text(row, 3))), UNKNOWN
		};
		/* Work counts for a whole phase, so it says nothing of a part. */
		stint->partial = column_int(row, 4) < stint->to_ns - stint->mark_ns ||
				 (stint->mark_ns >= 0 && stint->mark_ns < import->first_ns);
	}
}

static void add_work(struct import *import, struct stint *stint)
{
	sqlite3_stmt *row = db_query(
		import->db,
		"WITH sums AS NOT MATERIALIZED (SELECT work, first_ns, last_ns FROM stored_work_sums"
		"  WHERE recording = ?1 AND mark_ns = ?2 AND phase = ?3)"
		" SELECT * FROM (SELECT work FROM sums LIMIT 1) UNION ALL"
		" SELECT work FROM stored_work WHERE recording = ?1 AND mark_ns = ?2 AND phase = ?3"
		" AND NOT EXISTS (SELECT 1 FROM sums WHERE t_ns BETWEEN first_ns AND last_ns)",
		INT(import->recording), INT(stint->mark_ns),
		TEXT(import->phases[stint->phase].name));

	while (db_next(import->db, row))
		stint->partial |= column_int(row, 0) == UNKNOWN ||
				  __builtin_add_overflow(MAX(stint->work, 0), column_int(row, 0),
							 &stint->work);
}

static void add_part(struct phase_totals *totals, struct time_span span, size_t phase,
		     bool is_whole_minutes)
{
	if (!span_is_empty(span))
		*APPEND(totals->parts) = (struct run_part){ span, phase, is_whole_minutes };
}

/* Adds parts from the end of the last one up to @to_ns. */
static void extend_parts(struct phase_totals *totals, int64_t to_ns, size_t phase)
{
	size_t count = totals->parts.count;
	int64_t from_ns = count ? totals->parts.items[count - 1].span.to_ns : TIME_START;
	int64_t first_minute_ns = MIN(-minute_of(-from_ns), to_ns);
	int64_t last_minute_ns = MAX(minute_of(to_ns), first_minute_ns);

	if (to_ns <= from_ns)
		return;
	add_part(totals, (struct time_span){ from_ns, first_minute_ns }, phase, false);
	add_part(totals, (struct time_span){ first_minute_ns, last_minute_ns }, phase, true);
	add_part(totals, (struct time_span){ last_minute_ns, to_ns }, phase, false);
}

/* @lost counts the lost ends as its amount, and the marks with lost work as its weight. */
static void summarize(struct import *import, const struct tally *work, const struct tally *lost)
{
	for (size_t row = 0; row < import->phase_count; row++) {
		struct tally_sum done = tally_get(work, row);
		bool known = !tally_get(lost, row).weight;
		bool timed = !row || !tally_get(lost, row).amount;

		summary_put(import, row, "run", "duration_ns",
			    timed ? (double)summary_span_ns(import, row) : NAN, "ns", timed);
		if (done.weight)
			summary_put(import, row, "run", "work", known ? done.amount : NAN, "units",
				    known);
	}
}

void phase_totals_compute(struct phase_totals *totals, struct import *import, bool running)
{
	struct tally work = { 0 }, lost = { 0 };
	struct stints stints = { 0 };

	load_stints(totals, import, &stints);
	for (size_t i = 0; i < stints.count; i++) {
		struct stint *stint = &stints.items[i];
		const struct stint *next = i + 1 < stints.count ? stint + 1 : NULL;
		int64_t from_ns = MAX(stint->from_ns, import->first_ns);
		int64_t to_ns = next ? stint->to_ns : TIME_END;
		int64_t dt_ns = MAX(MIN(to_ns, import->last_ns) - from_ns, 0);
		/* A mark without a name only says that a gap began, in which the true one was lost.
		 */
		bool lost_end = next && (!next->phase || next->mark_ns > to_ns), partial;

		add_work(import, stint);
		/* Version 1 did not keep the time of a mark from before its first sample. So the
		 * rest of this stint may follow as another. */
		stint->partial |= next && next->from_ns > next->mark_ns;
		partial = (stint->partial || (next ? lost_end : running)) &&
			  (dt_ns || stint->work != UNKNOWN);
		import->phases[stint->phase].dt_ns += dt_ns;
		if (stint->work != UNKNOWN)
			tally_add(&work, stint->phase, (double)stint->work, 1, 0);
		tally_add(&lost, stint->phase, lost_end, partial, 0);
		if (stint->phase && to_ns > from_ns)
			db_run(import->db,
			       "INSERT INTO stored_phases (recording, t_ns, dt_ns, phase, work) "
			       "VALUES (?, ?, ?, ?, ?)",
			       INT(import->recording), INT(from_ns), INT(dt_ns),
			       TEXT(import->phases[stint->phase].name),
			       INT(partial ? UNKNOWN : stint->work));
		if (stint->from_ns > import->first_ns)
			extend_parts(totals, stint->from_ns, 0);
		if (to_ns > import->first_ns)
			extend_parts(totals, to_ns, stint->phase);
	}
	extend_parts(totals, TIME_END, 0);
	import->parts = totals->parts.items;
	import->part_count = totals->parts.count;
	summarize(import, &work, &lost);
	tally_free(&work);
	tally_free(&lost);
	free(stints.items);
}

void phase_totals_free(struct phase_totals *totals)
{
	phases_free(&totals->phases);
	free(totals->parts.items);
}
