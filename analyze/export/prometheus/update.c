/*
 * Usually an update replays one span: the last five minutes of the newest run. If more than a
 * quarter of an hour is new, what lies before that is taken in slices of about an hour, so that
 * memory and temporary files do not grow with the input.
 */
#include "analyze/export/prometheus/update.h"

#include "analyze/base/message.h"
#include "analyze/export/prometheus/runs.h"
#include "analyze/export/prometheus/slice.h"
#include "analyze/input/database.h"
#include "analyze/replay/cut_run.h"
#include "analyze/replay/replay.h"
#include "format/base/units.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define LAST_SLICE_LEAST_NS (5 * NS_PER_MINUTE)
#define LAST_SLICE_MOST_NS (15 * NS_PER_MINUTE)
#define SLICE_NS (60 * NS_PER_MINUTE)
#define SLICE_CHUNKS 60
/* Slow sources are read once a second, and a growing input may end between two sources' frames. */
#define PRESENT_NS (2 * NS_PER_S)

struct update {
	struct ledger *ledger;
	struct update_input *input;
	struct recorder_status *status;
	bool is_first;
	int64_t later_ns; /* how much is new in the runs after the present one */

	/* The present run, and the one after it or NULL. */
	const struct outline *run, *next;
	struct counted_run *counted;
	bool resumes;
	/*
	 * A slice clips the rows that are levels, but an update settles a row whole, by its start.
	 * So a run's first slice starts 1 ns early: then the rest of a settled row starts too early
	 * to count.
	 */
	int64_t lead_ns;

	/* The last run that was finished. Its times count from the boot. */
	struct {
		struct label boot;
		int64_t number, from_ns, to_ns;
	} before;
};

/*
 * Opens @span of the present run, and sets @recording. With @next, the start of that run is there
 * too: only it tells whether the machine went down.
 */
static int open_span(const struct update *update, struct time_span span, const struct outline *next,
		     struct db *db, int64_t *recording)
{
	struct run_span spans[2] = { { update->run->window.recording, span } };
	const struct update_input *input = update->input;
	int r;

	if (next)
		spans[1] = (struct run_span){ next->window.recording,
					      { TIME_START, next->first_ns + NS_PER_S } };
	*recording = input->is_database ? spans[0].recording : 1;
	if (input->is_database) {
		if (database_load(db, input->paths, &(struct arguments){ 0 }) != STATUS_OK)
			return -EIO;
		db_script(db, "PRAGMA temp.journal_mode = OFF; BEGIN");
		cut_runs_for_reading(db, spans, next ? 2 : 1);
		return db->failed ? -EIO : 1;
	}
	r = database_of_span(db, &input->job, update->run->run, span);
	if (r > 0 && next && import_span(&input->job, next->run, spans[1].span, db, 2) < 0)
		return -EIO;
	return r;
}

/* Two recorders that ran at once saw the same work, and it would be counted twice. */
static int refuse_overlap(struct update *update, const struct slice *slice)
{
	sqlite3_stmt *row =
		db_query(slice->db, "SELECT boot_id, start_ns FROM recordings WHERE recording = ?",
			 INT(slice->recording));
	const struct window *window = &update->run->window;
	int r = 0;

	while (db_next(slice->db, row)) {
		const char *boot = column_text(row, 0);
		int64_t start_ns = MAX(column_int(row, 1), 0);
		int64_t from_ns = start_ns + window->from_ns, to_ns = start_ns + window->to_ns;

		if (*boot && !strcmp(boot, update->before.boot.text) &&
		    from_ns != update->before.from_ns &&
		    MAX(from_ns, update->before.from_ns) < MIN(to_ns, update->before.to_ns))
			r = fail(-EINVAL,
				 "runs %" PRId64 " and %" PRId64 " were recorded at the same time, "
				 "so work would count twice; choose one with --run",
				 update->before.number, window->recording);
		span_copy(span_of(boot), update->before.boot.text,
			  sizeof(update->before.boot.text));
		update->before.number = window->recording;
		update->before.from_ns = from_ns;
		update->before.to_ns = to_ns;
	}
	return r;
}

