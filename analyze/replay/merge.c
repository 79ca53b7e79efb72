/*
 * A *hole* is a time of the run for which the database has no rows: before, between or after those
 * that it holds. If the input has anything for a hole, then the hole and a margin on each side are
 * *outdated*. They are replayed from the input and the stored edges together, and replaced in whole
 * minutes. So a gap in the run is always seen from both sides, as in one import of all the pieces.
 *
 * A stored minute is replaced only if its frames and their margins are all at hand. They are not if
 * version 1 made the database, which kept no edges. Such a minute stays as it is.
 */
#include "analyze/replay/merge.h"

#include "analyze/base/message.h"
#include "analyze/replay/cut_run.h"
#include "analyze/replay/edges.h"
#include "analyze/replay/replay.h"
#include "format/base/units.h"

#include <stdlib.h>

/* Up to this length a run is replayed whenever the input has all of it, even if nothing is new. */
#define SHORT_RUN_NS (10 * NS_PER_MINUTE)

struct merge {
	const struct import_job *job;
	const struct run_info *run;
	struct db *db;
	int64_t recording;
	struct time_span wanted, hull; /* the hull is from the first time held to the last */
	struct time_set held, given, outdated, locked;
};

/* A text that is equal for two imports if they make the same rows of the same frames, or NULL. */
static const char *replayed_by(const struct import_job *job)
{
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		if (job->settings[source])
			return NULL;
	return VERSION;
}

void merge_prepare(const struct import_job *job, const struct run_info *run, struct db *db,
		   int64_t recording)
{
	db_run(db, "UPDATE stored_recordings SET replayed_by = ? WHERE recording = ?",
	       TEXT(replayed_by(job)), INT(recording));
	edges_store(db, recording, job->reader, run);
}

/* A chunk that only reaches a hole may still have a late frame for it, or the run's end. */
static bool has_news_for(const struct merge *merge, struct time_span hole)
{
	struct time_span open = span_overlap(hole, merge->wanted);

	if (span_is_empty(open) || !edges_hole_is_open(merge->db, merge->recording, hole))
		return false;
	for (size_t i = 0; i < merge->run->chunks; i++) {
		struct chunk_info chunk = reader_chunk(merge->job->reader, merge->run, i);

		if (chunk.first_ns < open.to_ns && chunk.last_ns >= open.from_ns)
			return true;
		if (chunk.last_ns + 1 == hole.from_ns && open.from_ns == hole.from_ns &&
		    !edges_have(merge->db, merge->recording, chunk))
			return true;
	}
	return false;
}

static void find_outdated(struct merge *merge, bool all_given)
{
	for (size_t i = 0; i <= merge->held.count; i++) {
		struct time_span hole = time_set_hole(&merge->held, i);
		struct time_span span = span_overlap(hole, merge->wanted);

		if (!has_news_for(merge, hole))
			continue;
		if (span.from_ns == hole.from_ns)
			span.from_ns = edges_reach(merge->db, merge->recording, hole).from_ns;
		if (span.to_ns == hole.to_ns)
			span.to_ns = edges_reach(merge->db, merge->recording, hole).to_ns;
		time_set_add(&merge->outdated, span_in_minutes(span));
	}
	for (size_t i = 0; all_given && i < merge->given.count; i++)
		time_set_add(&merge->outdated, span_in_minutes(merge->given.items[i]));
}

