/* The subcommands cut and pack. pack is a cut that keeps everything, and scrubs nothing. */
#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/input.h"
#include "analyze/input/window.h"
#include "analyze/privacy/redact.h"
#include "analyze/privacy/scrub.h"
#include "analyze/replay/prelude.h"
#include "format/container/writer.h"

#include <errno.h>
#include <stdlib.h>

struct cut {
	struct window window;
	struct writer *writer;
	struct redactor *redactor;
	struct scrubber *scrubber; /* NULL for pack */
	struct prelude preludes[SOURCE_LIMIT];
	bool started, passed_end;
	bool has_start, has_end; /* the input has no gap at the window's start, or at its end */
	/* For each source's latest frame: whether it is before --to, and its slept_before_ns. */
	bool before_end[SOURCE_LIMIT];
	int64_t slept_ns[SOURCE_LIMIT];
	size_t frames;
};

static int write_frame(struct cut *cut, struct frame *frame)
{
	if (cut->scrubber)
		scrubber_apply(cut->scrubber, frame);
	if (cut->redactor && !redactor_apply(cut->redactor, frame))
		return 0;
	cut->frames += frame->source != SOURCE_RUN && !(frame->flags & FRAME_CARRIED);
	return writer_add(cut->writer, frame);
}

static int write_preludes(struct cut *cut)
{
	int r = 0;

	cut->started = true;
	for (size_t i = 0; i < SOURCE_LIMIT && r >= 0; i++) {
		if (cut->preludes[i].seen) {
			struct frame carried = prelude_frame(&cut->preludes[i]);

			r = write_frame(cut, &carried);
		}
	}
	return r;
}

/*
 * Works out cut->has_end. The window ends in a gap if the frames after its end start with a carried
 * one, which means that some are missing, or if a suspend spans its end.
 */
static void watch_end(struct cut *cut, const struct frame *frame)
{
	int64_t to_ns = cut->window.to_ns;

	if (frame->t_ns >= to_ns && !cut->passed_end)
		cut->has_end |= !(frame->flags & FRAME_CARRIED) || frame->t_ns == to_ns;
	if (frame->t_ns > to_ns && cut->before_end[frame->source] &&
	    frame->slept_after_ns != cut->slept_ns[frame->source])
		cut->has_end = false;
	cut->passed_end |= frame->t_ns > to_ns;
	cut->before_end[frame->source] = frame->t_ns < to_ns;
	cut->slept_ns[frame->source] = frame->slept_before_ns;
}

static int cut_frame(struct cut *cut, struct frame *frame, bool from_start)
{
	bool early = !cut->started && !from_start;
	int r = 0;

	watch_end(cut, frame);
	if (early && frame->t_ns <= cut->window.from_ns) {
		prelude_add(&cut->preludes[frame->source], frame);
		return 0;
	}
	if (early && frame->flags & FRAME_CARRIED)
		cut->has_start = false;
	if (frame->t_ns > cut->window.to_ns)
		return 0;
	if (!cut->started)
		r = write_preludes(cut);
	return r < 0 ? r : write_frame(cut, frame);
}

/*
 * Gives a redacted cut a run id of its own. Aliases such as "process1" mean something else in each
 * cut, so a reader must not merge it with the original run or with another cut.
 */
static struct run redacted(struct run run, const struct window *window)
{
	uint64_t first = hash_bytes(MAP_KEY(run.id), window->from_ns);

	first = hash_bytes(MAP_KEY(run.id), first ^ window->to_ns);
	store_le64(run.id + 8, hash_bytes(MAP_KEY(run.id), first));
	store_le64(run.id, first);
	return run;
}

