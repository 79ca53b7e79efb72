/* nvidia.h has a map of the model's files. */
#include "analyze/sources/nvidia/nvidia.h"

#include "analyze/sources/gpu/model/unattributed.h"
#include "analyze/sources/gpu/model/visibility.h"
#include "analyze/sources/pcie/device_bytes.h"

#include <inttypes.h>
#include <stdio.h>

/* The sources of a cut end at slightly different times. Only a longer silence is a hole. */
#define SILENCE_NS (2 * NS_PER_S)

static int nvidia_start(void *state, struct import *import)
{
	struct nvidia *nvidia = state;

	nvidia->import = nvidia->gpu.import = import;
	nvidia->sample_ns = nvidia->round_ns = UNKNOWN;
	nvidia->bytes = device_bytes_new(import, SOURCE_NVIDIA);
	shares_start(import);
	return 0;
}

static struct nvidia_gpu *gpu_get(struct nvidia *nvidia, struct span name, int64_t minor)
{
	struct nvidia_gpu *gpu = named_find(&nvidia->gpus, name);

	if (gpu)
		return gpu;
	gpu = named_add(&nvidia->gpus, name, sizeof(*gpu));
	gpu->minor = minor;
	gpu->load = (struct gpu_load){ gpu->name, "nvidia", SOURCE_NVIDIA };
	gpu->throttling = (struct gpu_throttling){ gpu->name };
	gpu->hz = gpu->stored_hz = gpu->link.replays = UNKNOWN;
	gpu->sampled_ns = NEVER_SAMPLED;
	gpu->period.states = 1U << NVIDIA_DETACHED;
	nvidia_engines_store(nvidia, gpu);
	nvidia_clients_unknown(nvidia, gpu, 0, nvidia->shares_ns);
	return gpu;
}

const char *nvidia_unmeasured(struct nvidia *nvidia, const struct nvidia_gpu *gpu, const char *kind)
{
	db_run(nvidia->import->db,
	       "INSERT OR IGNORE INTO stored_gpu_unmeasured (recording, device, kind) VALUES (?, ?, ?)",
	       INT(nvidia->import->recording), TEXT(gpu->name), TEXT(kind));
	return kind;
}

static void read_record(struct nvidia *nvidia, const struct record *record)
{
	struct span call = span_of(record->name), address;
	struct nvidia_gpu *gpu;
	bool has_call;

	if (!span_eat(&call, NVIDIA_GPUS))
		return;
	has_call = span_cut(&call, '/', &address);
	gpu = named_find(&nvidia->gpus, address);
	if (!gpu && pci_parse_address(address) != PCI_NONE)
		gpu = gpu_get(nvidia, address, -1);
	if (!gpu)
		return;
	if (span_is(call, "pcie_bytes")) {
		nvidia_link_poll(nvidia, gpu, record);
	} else if (has_call) {
		nvidia_read_sensor(nvidia, gpu, call.data, record);
	} else {
		gpu->state = nvidia_state(nvidia->snapshot, gpu->name);
		gpu->period.states |= 1U << gpu->state;
		gpu->slept_throughout &= gpu->state == NVIDIA_ASLEEP;
	}
}

static bool has_gpu_of_minor(const struct nvidia *nvidia, int64_t minor)
{
	const struct nvidia_gpu *gpu;

	named_each(gpu, &nvidia->gpus) {
		int64_t its = nvidia_minor(nvidia->snapshot, gpu->name);

		if (its == minor || its == NVIDIA_ANY_MINOR)
			return true;
	}
	return false;
}

/* The holders of a node must be listed even if the driver does not say which GPU that is. */
static void add_unplaced_nodes(struct nvidia *nvidia)
{
	const struct entry *entry;

	snapshot_each(entry, nvidia->snapshot, NVIDIA_HOLDERS) {
		int64_t minor = nvidia_holders_minor(entry);
		char name[32];

		snprintf(name, sizeof(name), "nvidia%" PRId64, minor);
		if (minor >= 0 && !has_gpu_of_minor(nvidia, minor))
			gpu_get(nvidia, span_of(name), minor);
	}
}

