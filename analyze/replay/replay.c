#include "analyze/replay/replay.h"

#include "analyze/base/message.h"
#include "analyze/input/input.h"
#include "analyze/module.h"
#include "analyze/replay/lateness.h"
#include "analyze/replay/prelude.h"
#include "analyze/replay/problems.h"
#include "analyze/replay/readings.h"
#include "analyze/replay/run.h"
#include "format/container/layout.h"

#include <errno.h>
#include <stdlib.h>

struct gap {
	const char *kind, *detail;
};

static const struct gap suspend_gap = { "suspend", "The machine was suspended." };
static const struct gap dropped_gap = {
	"dropped",
	"The recorder dropped these samples, as its output was stalled. Record to a faster "
	"disk or pipe, or with a longer --interval."
};
static const struct gap damage_gap = {
	"damage",
	"The recording is damaged here; pcap-an verify says where. Another copy of it, given "
	"together with this one, fills the gap."
};
static const struct gap missing_gap = {
	"missing",
	"This part of the run is not among the inputs. Give all its pieces in one command."
};
static const struct gap late_gap = {
	"late",
	"A sample was read well after a mark, a gap or an end of the recording, so what it found "
	"cannot be put on either side. A read blocked, or the recorder was held up."
};

/* The frames of one source on their way to its model. */
struct source_replay {
	const struct model *model;
	void *state;
	struct snapshot snapshot;
	struct readings readings;
	bool seen;
	int64_t stretch_ns, frame_ns; /* where its unbroken stretch starts, and its last frame */
	int64_t sample_ns;	      /* its last sample; -1 before the first */
	int64_t slept_ns;	      /* the time suspended so far, before that sample's reads */
	const struct gap *gap;	      /* what has interrupted it since that sample, or NULL */
	int64_t missed;
	size_t phase_cursor;
	struct lateness lateness;
	struct prelude prelude; /* what a brief replay has held back from the model so far */
};

struct replay {
	const struct run_info *run;
	struct import *import;
	struct time_span span;	/* with its margins */
	int64_t wanted_from_ns; /* without the margin */
	int64_t past_margin_ns; /* the time of the first frame after the margin, or 0 */
	bool any_frame, any_sample, any_gap, missing, told_unknown;
	int64_t alive_ns; /* the latest sign of life; the run source writes even if all others hang
			   */
	struct run_model run_model;
	struct source_replay feeds[SOURCE_KNOWN];
	struct rows *samples;
};

volatile sig_atomic_t replay_interrupted;

static int start_model(struct replay *replay, struct source_replay *feed, const struct model *model)
{
	if (!model)
		return 0;
	feed->state = allocate(model->size);
	feed->model = model;
	return model->start ? model->start(feed->state, replay->import) : 0;
}

static void store_stretch(struct replay *replay, const struct source_replay *feed)
{
	db_run(replay->import->db,
	       "INSERT INTO stored_stretches (recording, source, from_ns, to_ns) VALUES (?, ?, ?, ?)",
	       INT(replay->import->recording), INT(feed - replay->feeds), INT(feed->stretch_ns),
	       INT(feed->frame_ns));
}

static void note_break(struct replay *replay, struct source_replay *feed, const struct frame *frame)
{
	store_stretch(replay, feed);
	feed->stretch_ns = frame->t_ns;
	if (frame->flags & FRAME_DROPPED)
		feed->gap = &dropped_gap;
	else
		feed->gap = replay->run->damaged ? &damage_gap : &missing_gap;
	replay->missing |= feed->gap == &missing_gap;
}

static bool is_late(const struct replay *replay, struct source_replay *feed,
		    const struct frame *frame)
{
	const struct model *model = modules[frame->source]->model;
	const struct phases *phases = &replay->run_model.phases;
	struct splits splits = { INT64_MAX,
				 phases_next_mark_ns(phases, feed->phase_cursor, frame->t_ns),
				 replay->run->last_ns };

	if (!model || !model->holds_amounts)
		return false;
	/* A recorder samples at each mark unless it is held up. A typed text form need not. */
	if (replay->import->interval_ns)
		splits.inner_mark_ns =
			phases_next_mark_ns(phases, feed->phase_cursor, feed->sample_ns + 1);
	return lateness_spoils(&feed->lateness, model, frame, splits,
			       feed->sample_ns >= 0 && !feed->gap);
}

static void store_skip(struct import *import, unsigned source, int64_t t_ns, bool starts,
		       int64_t missed)
{
	db_run(import->db,
	       "INSERT INTO stored_skips (recording, source, t_ns, starts, missed) VALUES (?, ?, ?, ?, ?)",
	       INT(import->recording), INT(source), INT(t_ns), INT(starts), INT(missed));
}

