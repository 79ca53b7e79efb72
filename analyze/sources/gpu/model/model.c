/* Turns the gpu source's frames into samples and blocks, and hands each record to its reader. */
#include "analyze/sources/gpu/model/client.h"
#include "analyze/sources/gpu/model/holder.h"
#include "analyze/sources/gpu/model/totals.h"
#include "analyze/sources/gpu/model/visibility.h"

#include <errno.h>
#include <stdlib.h>

/* How far back the first reading of a client that was found late can be spread. */
#define HISTORY_NS NS_PER_MINUTE

static const char schema[] = {
#include "analyze/sources/gpu/schema.sql.inc"
};

struct gpu_state {
	struct gpu gpu;
	struct sight sight;
	bool has_begun;

	/* The open row of stored_gpu_blocks. */
	int64_t block_ns;
	size_t phase;
	bool whole, has_own;
};

static int gpu_start(void *arg, struct import *import)
{
	struct gpu_state *state = arg;

	state->block_ns = UNKNOWN;
	state->gpu.import = import;
	state->gpu.work = rows_new(import->db, "stored_gpu_work");
	return state->gpu.work ? 0 : -EIO;
}

static void end_block(struct gpu_state *state)
{
	struct gpu *gpu = &state->gpu;

	if (state->block_ns == UNKNOWN)
		return;
	db_run(gpu->import->db,
	       "UPDATE stored_gpu_blocks SET end_ns = ? WHERE recording = ? AND block_ns = ?",
	       INT(gpu->sample_ns), INT(gpu->import->recording), INT(state->block_ns));
	devices_end_block(gpu, state->block_ns);
	state->block_ns = UNKNOWN;
}

static void add_interval(struct gpu_state *state, const struct step *step)
{
	bool whole = sight_is_whole(&state->sight), has_own = sight_has_own(&state->sight);
	struct gpu *gpu = &state->gpu;
	struct stretch interval;

	if (state->block_ns == UNKNOWN ||
	    step->t_ns / NS_PER_MINUTE != state->block_ns / NS_PER_MINUTE ||
	    step->phase != state->phase || whole != state->whole || has_own != state->has_own) {
		end_block(state);
		state->block_ns = step->t_ns;
		state->phase = step->phase;
		state->whole = whole;
		state->has_own = has_own;
		db_run(gpu->import->db,
		       "INSERT INTO stored_gpu_blocks VALUES (?, ?, NULL, ?, ?, ?)",
		       INT(gpu->import->recording), INT(step->t_ns), INT((int64_t)step->phase),
		       INT(whole), INT(has_own));
		timeline_trim(&gpu->timeline,
			      MIN(step->t_ns - HISTORY_NS, clients_unsettled_ns(gpu)));
	}
	interval = (struct stretch){ step->t_ns, step->now_ns, step->dt_ns, state->block_ns,
				     devices_asleep(gpu) };
	gpu_check(gpu, timeline_add(&gpu->timeline, &interval) == 0);
}

/* Ends all that is open, at a gap or at the end. Levels go on from @resume_ns. */
static void end_stretch(struct gpu_state *state, int64_t resume_ns)
{
	struct gpu *gpu = &state->gpu;
	int64_t end_ns = gpu->now_ns;

	gpu->now_ns = resume_ns;
	clients_break(gpu, end_ns);
	sensors_break(&gpu->sensors, gpu->import, end_ns, resume_ns);
	sight_report(gpu, &state->sight, end_ns, true);
	end_block(state);
	timeline_free(&gpu->timeline);
}

static void read_records(struct gpu_state *state, const struct step *step)
{
	struct gpu *gpu = &state->gpu;

	for (size_t i = 0; i < step->count && !gpu->failed; i++) {
		const struct reading *reading = &step->readings[i];
		const char *name = reading->record.name;

		if (name[0] == '/' && name[1] == 'p')
			holders_read(gpu, reading);
		else if (!strncmp(name, "/sys/", 5))
			devices_read(gpu, reading);
		else if (!strcmp(name, "scan"))
			sight_read(&state->sight, reading->record.data);
	}
	holders_end_frame(gpu);
	sight_widen(&state->sight, gpu->starting ? gpu->now_ns : gpu->sample_ns);
}

static int gpu_step(void *arg, struct import *import UNUSED, const struct step *step)
{
	struct gpu_state *state = arg;
	struct gpu *gpu = &state->gpu;

	gpu->step = step;
	gpu->starting = !step->dt_ns && (!step->between || step->carried || !state->has_begun);
	if (gpu->starting) {
		end_stretch(state, step->now_ns);
		gpu->unbroken_ns = step->now_ns;
	}
	gpu->now_ns = step->now_ns;
	read_records(state, step);

	if (step->dt_ns)
		add_interval(state, step);
	if (gpu->failed)
		return -ENOMEM;
	clients_end_frame(gpu);
	usage_store_pending(gpu);
	if (step->dt_ns)
		devices_end_sample(gpu);
	if (step->dt_ns || gpu->starting) {
		gpu->sample_ns = step->now_ns;
		state->has_begun = true;
		sight_report(gpu, &state->sight, step->now_ns, false);
	}
	gpu->step = NULL;
	return gpu->failed ? -ENOMEM : 0;
}

static int gpu_finish(void *arg, struct import *import)
{
	struct gpu_state *state = arg;
	struct gpu *gpu = &state->gpu;

	holders_finish(gpu);
	end_stretch(state, gpu->now_ns);
	usage_store_pending(gpu);
	rows_flush(gpu->work);
	return gpu->failed ? -ENOMEM : gpu_totals_finish(import, !state->sight.only_pid);
}

static void gpu_free(void *arg)
{
	struct gpu_state *state = arg;
	struct gpu *gpu = &state->gpu;

	holders_free(gpu);
	gpu_clients_free(gpu);
	sensors_free(&gpu->sensors);
	gpu_devices_free(gpu);
	timeline_free(&gpu->timeline);
	buffer_free(&gpu->scratch);
	rows_free(gpu->work);
	free(gpu->pending);
}

const struct model gpu_model = {
	.source = SOURCE_GPU,
	.schema = schema,
	.size = sizeof(struct gpu_state),
	.start = gpu_start,
	.step = gpu_step,
	.finish = gpu_finish,
	.free = gpu_free,
};