static void report_unknown_load(struct nvidia *nvidia, const struct nvidia_gpu *gpu,
				const struct step *step, int64_t status)
{
	const char *kind = "not_measured", *lead = "is not measured";
	struct error why;

	if (gpu->minor >= 0 || gpu->state == NVIDIA_ASLEEP)
		return;
	if (gpu->state == NVIDIA_DETACHED) {
		status = nvidia_answer(nvidia->snapshot, gpu->name, "handle").status;
		nvidia_explain(nvidia->snapshot, gpu->name, &why);
		if (nvidia_is_starting(nvidia->snapshot, gpu->name))
			kind = "starting";
	} else if (gpu->state == NVIDIA_RESTING) {
		kind = "resting";
		error_print(&why, "it was idle, so the recorder left it alone to let it sleep. "
				  "--wake-sensors measures it throughout");
	} else if (nvidia_has_mig(nvidia->snapshot, gpu->name) && status != NVML_LOST) {
		kind = "mig";
		lead = "has no known load";
		error_print(&why, "MIG is on, and NVML then tells no busy time");
	} else {
		kind = "no_load";
		lead = "has no known load";
		error_print(&why, "%s (NVML error %" PRId64 ")", nvidia_status_text(status),
			    status);
	}
	if (status == NVML_LOST || status == NVML_NEEDS_RESET)
		kind = "lost";
	if (!strcmp(kind, "not_measured") || !strcmp(kind, "mig"))
		nvidia_unmeasured(nvidia, gpu, kind);
	import_problem(nvidia->import, SOURCE_NVIDIA, kind, step->t_ns, step->dt_ns,
		       "GPU %s %s: %s.", gpu->name, lead, why.text);
}

/* A percentage tells of the moments before it was read, so it goes to the interval that ends. */
static void add_interval(struct nvidia *nvidia, struct nvidia_gpu *gpu, const struct step *step)
{
	struct nvidia_answer answer = nvidia_answer(nvidia->snapshot, gpu->name, "utilization");
	struct nvidia_period *period = &gpu->period;
	uint64_t percent = words_get(answer.words, 0);

	if (gpu->slept_throughout || (words_count(answer.words) && percent <= 100 &&
				      !nvidia_has_mig(nvidia->snapshot, gpu->name))) {
		gpu_load_add(&gpu->load, nvidia->import, step->t_ns, step->dt_ns,
			     (double)percent / 100);
		period->busy_ns += (double)percent / 100 * (double)step->dt_ns;
		period->load_known_ns += step->dt_ns;
	} else {
		report_unknown_load(nvidia, gpu, step, answer.status);
	}
	nvidia_store_clock(nvidia, gpu, step->t_ns, gpu->hz);
	if (gpu->hz != UNKNOWN) {
		period->hz_times_ns += (double)gpu->hz * (double)step->dt_ns;
		period->clock_known_ns += step->dt_ns;
		period->peak_hz = MAX(period->peak_hz, gpu->hz);
	}
}

static void read_round(struct nvidia *nvidia, bool ends_period)
{
	int64_t now_ns = nvidia->gpu.now_ns;
	struct nvidia_gpu *gpu;

	add_unplaced_nodes(nvidia);
	/*
	 * A cut that starts with a poll has no interval of ours before its first sample, though the
	 * gpu source has one. That gets the shares of the first period.
	 */
	if (!ends_period)
		nvidia->shares_ns =
			MAX(now_ns - (nvidia->was_carried ? nvidia->import->interval_ns : 0),
			    nvidia->shares_ns);
	named_each(gpu, &nvidia->gpus) {
		if (ends_period) {
			nvidia_link_end_period(nvidia, gpu, now_ns);
			nvidia_link_count_replays(nvidia, gpu, now_ns);
		}
		nvidia_clients_read(nvidia, gpu, ends_period);
		nvidia_link_start_period(nvidia, gpu);
		gpu->period = (struct nvidia_period){ 1U << gpu->state };
	}
	nvidia->round_ns = now_ns;
	if (ends_period)
		nvidia->shares_ns = now_ns;
}

/* Ends all rows at the last sample, for a gap or the end. Levels go on from gpu.now_ns. */
static void close_rows(struct nvidia *nvidia)
{
	struct import *import = nvidia->import;
	int64_t end_ns = nvidia->sample_ns;
	struct nvidia_gpu *gpu;

	sensors_break(&nvidia->sensors, import, end_ns, nvidia->gpu.now_ns);
	named_each(gpu, &nvidia->gpus) {
		int reasons = gpu->throttling.known ? gpu->throttling.reasons : THROTTLE_UNKNOWN;

		gpu_load_flush(&gpu->load, import);
		gpu_throttling_set(&gpu->throttling, import, end_ns, THROTTLE_UNKNOWN);
		gpu_throttling_set(&gpu->throttling, import, nvidia->gpu.now_ns, reasons);
		nvidia_store_clock(nvidia, gpu, end_ns, UNKNOWN);
		if (end_ns > nvidia->round_ns)
			nvidia_link_end_period(nvidia, gpu, end_ns);
		nvidia_clients_break(nvidia, gpu);
	}
	nvidia->shares_ns = end_ns;
}