/* The source's unbroken intervals end at its last sample, which was read as @lateness says. */
static void report_overrun(struct replay *replay, unsigned source, const struct lateness *lateness)
{
	int64_t ns = lateness_overrun_ns(lateness), end_ns = replay->feeds[source].sample_ns;
	int64_t from_ns = MAX(end_ns - ns, replay->import->first_ns);

	if (ns)
		import_problem(
			replay->import, source, "overrun", from_ns, end_ns - from_ns,
			"The last reads before a gap or the end came %.2f s late, so sums are "
			"too high by the work of that time. Rates are right. A read blocked, or "
			"the recorder was held up.",
			(double)ns / NS_PER_S);
}

/* Decides whether a sample closes a known interval, or a gap. */
static void close_interval(struct replay *replay, struct source_replay *feed,
			   const struct frame *frame, struct step *step)
{
	struct import *import = replay->import;
	int64_t t_ns = feed->sample_ns, dt_ns = frame->t_ns - t_ns;
	const struct lateness before = feed->lateness;

	if (!feed->gap && frame->slept_after_ns != feed->slept_ns)
		feed->gap = &suspend_gap;
	if (is_late(replay, feed, frame) && !feed->gap)
		feed->gap = &late_gap;
	if (t_ns >= 0 && feed->gap) {
		report_overrun(replay, frame->source, &before);
		import_problem(import, frame->source, feed->gap->kind, t_ns, dt_ns, "%s",
			       feed->gap->detail);
		replay->any_gap |= feed->gap == &damage_gap;
	} else if (t_ns >= 0) {
		step->t_ns = t_ns;
		step->dt_ns = dt_ns;
		rows_add(replay->samples,
			 (int64_t[]){ import->recording, frame->source, t_ns, dt_ns });
	}
	if (!step->dt_ns)
		store_skip(import, frame->source, frame->t_ns, true, 0);
	feed->gap = NULL;
	feed->sample_ns = frame->t_ns;
	feed->slept_ns = frame->slept_before_ns;

	if (t_ns < 0 && step->carried && modules[frame->source]->model &&
	    modules[frame->source]->model->is_slow)
		return;
	import->first_ns = replay->any_sample ? MIN(import->first_ns, frame->t_ns) : frame->t_ns;
	import->last_ns = replay->any_sample ? MAX(import->last_ns, frame->t_ns) : frame->t_ns;
	replay->any_sample = true;
}

static void note_unknown(struct replay *replay, const char *what, unsigned number)
{
	import_problem(replay->import, SOURCE_RUN, "unknown_record", replay->run->first_ns,
		       replay->run->last_ns - replay->run->first_ns,
		       "Records of %s %u were skipped: a newer pcap-an may know them.", what,
		       number);
	if (!replay->told_unknown)
		message("skipping records of %s %u, which this version does not know", what,
			number);
	replay->told_unknown = true;
}

static int replay_frame(struct replay *replay, const struct frame *frame)
{
	struct source_replay *feed = &replay->feeds[frame->source];
	struct step step = { &feed->snapshot, .now_ns = frame->t_ns, .t_ns = frame->t_ns,
			     .between = frame->flags & FRAME_BETWEEN,
			     .carried = frame->flags & FRAME_CARRIED };
	int r = readings_apply(&feed->readings, &feed->snapshot, frame);

	if (r < 0)
		return r;
	if (feed->readings.unknown_kind)
		note_unknown(replay, "kind", feed->readings.unknown_kind);
	step.readings = feed->readings.items;
	step.count = feed->readings.count;

	if (!feed->seen) {
		feed->stretch_ns = frame->t_ns;
		feed->missed = frame->missed;
		feed->sample_ns = -1;
	} else if (step.carried) {
		note_break(replay, feed, frame);
	}
	if (frame->missed != feed->missed)
		store_skip(replay->import, frame->source, feed->frame_ns, false,
			   frame->missed - feed->missed);
	feed->frame_ns = frame->t_ns;
	if (!step.carried)
		replay->alive_ns = MAX(replay->alive_ns, frame->t_ns);
	feed->missed = frame->missed;
	if (frame->source != SOURCE_RUN && !step.between)
		close_interval(replay, feed, frame, &step);
	step.phase = phases_at(&replay->run_model.phases, &feed->phase_cursor,
			       step.between ? feed->sample_ns : step.t_ns);
	if (!feed->seen)
		r = start_model(replay, feed, modules[frame->source]->model);
	feed->seen = true;

	if (frame->source == SOURCE_RUN)
		run_step(&replay->run_model, replay->import, &step);
	return r < 0 || !feed->model ? r : feed->model->step(feed->state, replay->import, &step);
}

