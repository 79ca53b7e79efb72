/*
 * The entry point of the GPU model. It hands each record of a frame to the file that understands
 * it, and groups the intervals into blocks. gpu.h has a map of all the files.
 */
#include "analyze/sources/gpu/model/client.h"
#include "analyze/sources/gpu/model/holder.h"
#include "analyze/sources/gpu/model/kfd.h"
#include "analyze/sources/gpu/model/sensors.h"
#include "analyze/sources/gpu/model/totals.h"
#include "analyze/sources/gpu/model/unattributed.h"
#include "analyze/sources/gpu/model/visibility.h"

/*
 * The sample history reaches back at least this far. It limits how far back the first reading of a
 * client that was found late can be spread.
 */
#define HISTORY_NS NS_PER_MINUTE
#define BLOCK_ARRIVALS_LEAST 8

struct gpu_state {
	struct gpu gpu;
	struct visibility visibility;
	bool has_begun; /* there has been a frame */

	/* The open block. */
	int64_t block_ns; /* UNKNOWN if there is none */
	size_t phase;
	bool machine_visible, job_visible;
	int64_t missed_ns;    /* the part of it in which a client may have come and gone unread */
	int64_t clients_made; /* when it began */
};

static int gpu_start(void *arg, struct import *import)
{
	struct gpu_state *state = arg;

	state->block_ns = UNKNOWN;
	state->gpu.import = import;
	state->gpu.work_rows = work_rows_new(import);
	minute_sums_start(&state->gpu.minute_sums, import);
	return 0;
}

static void end_block(struct gpu_state *state)
{
	struct gpu *gpu = &state->gpu;

	if (state->block_ns == UNKNOWN)
		return;
	db_run_later(
		gpu->import->db,
		"UPDATE stored_gpu_blocks SET end_ns = ?1, whole = whole * ?2, has_own = has_own * ?2"
		" WHERE recording = ? AND block_ns = ?",
		INT(gpu->sample_ns),
		REAL(1 - (double)state->missed_ns / (double)(gpu->sample_ns - state->block_ns)),
		INT(gpu->import->recording), INT(state->block_ns));
	state->missed_ns = 0;
	gpu_devices_end_block(gpu, state->block_ns);
	state->block_ns = UNKNOWN;
}

/*
 * A query visits every span of a block for each of its samples, also those of clients that have
 * left or have yet to come. So a block ends when more clients have come during it than are still
 * there.
 */
static bool has_churned(const struct gpu_state *state)
{
	const struct gpu *gpu = &state->gpu;
	int64_t arrivals = gpu->clients_made - state->clients_made, present = 0;

	if (arrivals < BLOCK_ARRIVALS_LEAST)
		return false;
	for (size_t i = 0; i < gpu->clients.count; i++)
		present += gpu->clients.items[i]->account.presence != ACCOUNT_ABSENT;
	return arrivals > present;
}

/* Adds the interval that @step closes to the history, and to the open block or a new one. */
static void add_interval(struct gpu_state *state, const struct step *step)
{
	bool machine_visible = visibility_of_machine(&state->visibility),
	     job_visible = visibility_of_job(&state->visibility);
	struct gpu *gpu = &state->gpu;
	struct interval_group interval;

	if (state->block_ns == UNKNOWN ||
	    step->t_ns / NS_PER_MINUTE != state->block_ns / NS_PER_MINUTE ||
	    step->phase != state->phase || machine_visible != state->machine_visible ||
	    job_visible != state->job_visible || has_churned(state)) {
		int64_t settled_ns =
			MIN(step->t_ns - HISTORY_NS, gpu_clients_pending_since_ns(gpu));

		end_block(state);
		state->block_ns = step->t_ns;
		state->phase = step->phase;
		state->clients_made = gpu->clients_made;
		state->machine_visible = machine_visible;
		state->job_visible = job_visible;
		db_run_later(
			gpu->import->db,
			"INSERT INTO stored_gpu_blocks (recording, block_ns, phase, whole, has_own)"
			" VALUES (?, ?, ?, ?, ?)",
			INT(gpu->import->recording), INT(step->t_ns), INT((int64_t)step->phase),
			INT(machine_visible), INT(job_visible));
		sample_history_trim(&gpu->history, settled_ns);
		minute_sums_settle(&gpu->minute_sums, settled_ns - NS_PER_MINUTE);
	}
	state->missed_ns += visibility_store_missed(gpu, &state->visibility);
	interval = (struct interval_group){ step->t_ns, step->now_ns, step->dt_ns, state->block_ns,
					    gpu_devices_asleep(gpu) };
	sample_history_add(&gpu->history, &interval);
	work_rows_start_interval(gpu->work_rows, step->t_ns, step->dt_ns);
}