/* Finds where the tail starts and what counts as the present, and the recorder's status. */
static void read_newest_end(const struct update *update, struct slice *slice)
{
	sqlite3_stmt *row = db_query(
		slice->db,
		"SELECT first_ns + duration_ns, ifnull(interval_ns, 0),"
		" (SELECT unix_ns - t_ns FROM clock WHERE recording = ?1 ORDER BY t_ns DESC),"
		" (SELECT min(t_ns) FROM problems WHERE recording = ?1 AND kind = 'stuck')"
		" FROM recordings WHERE recording = ?1",
		INT(slice->recording));
	struct recorder_status *status = update->status;
	const struct run_info *run = update->run->run;

	while (db_next(slice->db, row)) {
		int64_t last_ns = column_int(row, 0), interval_ns = column_int(row, 1);
		int64_t zero_unix_ns = column_int(row, 2), stuck_ns = column_int(row, 3);
		int64_t settled_ns = last_ns - interval_ns - MARGIN_NS;

		slice->recent_ns = settled_ns;
		/* A source whose read hangs may yet deliver the row that starts where it stopped.
		 */
		if (stuck_ns != UNKNOWN)
			settled_ns = MIN(settled_ns, MAX(stuck_ns, last_ns - LONGEST_STALL_NS));
		slice->settled_ns = MAX(settled_ns, slice->from_ns);
		slice->present_ns = last_ns - interval_ns - PRESENT_NS;
		status->last_sample_unix_ns =
			zero_unix_ns == UNKNOWN ? UNKNOWN : zero_unix_ns + last_ns;
		status->interval_ns = interval_ns;
	}
	status->is_recording = run && run->growing && !run->ended;
}

/* The run's first slice is open at its start, so that it has all that a whole replay has there. */
static int64_t open_at_start(const struct update *update, int64_t t_ns)
{
	return t_ns > update->run->window.from_ns ? t_ns : outline_span(update->run).from_ns;
}

static int count_early_slice(struct update *update, int64_t to_ns)
{
	struct counted_run *counted = update->counted;
	bool by_minute = counted->settled_ns > counted->last_ns;
	struct time_span span = { open_at_start(update, counted->settled_ns -
								(by_minute ? 0 : update->lead_ns)),
				  to_ns };
	struct db db = { 0 };
	struct slice slice = { &db,
			       .from_ns = by_minute ? TIME_START
						    : open_at_start(update, counted->settled_ns),
			       .settled_ns = TIME_END,
			       .resumes = update->resumes,
			       .by_minute = by_minute,
			       .is_judged = !update->is_first };
	int r = open_span(update, span, NULL, &db, &slice.recording);

	if (r > 0)
		r = slice_count(update->ledger, &slice);
	db_close(&db);
	counted->settled_ns = to_ns;
	update->lead_ns = 0;
	return r;
}

static int count_last_slice(struct update *update)
{
	struct counted_run *counted = update->counted;
	int64_t last_ns = update->run->window.to_ns;
	struct time_span span = { open_at_start(update, MIN(counted->settled_ns - update->lead_ns,
							    last_ns - LAST_SLICE_LEAST_NS)),
				  outline_span(update->run).to_ns };
	struct db db = { 0 };
	struct slice slice = {
		&db,
		.from_ns = open_at_start(update, counted->settled_ns),
		.settled_ns = TIME_END,
		.resumes = update->resumes,
		.is_judged = !update->is_first || update->later_ns < LAST_SLICE_MOST_NS,
		.is_newest = !update->next,
	};
	int r = open_span(update, span, slice.is_judged ? update->next : NULL, &db,
			  &slice.recording);

	if (r > 0 && slice.is_newest)
		read_newest_end(update, &slice);
	if (r > 0 &&
	    (refuse_overlap(update, &slice) < 0 || slice_count(update->ledger, &slice) < 0))
		r = -EINVAL;
	db_close(&db);
	if (!slice.is_newest)
		counted->settled_ns = MAX(counted->settled_ns, last_ns + 1);
	else if (r > 0)
		counted->settled_ns = MAX(counted->settled_ns, slice.settled_ns);
	counted->last_ns = MAX(counted->last_ns, last_ns);
	return r;
}

/* A run that is mostly gaps gets longer slices. A database has its minutes already. */
static int64_t slice_length_ns(const struct outline *run)
{
	int64_t length_ns = run->last_ns - run->first_ns;

	if (!run->run || run->run->chunks <= SLICE_CHUNKS)
		return MAX(length_ns, SLICE_NS);
	return MAX(length_ns / (int64_t)run->run->chunks * SLICE_CHUNKS, SLICE_NS);
}