static int replay_prelude(struct replay *replay, struct source_replay *feed)
{
	struct frame carried;

	if (feed->seen || !feed->prelude.seen)
		return 0;
	carried = prelude_frame(&feed->prelude);
	return replay_frame(replay, &carried);
}

/* Chunks are read whole, but in a brief replay a model gets only the frames that it needs. */
static int offer_frame(struct replay *replay, const struct frame *frame)
{
	struct source_replay *feed = &replay->feeds[frame->source];
	const struct model *model = modules[frame->source]->model;

	if (replay->import->is_brief && model && !feed->seen &&
	    frame->t_ns < replay->wanted_from_ns - (model->lookback_ns ?: MARGIN_NS)) {
		prelude_add(&feed->prelude, frame);
		return 0;
	}
	return replay_prelude(replay, feed) ?: replay_frame(replay, frame);
}

/* close_interval() reports damage between two samples. This reports any at either end of the run.
 */
static void report_damage(struct replay *replay)
{
	const struct run_info *run = replay->run;
	struct import *import = replay->import;
	int64_t from_ns = import->last_ns, to_ns = MAX(run->last_ns, from_ns);

	if (!run->damaged)
		return;
	if (run->first_ns < import->first_ns || run->lost_start) {
		int64_t start_ns = run->lost_start ? 0 : run->first_ns;

		import_problem(import, SOURCE_RUN, damage_gap.kind, start_ns,
			       import->first_ns - start_ns, "%s", damage_gap.detail);
		replay->any_gap = true;
	}
	if (to_ns > from_ns || !run->ended)
		import_problem(import, SOURCE_RUN, damage_gap.kind, from_ns, to_ns - from_ns, "%s",
			       damage_gap.detail);
	else if (!replay->any_gap && span_is_all_time(replay->span))
		import_problem(import, SOURCE_RUN, damage_gap.kind, import->first_ns, 0,
			       "An input is damaged, but no sample is missing; pcap-an verify says "
			       "where.");
}

/* If a read hangs for good, its source simply has no more frames, while the run goes on. */
static void report_silence(struct replay *replay, unsigned source)
{
	const struct source_replay *feed = &replay->feeds[source];
	struct import *import = replay->import;
	int64_t from_ns =
		feed->seen ? feed->frame_ns
			   : MAX(import->first_ns, run_source_opened_ns(import->run, source));
	int64_t end_ns = replay->alive_ns;
	struct span status;

	if (!feed->seen && run_source_error(import->run, source, &status))
		return;
	if (!import->interval_ns || end_ns - from_ns <= 2 * import->interval_ns + NS_PER_S)
		return;
	import->last_ns = MAX(import->last_ns, end_ns);
	import_problem(import, source, "stuck", from_ns, end_ns - from_ns,
		       "A read did not return, so this source has no samples from here on. The "
		       "kernel log may show a hung driver.");
}

static int compare_spans(const void *left, const void *right)
{
	const struct time_span *a = left, *b = right;

	return (a->from_ns > b->from_ns) - (a->from_ns < b->from_ns);
}

struct time_set replay_coverage(const struct reader *reader, const struct run_info *run)
{
	struct time_span *spans = allocate((run->chunks + 1) * sizeof(*spans));
	struct time_set set = { 0 };

	for (size_t i = 0; i < run->chunks; i++) {
		struct chunk_info chunk = reader_chunk(reader, run, i);

		if (chunk.size > CHUNK_HEADER_SIZE)
			spans[i] = (struct time_span){ chunk.first_ns, chunk.last_ns + 1 };
	}
	qsort(spans, run->chunks, sizeof(*spans), compare_spans);
	for (size_t i = 0; i < run->chunks; i++)
		time_set_add(&set, spans[i]);
	free(spans);
	return set;
}

static void store_coverage(struct replay *replay, const struct reader *reader)
{
	struct time_set covered = replay_coverage(reader, replay->run);

	for (size_t i = 0; i < covered.count; i++)
		db_run(replay->import->db,
		       "INSERT INTO stored_held (recording, from_ns, to_ns) VALUES (?, ?, ?)",
		       INT(replay->import->recording), INT(covered.items[i].from_ns),
		       INT(covered.items[i].to_ns));
	free(covered.items);
}

/* A margin that ends in a gap reaches across it, so that the gap is seen from both sides. */
static struct time_span with_margins(const struct reader *reader, const struct run_info *run,
				     struct time_span span)
{
	struct time_set covered = replay_coverage(reader, run);

