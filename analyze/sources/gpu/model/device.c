#include "analyze/sources/gpu/model/device.h"

#include "analyze/sources/gpu/model/identity.h"
#include "format/gpu/driver_quirks.h"

#include <math.h>

struct gpu_device *gpu_device_get(struct gpu *gpu, struct span name)
{
	struct gpu_device *device = named_find(&gpu->devices, name);

	if (device)
		return device;
	device = named_add(&gpu->devices, name, sizeof(*device));
	device->id = gpu_id(gpu, ++gpu->devices_and_engines_made);
	db_run_later(
		gpu->import->db,
		"INSERT INTO stored_gpu_device_ids (device_id, recording, device) VALUES (?, ?, ?)",
		INT(device->id), INT(gpu->import->recording), TEXT(device->name));
	device->clock = (struct clock_level){ UNKNOWN, UNKNOWN };
	device->media_hz = UNKNOWN;
	device->load = (struct gpu_load){ device->name, device->driver, SOURCE_GPU };
	device->throttling = (struct gpu_throttling){ device->name };
	device->removed_ns = device->status_changed_ns = -1;
	return device;
}

struct gpu_device *gpu_device_of_node(struct gpu *gpu, struct gpu_node node)
{
	const struct snapshot *snapshot = gpu->step->snapshot;
	struct gpu_device *device;

	if (gpu_node_device(snapshot, node, &gpu->scratch) < 0)
		return NULL;
	device = gpu_device_get(gpu, span_basename(buffer_span(&gpu->scratch)));
	buffer_set(&device->path, buffer_span(&gpu->scratch));
	span_copy(gpu_node_driver(snapshot, node), device->driver, sizeof(device->driver));
	device->follows_suspend |=
		driver_quirks_find(gpu_node_driver(snapshot, node))->read_wakes_device;
	return device;
}

static void store_clock(struct gpu *gpu, int64_t id, struct clock_level *clock, int64_t t_ns)
{
	if (clock->hz != clock->stored_hz)
		db_run_later(gpu->import->db,
			     "INSERT OR REPLACE INTO stored_gpu_clocks (recording, id, t_ns, hz)"
			     " VALUES (?, ?, ?, ?)",
			     INT(gpu->import->recording), INT(id), INT(t_ns), INT(clock->hz));
	clock->stored_hz = clock->hz;
}

/* The clock of an engine for which fdinfo gives none. UNKNOWN stands for the device's main clock.
 */
static int64_t clock_from_sysfs(const struct gpu_device *device, const struct gpu_engine *engine)
{
	if (engine->runs_on == ENGINE_CLOCK_UNREAD)
		return NO_CLOCK;
	return engine->runs_on == ENGINE_CLOCK_MEDIA ? device->media_hz : UNKNOWN;
}

struct gpu_engine *gpu_engine_get(struct gpu *gpu, struct gpu_device *device, const char *driver,
				  struct span name)
{
	struct gpu_engine *engine = named_find(&device->engines, name);

	if (engine)
		return engine;
	engine = named_add(&device->engines, name, sizeof(*engine));
	engine->id = gpu_id(gpu, ++gpu->devices_and_engines_made);
	engine->clock = (struct clock_level){ UNKNOWN, UNKNOWN };
	engine->revised_block_ns = UNKNOWN;
	engine->runs_on = gpu_engine_clock(span_of(driver ?: ""), name);
	/* The views give an engine idle rows from the start, and those must not get the main clock.
	 */
	if (clock_from_sysfs(device, engine) != UNKNOWN) {
		engine->clock.hz = NO_CLOCK;
		store_clock(gpu, engine->id, &engine->clock, gpu->import->first_ns);
		engine->clock.hz = UNKNOWN;
	}
	db_run_later(gpu->import->db,
		     "INSERT INTO stored_gpu_engines"
		     " (engine_id, recording, device_id, device, driver, engine, estimated)"
		     " VALUES (?, ?, ?, ?, ?, ?, ?)",
		     INT(engine->id), INT(gpu->import->recording), INT(device->id),
		     TEXT(device->name), TEXT(driver), SPAN(name),
		     INT(driver_quirks_find(span_of(driver ?: ""))->counts_waiting_job));
	return engine;
}

/* Takes a record of /sys/dev/char/@name/device. */
static void read_node(struct gpu *gpu, const struct reading *reading, struct span name)
{
	struct gpu_device *device = reading->user;
	struct gpu_node node;
	struct span folder;

	if (reading->record.kind == RECORD_GONE) {
		if (!device)
			return;
		device->removed_ns = gpu->now_ns;
		db_run_later(
			gpu->import->db,
			"INSERT INTO stored_gpu_removals (recording, t_ns, device) VALUES (?, ?, ?)",
			INT(gpu->import->recording), INT(gpu->now_ns), TEXT(device->name));
		return;
	}
	if (!reading->entry || !gpu_node_parse_name(name, &node))
		return;
	reading->entry->user = device = gpu_device_of_node(gpu, node);
	if (!device)
		return;
	folder = snapshot_data(gpu->step->snapshot, RECORD_LINK, "/sys/dev/char/%u:%u", node.major,
			       node.minor);
	folder = span_basename(folder);
	if (span_eat(&folder, "card")) {
		device->has_card_node = true;
		return;
	}
	device->has_other_node = true;
	gpu_identity_store(gpu, device->name, node);
}

