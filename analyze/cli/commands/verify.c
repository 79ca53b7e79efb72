#include "analyze/base/message.h"
#include "analyze/input/input.h"
#include "format/base/escape.h"
#include "format/base/units.h"

#include <inttypes.h>
#include <stdio.h>

/*
 * Reads every frame, and prints what is wrong with the run. Returns 1 if the run is whole, 0 if it
 * is not, or a negative errno.
 */
static int verify_run(struct reader *reader, const struct run_info *run, bool *any_frame)
{
	int64_t last_ns[SOURCE_LIMIT], told_ns = -1;
	struct run_name name = run_name(&run->run);
	bool missing = false;
	struct frame frame;
	int r;

	memset(last_ns, -1, sizeof(last_ns));
	reader_start(reader, run, 0, INT64_MAX);
	while ((r = input_next(reader, run, &frame)) > 0) {
		int64_t from_ns = last_ns[frame.source];
		bool dropped = frame.flags & FRAME_DROPPED;

		*any_frame = true;
		last_ns[frame.source] = frame.t_ns;
		if (!(frame.flags & FRAME_CARRIED) || from_ns < 0)
			continue;
		missing |= !dropped;
		if (frame.source == SOURCE_RUN || from_ns < told_ns)
			continue;
		told_ns = frame.t_ns;
		printf("run %.8s: %s from %s to %s\n", name.text,
		       dropped ? "the recorder dropped the samples" : "no samples",
		       units_exact_time(from_ns).text, units_exact_time(frame.t_ns).text);
	}
	if (r < 0)
		return r;
	printf("run %.8s: %s, %s to %s\n", name.text,
	       run->damaged   ? "damaged"
	       : missing      ? "parts are missing"
	       : run->ended   ? "whole"
	       : run->growing ? "still being written"
			      : "unfinished (killed, cut short or copied before its end)",
	       units_exact_time(run->first_ns).text, units_exact_time(run->last_ns).text);
	return run->ended && !run->damaged && !missing;
}

static void print_damage(const struct damage *damage)
{
	struct buffer file = { 0 };

	escape_terminal(&file, span_of(damage->file));
	printf("%s: damage at offset %" PRId64 ", %" PRId64 " bytes skipped", buffer_text(&file),
	       damage->offset, damage->size);
	if (damage->run)
		printf(", after %s of run %.8s", units_exact_time(damage->t_ns).text,
		       run_name(&damage->run->run).text);
	printf(": %s\n", damage->reason);
	buffer_free(&file);
}

int command_verify(const struct arguments *arguments)
{
	struct reader *reader = input_open(&arguments->inputs);
	bool whole = true, any_frame = false;
	const struct damage *damage;
	const struct run_info *run;
	int r = reader ? 0 : -1;

	for (size_t i = 0; r >= 0 && (run = reader_run(reader, i)); i++) {
		r = verify_run(reader, run, &any_frame);
		whole &= r > 0;
	}
	for (size_t i = 0; r >= 0 && (damage = reader_damage(reader, i)); i++) {
		print_damage(damage);
		whole = false;
	}
	if (r >= 0 && reader_count_skipped(reader, 0))
		whole = false;
	reader_free(reader);
	if (r >= 0 && !any_frame)
		r = fail(-1, "no sample can be read");
	if (r < 0)
		return STATUS_UNUSABLE;
	return whole ? STATUS_OK : STATUS_DAMAGED;
}