static int copy_frames(struct cut *cut, struct reader *reader, const struct run_info *run)
{
	bool from_start = cut->window.from_ns <= run->first_ns;
	struct frame frame;
	int r = 0, more;

	cut->has_start = !from_start || !run->lost_start;
	reader_start(reader, run, cut->window.from_ns, cut->window.to_ns);
	while (r >= 0 && (more = input_next(reader, run, &frame)))
		r = more < 0 ? -ECANCELED : cut_frame(cut, &frame, from_start);
	if (r >= 0 && !cut->started)
		r = write_preludes(cut);
	return r;
}

/*
 * Whether the cut may be marked as having ended cleanly. A reader notices a gap in the middle of a
 * cut, but not one at either end. So such a cut is left unfinished, and no gate passes on it.
 */
static bool is_whole(const struct cut *cut, const struct run_info *run)
{
	if (cut->window.to_ns < run->last_ns)
		return cut->has_start && cut->has_end;
	return cut->has_start && run->ended && !run->damaged;
}

static void warn_of_gaps(const struct cut *cut, const struct run_info *run)
{
	if (!cut->has_start)
		message("the cut starts in a gap of the input, so it counts as unfinished");
	else if (!cut->has_end && cut->window.to_ns < run->last_ns)
		message("the cut ends in a gap of the input, so it counts as unfinished");
}

static int cut_run(struct reader *reader, const struct run_info *run, const struct window *window,
		   struct scrubber *scrubber, bool redact, const struct output *output)
{
	struct run identity = redact ? redacted(run->run, window) : run->run;
	struct cut cut = { *window, writer_new(&identity, writer_to_file, output->file),
			   redact ? redactor_new() : NULL, scrubber };
	int r;

	need_memory(cut.writer);
	r = copy_frames(&cut, reader, run);
	if (r >= 0)
		r = writer_finish(cut.writer, is_whole(&cut, run));
	need_memory(r != -ENOMEM);
	if (r == -E2BIG)
		message("the recording is past a limit: " CONTAINER_LIMITS);
	else if (r < 0 && r != -ECANCELED && !ferror(stdout)) /* main() reports that */
		message("cannot write %s: %s", output->path, strerror(-r));
	else if (r >= 0 && !window->whole && !cut.frames)
		r = fail(-ENODATA, "no interval ends between --from and --to");
	else if (r >= 0 && !window->whole)
		warn_of_gaps(&cut, run);

	for (size_t i = 0; i < SOURCE_LIMIT; i++)
		prelude_free(&cut.preludes[i]);
	redactor_free(cut.redactor);
	writer_free(cut.writer);
	return r;
}

/* Closes the reader and the output, and returns the exit status for the result @r. */
static int conclude(struct reader *reader, struct output *output, int r)
{
	int status;

	if (output->file && output_close(output, r >= 0) < 0)
		r = -EIO;
	status = r < 0 ? STATUS_UNUSABLE : input_verdict(reader);
	reader_free(reader);
	return status;
}

int command_cut(const struct arguments *arguments)
{
	struct reader *reader = input_open(&arguments->inputs);
	struct output output = { 0 };
	const struct run_info *run;
	struct scrubber scrubber = { 0 };
	struct window window;
	int r = reader ? window_of_reader(reader, arguments, &run, &window) : -EINVAL;

	if (r >= 0)
		r = output_open(&output, arguments->output, NULL, arguments);
	if (r >= 0)
		r = cut_run(reader, run, &window, &scrubber, arguments->redact, &output);
	scrubber_free(&scrubber);
	return conclude(reader, &output, r);
}

int command_pack(const struct arguments *arguments)
{
	const struct window everything = { .to_ns = INT64_MAX, .whole = true };
	struct reader *reader = input_open(&arguments->inputs);
	struct output output = { 0 };
	const struct run_info *run;
	int r = reader ? output_open(&output, arguments->output, NULL, arguments) : -EINVAL;

	for (size_t i = 0; r >= 0 && (run = reader_run(reader, i)); i++)
		r = cut_run(reader, run, &everything, NULL, false, &output);
	return conclude(reader, &output, r);
}