/* Finds the held minutes that cannot be replayed with their margins, and spares them. */
static void lock_unreplayable(struct merge *merge)
{
	struct time_set at_hand = replay_coverage(merge->job->reader, merge->run), lacking = { 0 };
	sqlite3_stmt *row =
		db_query(merge->db, "SELECT from_ns, to_ns FROM stored_held WHERE recording = ?",
			 INT(merge->recording));

	while (db_next(merge->db, row))
		time_set_add(&lacking,
			     (struct time_span){ column_int(row, 0), column_int(row, 1) });
	time_set_remove_all(&lacking, &at_hand);
	for (size_t i = 0; i < lacking.count; i++) {
		struct time_span near = span_in_minutes(span_widened(
			lacking.items[i], edges_margin_ns(merge->db, merge->recording)));

		for (size_t j = 0; j < merge->held.count; j++)
			time_set_add(&merge->locked,
				     span_overlap(near, span_in_minutes(merge->held.items[j])));
	}
	time_set_remove_all(&merge->outdated, &merge->locked);
	free(at_hand.items);
	free(lacking.items);
}

static void tell_of_locked(struct merge *merge)
{
	time_set_remove_all(&merge->given, &merge->held);
	for (size_t i = 0; i < merge->given.count; i++) {
		for (size_t j = 0; j < merge->locked.count; j++) {
			struct time_span lost =
				span_overlap(merge->given.items[i], merge->locked.items[j]);

			if (lost.to_ns - lost.from_ns > NS_PER_S)
				message("%s lacks the frames to join run %.8s to the input, so %s to %s is "
					"left out; to add it, import the three minutes on each side too",
					merge->db->name, run_name(&merge->run->run).text,
					units_time(lost.from_ns).text, units_time(lost.to_ns).text);
		}
	}
}

/* What is known of the run's end comes from whichever part is later. */
static const char join_recordings[] =
	"UPDATE stored_recordings AS a SET first_ns = min(a.first_ns, b.first_ns),"
	" last_ns = max(a.last_ns, b.last_ns), interval_ns = coalesce(a.interval_ns, b.interval_ns),"
	" host = iif(?2, coalesce(b.host, a.host), a.host), ended = iif(?2, b.ended, a.ended),"
	" running = iif(?2, b.running, a.running), finished = iif(?2, b.finished, a.finished)"
	" FROM new_stored_recordings b WHERE a.recording = ?1";

/* Returns 0, or -EAGAIN if it has changed nothing because it met new damage, or another error. */
static int replace_span(struct merge *merge, struct time_span span)
{
	struct import import = { merge->db, merge->recording, .settings = merge->job->settings };
	struct reader *reader = merge->job->reader;
	size_t known_damage = reader_damage_count(reader);
	bool is_latest = span.to_ns >= merge->hull.to_ns;
	int r;

	if (is_latest && span.to_ns > merge->run->last_ns)
		span.to_ns = TIME_END;
	spans_stage(merge->db);
	r = replay_run(reader, merge->run, &import, span);
	cut_run_ends(merge->db, merge->recording, span);
	spans_unstage(merge->db);
	if (r >= 0 && reader_damage_count(reader) > known_damage)
		r = -EAGAIN;
	if (r > 0) {
		spans_paste(merge->db, merge->recording, span, is_latest);
		db_script_with(merge->db, join_recordings, INT(merge->recording), INT(is_latest));
	}
	spans_drop_staged(merge->db);
	return merge->db->failed ? -EIO : MIN(r, 0);
}

/* The span that the run is to have in the end. */
static struct time_span final_span(const struct merge *merge)
{
	struct time_span span = { MIN(merge->wanted.from_ns, merge->hull.from_ns),
				  MAX(merge->wanted.to_ns, merge->hull.to_ns) };

	return (struct time_span){ span.from_ns > merge->run->first_ns ? span.from_ns : TIME_START,
				   span.to_ns <= merge->run->last_ns ? span.to_ns : TIME_END };
}

/* Reading every frame first finds any damage, before the stored rows are given up. */
static int replace_run(struct merge *merge)
{
	struct reader *reader = merge->job->reader;
	size_t known_damage = reader_damage_count(reader);
	struct frame frame;

	reader_start(reader, merge->run, merge->hull.from_ns, merge->hull.to_ns);
	while (reader_next(reader, &frame) > 0)
		;
	if (reader_damage_count(reader) > known_damage)
		return -EAGAIN;
	spans_delete_run(merge->db, merge->recording);
	return MIN(
		import_rows(merge->job, merge->run, final_span(merge), merge->db, merge->recording),
		0);
}