/* Stores every open row, at a gap or at the end. After a gap, levels go on from @resume_ns. */
static void close_all_rows(struct gpu_state *state, int64_t resume_ns)
{
	struct gpu *gpu = &state->gpu;
	int64_t end_ns = gpu->now_ns;

	gpu->now_ns = resume_ns;
	gpu_clients_break(gpu, end_ns);
	gpu_kfd_break(gpu, end_ns);
	gpu_sensors_break(gpu, end_ns, resume_ns);
	visibility_report(gpu, &state->visibility, end_ns, true);
	end_block(state);
	sample_history_free(&gpu->history);
}

static void read_records(struct gpu_state *state, const struct step *step)
{
	struct gpu *gpu = &state->gpu;

	for (size_t i = 0; i < step->count; i++) {
		const struct reading *reading = &step->readings[i];
		const char *name = reading->record.name;

		gpu->record_ns = reading->record.time_ns;
		/* Most records are under /proc, so this test is kept cheap. */
		if (name[0] == '/' && name[1] == 'p')
			gpu_holders_read(gpu, reading);
		else if (!strncmp(name, "/sys/dev/", 9))
			gpu_devices_read(gpu, reading);
		else if (!strncmp(name, "/sys/class/kfd/", 15))
			gpu->kfd_was_read = true;
		else if (!strncmp(name, "/sys/", 5))
			gpu_sensors_read(gpu, reading);
		else if (!strcmp(name, "scan"))
			visibility_read_note(&state->visibility, reading->record.data);
		else if (!strcmp(name, "unfound_opens"))
			visibility_read_unfound_opens(gpu, reading->record.data);
		else if (!strcmp(name, "missed_opens"))
			visibility_read_missed_opens(gpu, &state->visibility, reading->record.data);
	}
	gpu_holders_end_frame(gpu);
	gpu_sensors_end_frame(gpu);
	visibility_end_frame(&state->visibility, gpu->starting ? gpu->now_ns : gpu->sample_ns);
}

static int gpu_step(void *arg, struct import *import UNUSED, const struct step *step)
{
	struct gpu_state *state = arg;
	struct gpu *gpu = &state->gpu;

	gpu->step = step;
	gpu->starting = !step->dt_ns && (!step->between || step->carried || !state->has_begun);
	if (gpu->starting) {
		close_all_rows(state, step->now_ns);
		gpu->unbroken_since_ns = step->now_ns;
	}
	gpu->now_ns = step->now_ns;
	read_records(state, step);

	if (step->dt_ns)
		add_interval(state, step);
	gpu_clients_end_frame(gpu);
	gpu_kfd_end_frame(gpu);
	if (step->dt_ns)
		gpu_devices_end_sample(gpu);
	if (step->dt_ns || gpu->starting) {
		gpu->sample_ns = step->now_ns;
		state->has_begun = true;
		visibility_report(gpu, &state->visibility, step->now_ns, false);
	}
	gpu->step = NULL;
	return 0;
}

/* gpu_unattributed_find() reads no packs. A device has some only from before its first load. */
static void unpack_compared_work(struct gpu *gpu)
{
	static const char unpack_device[] = {
#include "analyze/sources/gpu/model/queries/unpack_device.sql.inc"
	};
	const struct gpu_device *device;

	named_each(device, &gpu->devices)
		if (device->has_sampled_load && device->packed_until_ns)
			db_script_with(gpu->import->db, unpack_device, INT(gpu->import->recording),
				       INT(device->id), INT(device->packed_until_ns));
}

static int gpu_finish(void *arg, struct import *import)
{
	struct gpu_state *state = arg;
	struct gpu *gpu = &state->gpu;

	gpu_holders_finish(gpu);
	close_all_rows(state, gpu->now_ns);
	work_rows_flush(gpu->work_rows);
	unpack_compared_work(gpu);
	if (state->visibility.only_pid)
		import_set_flag(import, GPU_ONLY_PID);
	minute_sums_finish(&gpu->minute_sums);
	gpu_totals_finish(import, gpu->has_shared_clients);
	gpu_unattributed_find(import, SOURCE_GPU);
	return 0;
}

static void gpu_free(void *arg)
{
	struct gpu_state *state = arg;
	struct gpu *gpu = &state->gpu;

	gpu_kfd_free(gpu);
	gpu_holders_free(gpu);
	gpu_clients_free(gpu);
	sensors_free(&gpu->sensors);
	gpu_devices_free(gpu);
	sample_history_free(&gpu->history);
	buffer_free(&gpu->scratch);
	work_rows_free(gpu->work_rows);
	minute_sums_free(&gpu->minute_sums);
}

static bool holds_amounts(const struct record *record)
{
	return record->kind == RECORD_FILE && strstr(record->name, "/fdinfo/");
}

const struct model gpu_model = {
	.holds_amounts = holds_amounts,
	.size = sizeof(struct gpu_state),
	.start = gpu_start,
	.step = gpu_step,
	.finish = gpu_finish,
	.free = gpu_free,
};
