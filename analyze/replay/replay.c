#include "analyze/replay/replay.h"

#include "analyze/base/message.h"
#include "analyze/input/input.h"
#include "analyze/replay/lateness.h"
#include "analyze/replay/problems.h"
#include "analyze/replay/readings.h"
#include "analyze/replay/run.h"

#include <errno.h>
#include <stdlib.h>

static const struct model *const models[] = {
	&gpu_model, &pcie_model, &mali_model, &pmu_model, &files_model,
};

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

/* One source's progress. */
struct track {
	const struct model *model;
	void *state;
	struct snapshot snapshot;
	bool seen;
	int64_t stretch_ns, frame_ns; /* where its unbroken stretch starts, and its last frame */
	int64_t sample_ns;	      /* its last sample; -1 before the first */
	int64_t slept_ns;	      /* before that sample's reads */
	const struct gap *gap;	      /* since that sample */
	int64_t samples, first_missed, missed;
	size_t phase_cursor;
	struct lateness lateness;
};

struct replay {
	const struct run_info *run;
	struct import *import;
	bool clock_only, any_frame, any_sample, any_gap, missing, told_unknown;
	int64_t alive_ns; /* the latest new frame: the run's own go on if every source is stuck */
	struct run_model run_model;
	struct track tracks[SOURCE_KNOWN];
	struct readings readings;
	struct rows *samples;
};

volatile sig_atomic_t replay_interrupted;

int replay_create_schema(struct db *db)
{
	int r = db_script(db, run_schema);

	for (size_t i = 0; i < COUNT_OF(models) && r >= 0; i++)
		if (models[i]->schema)
			r = db_script(db, models[i]->schema);
	return r;
}

static int start_model(struct replay *replay, struct track *track, unsigned source)
{
	for (size_t i = 0; i < COUNT_OF(models) && !replay->clock_only; i++) {
		if (models[i]->source != source)
			continue;
		track->state = calloc(1, models[i]->size);
		if (!track->state)
			return -ENOMEM;
		track->model = models[i];
		return models[i]->start ? models[i]->start(track->state, replay->import) : 0;
	}
	return 0;
}

static void store_stretch(struct replay *replay, const struct track *track)
{
	db_run(replay->import->db, "INSERT INTO stored_stretches VALUES (?, ?, ?, ?)",
	       INT(replay->import->recording), INT(track - replay->tracks), INT(track->stretch_ns),
	       INT(track->frame_ns));
}

static void note_break(struct replay *replay, struct track *track, const struct frame *frame)
{
	store_stretch(replay, track);
	track->stretch_ns = frame->t_ns;
	if (frame->flags & FRAME_DROPPED)
		track->gap = &dropped_gap;
	else
		track->gap = replay->run->damaged ? &damage_gap : &missing_gap;
	replay->missing |= track->gap == &missing_gap;
}

static bool is_late(const struct replay *replay, struct track *track, const struct frame *frame)
{
	const struct phases *phases = &replay->run_model.phases;
	struct splits splits = { INT64_MAX,
				 phases_next_mark_ns(phases, track->phase_cursor, frame->t_ns),
				 replay->run->last_ns };

	/* A recorder samples at each mark, unless it is held up. Typed text need not. */
	if (replay->import->interval_ns)
		splits.inner_mark_ns =
			phases_next_mark_ns(phases, track->phase_cursor, track->sample_ns + 1);
	return lateness_take(&track->lateness, frame, splits, track->sample_ns >= 0 && !track->gap);
}

/* Decides whether a sample closes a known interval, or a gap. */
static void close_interval(struct replay *replay, struct track *track, const struct frame *frame,
			   struct step *step)
{
	struct import *import = replay->import;
	int64_t t_ns = track->sample_ns, dt_ns = frame->t_ns - t_ns;

	if (!track->gap && frame->slept_after_ns != track->slept_ns)
		track->gap = &suspend_gap;
	if (is_late(replay, track, frame) && !track->gap)
		track->gap = &late_gap;
	if (t_ns >= 0 && track->gap) {
		import_problem(import, frame->source, track->gap->kind, t_ns, dt_ns, "%s",
			       track->gap->detail);
		replay->any_gap |= track->gap == &damage_gap;
	} else if (t_ns >= 0) {
		step->t_ns = t_ns;
		step->dt_ns = dt_ns;
		rows_add(replay->samples,
			 (int64_t[]){ import->recording, frame->source, t_ns, dt_ns });
	}
	track->gap = NULL;
	track->sample_ns = frame->t_ns;
	track->slept_ns = frame->slept_before_ns;
	track->samples++;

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

static int take_frame(struct replay *replay, const struct frame *frame)
{
	struct track *track = &replay->tracks[frame->source];
	struct step step = { &track->snapshot, .now_ns = frame->t_ns, .t_ns = frame->t_ns,
			     .between = frame->flags & FRAME_BETWEEN,
			     .carried = frame->flags & FRAME_CARRIED };
	int r = readings_apply(&replay->readings, &track->snapshot, frame);

	if (r < 0)
		return r;
	if (replay->readings.unknown_kind)
		note_unknown(replay, "kind", replay->readings.unknown_kind);
	step.readings = replay->readings.items;
	step.count = replay->readings.count;

	if (!track->seen) {
		track->stretch_ns = frame->t_ns;
		track->first_missed = frame->missed;
		track->sample_ns = -1;
	} else if (step.carried) {
		note_break(replay, track, frame);
	}
	track->frame_ns = frame->t_ns;
	if (!step.carried)
		replay->alive_ns = MAX(replay->alive_ns, frame->t_ns);
	track->missed = frame->missed - track->first_missed;
	if (frame->source != SOURCE_RUN && !step.between)
		close_interval(replay, track, frame, &step);
	step.phase = phases_at(&replay->run_model.phases, &track->phase_cursor,
			       step.between ? track->sample_ns : step.t_ns);
	if (!track->seen)
		r = start_model(replay, track, frame->source);
	track->seen = true;

	if (frame->source == SOURCE_RUN)
		return run_step(&replay->run_model, replay->import, &step);
	return r < 0 || !track->model ? r : track->model->step(track->state, replay->import, &step);
}

/* Damage at either end of a run is between no two samples. */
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
	else if (!replay->any_gap)
		import_problem(import, SOURCE_RUN, damage_gap.kind, import->first_ns, 0,
			       "An input is damaged, but no sample is missing; pcap-an verify says "
			       "where.");
}