struct gpu_device *gpu_device_containing(const struct gpu *gpu, struct span *path)
{
	struct span folder = *path;

	while (folder.size > 1) {
		struct gpu_device *device;

		folder.size -= span_basename(folder).size + 1;
		device = named_find(&gpu->devices, span_basename(folder));
		if (device && span_equal(buffer_span(&device->path), folder)) {
			span_skip(path, folder.size + 1);
			return device;
		}
	}
	return NULL;
}

void gpu_devices_read(struct gpu *gpu, const struct reading *reading)
{
	struct span node = span_of(reading->record.name);

	if (span_eat(&node, "/sys/dev/char/") && span_eat_suffix(&node, "/device"))
		read_node(gpu, reading, node);
}

bool gpu_devices_exist(const struct gpu *gpu)
{
	const struct gpu_device *device;

	named_each(device, &gpu->devices)
		if (device->has_other_node)
			return true;
	return gpu->clients_made > 0;
}

uint64_t gpu_devices_asleep(const struct gpu *gpu)
{
	const struct gpu_device *device;
	uint64_t mask = 0;

	named_each(device, &gpu->devices)
		if (device->suspended && device->status_changed_ns <= gpu->sample_ns)
			mask |= device->asleep_bit;
	return mask;
}

void gpu_devices_end_sample(struct gpu *gpu)
{
	struct gpu_device *device;
	struct gpu_engine *engine;

	named_each(device, &gpu->devices) {
		store_clock(gpu, device->id, &device->clock, gpu->step->t_ns);
		named_each(engine, &device->engines) {
			int64_t hz;

			if (engine->clock.hz == UNKNOWN)
				engine->clock.hz = clock_from_sysfs(device, engine);
			hz = engine->clock.hz == UNKNOWN ? device->clock.hz : engine->clock.hz;
			if (hz > 0) {
				engine->hz_times_ns += (double)hz * (double)gpu->step->dt_ns;
				engine->clock_known_ns += gpu->step->dt_ns;
				engine->peak_hz = MAX(engine->peak_hz, hz);
			}
			store_clock(gpu, engine->id, &engine->clock, gpu->step->t_ns);
			engine->clock.hz = UNKNOWN;
			engine->peak_utilization =
				MAX(engine->peak_utilization, engine->utilization);
			engine->utilization = 0;
		}
	}
}

void gpu_devices_end_block(struct gpu *gpu, int64_t block_ns)
{
	struct gpu_device *device;
	struct gpu_engine *engine;

	named_each(device, &gpu->devices) {
		named_each(engine, &device->engines) {
			db_run_later(
				gpu->import->db,
				"INSERT INTO stored_gpu_engine_blocks"
				" (recording, block_ns, engine_id, peak, freq_hz, peak_freq_hz)"
				" VALUES (?, ?, ?, ?4, ?5, ?6)"
				" ON CONFLICT DO UPDATE SET peak = ?4, freq_hz = ?5, peak_freq_hz = ?6",
				INT(gpu->import->recording), INT(block_ns), INT(engine->id),
				REAL(engine->peak_utilization),
				REAL(engine->clock_known_ns
					     ? engine->hz_times_ns / (double)engine->clock_known_ns
					     : NAN),
				INT(engine->peak_hz ?: UNKNOWN));
			engine->peak_utilization = engine->hz_times_ns = 0;
			engine->clock_known_ns = engine->peak_hz = 0;
		}
	}
}

void gpu_engine_mark_revised(struct gpu *gpu, struct gpu_engine *engine, int64_t block_ns)
{
	if (engine->revised_block_ns != block_ns)
		db_run_later(
			gpu->import->db,
			"INSERT INTO stored_gpu_engine_blocks (recording, block_ns, engine_id, revised)"
			" VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET revised = 1",
			INT(gpu->import->recording), INT(block_ns), INT(engine->id));
	engine->revised_block_ns = block_ns;
}

static void device_release(void *item)
{
	struct gpu_device *device = item;

	buffer_free(&device->path);
	named_free(&device->engines, NULL);
	named_free(&device->throttle_files, NULL);
	named_free(&device->dead_sensors, NULL);
}

void gpu_devices_free(struct gpu *gpu)
{
	named_free(&gpu->devices, device_release);
}