static int nvidia_step(void *state, struct import *import UNUSED, const struct step *step)
{
	bool starts = !step->between && !step->dt_ns, is_round = starts;
	struct nvidia *nvidia = state;
	struct nvidia_gpu *gpu;

	nvidia->snapshot = step->snapshot;
	nvidia->gpu.now_ns = step->now_ns;
	if (starts && nvidia->sample_ns != UNKNOWN)
		close_rows(nvidia);
	for (size_t i = 0; i < step->count; i++) {
		is_round |= !strcmp(step->readings[i].record.name, "round");
		nvidia->has_unplaced |= !strcmp(step->readings[i].record.name, "unplaced");
		read_record(nvidia, &step->readings[i].record);
	}
	if (step->between) {
		nvidia->was_carried |= step->carried;
		return 0;
	}
	named_each(gpu, &nvidia->gpus) {
		if (!starts)
			add_interval(nvidia, gpu, step);
		gpu->slept_throughout = gpu->state == NVIDIA_ASLEEP;
	}
	if (nvidia->has_unplaced && !starts)
		visibility_report_unplaced(nvidia->import, SOURCE_NVIDIA, step->t_ns, step->dt_ns);
	if (is_round)
		read_round(nvidia, !starts);
	nvidia->sample_ns = step->now_ns;
	nvidia->was_carried = false;
	return 0;
}

/* The gpu model has rows for the same device if that has a DRM node. */
static void store_device(struct nvidia *nvidia, const struct nvidia_gpu *gpu)
{
	struct value recording = INT(nvidia->import->recording), device = TEXT(gpu->name);
	struct db *db = nvidia->import->db;
	int64_t id = db_int(
		db,
		"SELECT device_id FROM stored_gpu_device_ids WHERE recording = ? AND device = ?",
		recording, device);

	if (id == UNKNOWN) {
		id = nvidia_new_id(nvidia);
		db_run(db,
		       "INSERT INTO stored_gpu_device_ids (device_id, recording, device) VALUES (?, ?, ?)",
		       INT(id), recording, device);
	}
	db_run(db, "UPDATE stored_gpu_engines SET device_id = ? WHERE recording = ? AND device = ?",
	       INT(id), recording, device);
	if (gpu->minor < 0)
		db_run(db,
		       "INSERT INTO stored_gpu_devices (recording, device, driver, model, uuid)"
		       " VALUES (?, ?, 'nvidia', ?3, ?4)"
		       " ON CONFLICT DO UPDATE SET model = coalesce(?3, model), uuid = ?4",
		       recording, device, TEXT(gpu->model), TEXT(gpu->uuid));
}

static int nvidia_finish(void *state, struct import *import)
{
	struct nvidia *nvidia = state;
	int64_t end_ns = MAX(nvidia->sample_ns, 0);
	struct nvidia_gpu *gpu;

	if (nvidia->sample_ns != UNKNOWN)
		close_rows(nvidia);
	named_each(gpu, &nvidia->gpus) {
		nvidia_clients_unknown(nvidia, gpu, end_ns, TIME_LIMIT_NS);
		nvidia_clients_finish(nvidia, gpu);
		store_device(nvidia, gpu);
		if (import->last_ns - end_ns > import->interval_ns + SILENCE_NS)
			nvidia_link_unknown(nvidia, gpu, end_ns, import->last_ns);
	}
	shares_store(import);
	device_bytes_finish(nvidia->bytes);
	gpu_unattributed_find(import, SOURCE_NVIDIA);
	return 0;
}

static void gpu_release(void *item)
{
	struct nvidia_gpu *gpu = item;

	nvidia_clients_free(gpu);
	free(gpu->model);
	free(gpu->uuid);
}

static void nvidia_free(void *state)
{
	struct nvidia *nvidia = state;

	sensors_free(&nvidia->sensors);
	named_free(&nvidia->gpus, gpu_release);
	device_bytes_free(nvidia->bytes);
}

const struct model nvidia_model = {
	.finishes_first = true,
	.size = sizeof(struct nvidia),
	.start = nvidia_start,
	.step = nvidia_step,
	.finish = nvidia_finish,
	.free = nvidia_free,
};