/* A source that never came back from a read leaves no trace but its absence. */
static void report_silence(struct replay *replay, unsigned source)
{
	const struct track *track = &replay->tracks[source];
	struct import *import = replay->import;
	int64_t from_ns =
		track->seen ? track->frame_ns
			    : MAX(import->first_ns, run_source_opened_ns(import->run, source));
	int64_t end_ns = replay->alive_ns;
	struct span status;

	if (!track->seen && run_source_error(import->run, source, &status))
		return;
	if (!import->interval_ns || end_ns - from_ns <= 2 * import->interval_ns + NS_PER_S)
		return;
	import->last_ns = MAX(import->last_ns, end_ns);
	import_problem(import, source, "stuck", from_ns, end_ns - from_ns,
		       "A read did not return, so this source has no samples from here on. The "
		       "kernel log may show a hung driver.");
}

static int finish(struct replay *replay)
{
	const struct run_info *run = replay->run;
	struct run_totals totals = { run_name(&run->run),
				     .complete = run->ended && !run->damaged && !replay->missing };
	int r;

	rows_flush(replay->samples);
	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const struct track *track = &replay->tracks[source];

		totals.samples = MAX(totals.samples, track->samples);
		totals.missed = MAX(totals.missed, track->missed);
		if (track->seen)
			store_stretch(replay, track);
		if (source != SOURCE_RUN)
			report_silence(replay, source);
	}
	report_damage(replay);
	r = run_finish(&replay->run_model, replay->import, &totals);
	for (struct track *track = replay->tracks; track < replay->tracks + SOURCE_KNOWN; track++)
		if (r >= 0 && track->model && track->model->finish)
			r = track->model->finish(track->state, replay->import);
	return r;
}

static int take_frames(struct replay *replay, struct reader *reader)
{
	struct frame frame;
	int r;

	reader_start(reader, replay->run, 0, INT64_MAX);
	while ((r = input_next(reader, replay->run, &frame)) > 0) {
		replay->any_frame = true;
		if (frame.source < SOURCE_KNOWN)
			r = take_frame(replay, &frame);
		else
			note_unknown(replay, "source", frame.source);
		if (r < 0 || replay->import->db->failed)
			return r < 0 ? r : -EIO;
		if (replay_interrupted)
			return fail(-EINTR, "interrupted");
	}
	return r;
}

static void free_replay(struct replay *replay)
{
	for (struct track *track = replay->tracks; track < replay->tracks + SOURCE_KNOWN; track++) {
		if (track->model && track->model->free)
			track->model->free(track->state);
		free(track->state);
	}
	for (size_t i = 0; i < SOURCE_KNOWN; i++)
		snapshot_free(&replay->tracks[i].snapshot);
	run_free(&replay->run_model, replay->import);
	readings_free(&replay->readings);
	rows_free(replay->samples);
}

int replay_run(struct reader *reader, const struct run_info *run, struct import *import,
	       bool clock_only)
{
	struct replay replay = { run, import, clock_only };
	int r = phases_start(&replay.run_model.phases, import);

	import->start_ns = run->run.start_ns;
	import->first_ns = import->last_ns = run->first_ns;
	import->run = &replay.tracks[SOURCE_RUN].snapshot;
	replay.samples = rows_new(import->db, "stored_samples");
	if (r >= 0)
		r = replay.samples ? take_frames(&replay, reader) : -EIO;
	if (r >= 0 && replay.any_frame) {
		db_tune_for_queries(import->db);
		r = finish(&replay);
		db_tune_for_inserts(import->db);
	}
	problems_close(import);
	free_replay(&replay);
	import->run = NULL;
	if (r == -ENOMEM)
		message("out of memory");
	if (r == -E2BIG)
		message("the recording is past a limit: " CONTAINER_LIMITS);
	if (r >= 0 && import->db->failed)
		return -EIO;
	return r < 0 ? r : replay.any_frame;
}