	span = span_widened(span, MARGIN_NS);
	for (size_t i = 1; i < covered.count; i++) {
		struct time_span gap = time_set_hole(&covered, i);

		if (span.from_ns >= gap.from_ns && span.from_ns <= gap.to_ns)
			span.from_ns = gap.from_ns - MARGIN_NS;
		if (span.to_ns >= gap.from_ns && span.to_ns <= gap.to_ns) {
			span.to_ns = gap.to_ns + MARGIN_NS;
			break;
		}
	}
	free(covered.items);
	return span;
}

static int finish_models(struct replay *replay, bool first)
{
	int r = 0;

	for (struct source_replay *feed = replay->feeds; feed < replay->feeds + SOURCE_KNOWN;
	     feed++)
		if (r >= 0 && feed->model && feed->model->finish &&
		    feed->model->finishes_first == first)
			r = feed->model->finish(feed->state, replay->import);
	return r;
}

static int finish(struct replay *replay)
{
	const struct run_info *run = replay->run;
	struct run_totals totals = { run_name(&run->run), run->ended,
				     .complete = run->ended && !run->damaged && !replay->missing };

	rows_flush(replay->samples);
	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const struct source_replay *feed = &replay->feeds[source];

		if (feed->seen)
			store_stretch(replay, feed);
		if (source != SOURCE_RUN)
			report_silence(replay, source);
		report_overrun(replay, source, &feed->lateness);
	}
	report_damage(replay);
	run_finish(&replay->run_model, replay->import, &totals);
	return finish_models(replay, true) ?: finish_models(replay, false);
}

/*
 * Whether the margin after the span has been read, and every interval that starts in the span. The
 * wait for a stalled source counts from the first frame past the margin, since all of them may
 * have paused, as in a suspend.
 */
static bool has_read_enough(struct replay *replay, const struct frame *next)
{
	if (next->t_ns <= replay->span.to_ns + replay->import->interval_ns)
		return false;
	if (!replay->past_margin_ns)
		replay->past_margin_ns = next->t_ns;
	for (unsigned source = SOURCE_RUN + 1; source < SOURCE_KNOWN; source++)
		if (replay->feeds[source].seen &&
		    replay->feeds[source].frame_ns < replay->span.to_ns - MARGIN_NS)
			return next->t_ns - replay->past_margin_ns > LONGEST_STALL_NS;
	return true;
}

static int replay_frames(struct replay *replay, struct reader *reader)
{
	struct frame frame;
	int r;

	reader_start(reader, replay->run, replay->span.from_ns, INT64_MAX);
	while ((r = input_next(reader, replay->run, &frame)) > 0) {
		if (replay->any_frame && has_read_enough(replay, &frame))
			return 0;
		replay->any_frame = true;
		if (frame.source < SOURCE_KNOWN)
			r = offer_frame(replay, &frame);
		else
			note_unknown(replay, "source", frame.source);
		db_hand_over(replay->import->db);
		if (r < 0 || replay->import->db->failed)
			return r < 0 ? r : -EIO;
		if (replay_interrupted)
			return fail(-EINTR, "interrupted");
	}
	return r;
}

static void free_replay(struct replay *replay)
{
	for (struct source_replay *feed = replay->feeds; feed < replay->feeds + SOURCE_KNOWN;
	     feed++) {
		if (feed->model && feed->model->free)
			feed->model->free(feed->state);
		free(feed->state);
	}
	for (size_t i = 0; i < SOURCE_KNOWN; i++) {
		snapshot_free(&replay->feeds[i].snapshot);
		readings_free(&replay->feeds[i].readings);
		prelude_free(&replay->feeds[i].prelude);
	}
	run_free(&replay->run_model);
	rows_free(replay->samples);
}

int replay_run(struct reader *reader, const struct run_info *run, struct import *import,
	       struct time_span span)
{
	struct replay replay = { run, import, with_margins(reader, run, span), span.from_ns };
	int r;

	phases_start(&replay.run_model.phases, import);
	import->start_ns = run->run.start_ns;
	import->first_ns = import->last_ns = run->first_ns;
	import->run = &replay.feeds[SOURCE_RUN].snapshot;
	replay.samples = rows_new(import->db, "stored_samples");
	r = replay_frames(&replay, reader);
	for (size_t i = 0; r >= 0 && i < SOURCE_KNOWN; i++)
		r = replay_prelude(&replay, &replay.feeds[i]);
	if (r >= 0 && replay.any_frame) {
		db_tune_for_queries(import->db);
		store_coverage(&replay, reader);
		r = finish(&replay);
		db_tune_for_inserts(import->db);
	}
	problems_close(import);
	free_replay(&replay);
	import->run = NULL;
	need_memory(r != -ENOMEM);
	if (r == -E2BIG)
		message("the recording is past a limit: " CONTAINER_LIMITS);
	if (r >= 0 && import->db->failed)
		return -EIO;
	return r < 0 ? r : replay.any_frame;
}