static int count_run(struct update *update)
{
	struct counted_run *counted = update->counted;
	int64_t early_end_ns = update->run->window.to_ns - LAST_SLICE_MOST_NS;
	const volatile sig_atomic_t *gives_up = update->input->gives_up;
	int r = 0;

	while (r >= 0 && counted->settled_ns < early_end_ns) {
		/* The rows that have been shown get a short slice, which is read row by row. */
		int64_t to_ns = counted->settled_ns <= counted->last_ns
					? counted->last_ns + 1
					: counted->settled_ns + slice_length_ns(update->run);

		r = gives_up && *gives_up ? -EINTR
					  : count_early_slice(update, MIN(to_ns, early_end_ns));
	}
	return r < 0 ? r : count_last_slice(update);
}

/* How much of a run has not been seen yet. */
static int64_t new_ns(struct ledger *ledger, const struct outline *run)
{
	const struct counted_run *counted = ledger_run(ledger, &run->id);
	int64_t from_ns = MAX(run->window.from_ns, counted ? counted->last_ns : TIME_START);

	return MAX(run->window.to_ns - from_ns, 0);
}

/* Whether the input still has the rows of the last update's tails. A ring may have dropped them. */
static bool has_tails(struct ledger *ledger, const struct pending_runs *pending)
{
	const struct counted_run *newest = ledger_run(ledger, &ledger->newest);

	for (size_t i = 0; newest && i < pending->count; i++)
		if (!strcmp(pending->items[i].outline->id.text, newest->id.text))
			return pending->items[i].outline->window.from_ns <= newest->settled_ns;
	return false;
}

static void turn_to_run(struct update *update, const struct pending_runs *pending, size_t index)
{
	struct ledger *ledger = update->ledger;
	const struct outline *run = pending->items[index].outline;

	update->run = run;
	update->lead_ns = 1;
	update->next = index + 1 < pending->count ? pending->items[index + 1].outline : NULL;
	update->later_ns -= new_ns(ledger, run);
	update->resumes = !strcmp(run->id.text, ledger->newest.text);
	update->counted = ledger_run(ledger, &run->id);
	if (!update->counted) {
		update->counted = APPEND(ledger->runs);
		*update->counted = (struct counted_run){ run->id, TIME_START, TIME_START };
	}
	update->counted->settled_ns = MAX(update->counted->settled_ns, run->window.from_ns);
}

static int count_runs(struct update *update, const struct pending_runs *pending)
{
	struct ledger *ledger = update->ledger;
	int r = 0;

	for (size_t i = 0; i < pending->count; i++)
		update->later_ns =
			MIN(update->later_ns + new_ns(ledger, pending->items[i].outline), TIME_END);
	ledger->clock_ns = MIN(ledger->clock_ns + update->later_ns, TIME_END);
	for (size_t i = 0; r >= 0 && i < pending->count; i++) {
		turn_to_run(update, pending, i);
		r = count_run(update);
	}
	for (size_t i = 0; i < ledger->families.count; i++) {
		struct family *family = &ledger->families.items[i];

		if (update->resumes)
			family->next_shown_ns = MAX(family->next_shown_ns, family->shown_ns);
		else
			family->floor_ns = TIME_START;
	}
	return r;
}

int update_ledger(struct ledger *ledger, struct update_input *input, struct recorder_status *status)
{
	struct outlines *runs = &input->job.runs;
	struct pending_runs pending = runs_pending(ledger, runs);
	struct outline *newest = pending.items[pending.count - 1].outline;
	uint64_t host_hash = hash_bytes(span_of(outline_host(newest)), 0);
	struct update update = { ledger, input, status };
	int r = runs_need_one_host(&pending, input->paths);

	/* Another machine's counters are no start for this one's. */
	if (host_hash != ledger->host_hash && !runs_are_known(ledger, runs)) {
		ledger_free(ledger);
		ledger_init(ledger);
	}
	update.is_first = !*ledger->newest.text;
	status->last_sample_unix_ns = UNKNOWN;
	if (!has_tails(ledger, &pending))
		ledger_settle_tails(ledger);
	ledger_begin_update(ledger);
	if (r >= 0)
		r = count_runs(&update, &pending);
	ledger_end_update(ledger);
	ledger->newest = newest->id;
	ledger->host_hash = host_hash;
	runs_forget_absent(ledger, runs);
	free(pending.items);
	return r;
}