static int replace_outdated(struct merge *merge)
{
	struct time_span span = final_span(merge);
	int r = 0;

	lock_unreplayable(merge);
	if (time_set_covers(&merge->outdated, merge->hull) && merge->outdated.count == 1 &&
	    merge->outdated.items[0].from_ns <= MAX(span.from_ns, merge->run->first_ns) &&
	    merge->outdated.items[0].to_ns >= MIN(span.to_ns, merge->run->last_ns))
		return replace_run(merge);
	for (size_t i = 0; r >= 0 && i < merge->outdated.count; i++)
		r = replace_span(merge, merge->outdated.items[i]);
	if (r >= 0) {
		/* The wanted span may end within a minute. Without that, this only drops the
		 * totals. */
		span.from_ns =
			merge->wanted.from_ns < merge->hull.from_ns ? span.from_ns : TIME_START;
		span.to_ns = merge->wanted.to_ns > merge->hull.to_ns ? span.to_ns : TIME_END;
		if (merge->outdated.count)
			cut_run_rows(merge->db, merge->recording, span);
	}
	return r;
}

static bool is_all_held_given(const struct merge *merge)
{
	for (size_t i = 0; i < merge->held.count; i++)
		if (!time_set_covers(&merge->given, merge->held.items[i]))
			return false;
	return true;
}

static void plan(struct merge *merge)
{
	bool same_way = db_int(merge->db,
			       "SELECT replayed_by = ? FROM stored_recordings WHERE recording = ?",
			       TEXT(replayed_by(merge->job)), INT(merge->recording)) == 1;

	merge->held = edges_held(merge->db, merge->recording);
	merge->hull = (struct time_span){ time_set_hole(&merge->held, 0).to_ns,
					  time_set_hole(&merge->held, merge->held.count).from_ns };
	merge->given = replay_coverage(merge->job->reader, merge->run);
	time_set_remove(&merge->given, (struct time_span){ TIME_START, merge->wanted.from_ns });
	time_set_remove(&merge->given, (struct time_span){ merge->wanted.to_ns, TIME_END });
	find_outdated(merge, !same_way || merge->job->replays_all ||
				     (merge->hull.to_ns - merge->hull.from_ns <= SHORT_RUN_NS &&
				      is_all_held_given(merge)));
}

static int merge_once(struct merge *merge)
{
	struct reader *reader = merge->job->reader;
	int edges = 0, r = 0;

	plan(merge);
	/* An input that has it all needs no edges, and may differ from them if it was edited. */
	if (merge->outdated.count && (!is_all_held_given(merge) || merge->run->damaged))
		r = edges = edges_load(merge->db, merge->recording, reader);
	if (r >= 0 && merge->outdated.count) {
		r = replace_outdated(merge);
		if (r >= 0) {
			tell_of_locked(merge);
			merge_prepare(merge->job, merge->run, merge->db, merge->recording);
		}
	}
	if (edges > 0)
		reader_remove_last(reader);
	free(merge->held.items);
	free(merge->given.items);
	free(merge->outdated.items);
	free(merge->locked.items);
	return r;
}

int merge_run(const struct import_job *job, const struct run_info *run, struct time_span wanted,
	      struct db *db, int64_t recording)
{
	/* Damage within a chunk shows only as it is read. It changes the plan, which starts again.
	 */
	for (int tries = 0; tries < 8; tries++) {
		int r = merge_once(&(struct merge){ job, run, db, recording, wanted });

		if (r != -EAGAIN)
			return r < 0 ? r : 1;
	}
	return fail(-EBADMSG, "run %.8s of the input disagrees with what %s has of it",
		    run_name(&run->run).text, db->name);
}
