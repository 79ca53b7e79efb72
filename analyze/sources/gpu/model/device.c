#include "analyze/sources/gpu/model/device.h"

#include "format/gpu/sensors.h"

#include <errno.h>
#include <math.h>

struct device *device_get(struct gpu *gpu, struct span name)
{
	struct device *device = named_find(&gpu->devices, name);

	if (device)
		return device;
	device = named_add(&gpu->devices, name, sizeof(*device));
	if (!gpu_check(gpu, device))
		return NULL;
	device->id = gpu_id(gpu, ++gpu->parts_made);
	device->clock = (struct clock){ UNKNOWN, UNKNOWN };
	device->removed_ns = device->status_ns = -1;
	return device;
}

struct device *device_of_node(struct gpu *gpu, struct gpu_node node)
{
	int r = gpu_node_device(gpu->step->snapshot, node, &gpu->scratch);
	struct device *device;

	gpu_check(gpu, r != -ENOMEM);
	if (r < 0)
		return NULL;
	device = device_get(gpu, span_basename(buffer_span(&gpu->scratch)));
	if (!device)
		return NULL;
	gpu_check(gpu, buffer_set(&device->path, buffer_span(&gpu->scratch)) == 0);
	device->is_xe |= span_is(gpu_node_driver(gpu->step->snapshot, node), "xe");
	return device;
}

struct engine *engine_get(struct gpu *gpu, struct device *device, const char *driver,
			  struct span name)
{
	struct engine *engine = named_find(&device->engines, name);

	if (engine)
		return engine;
	engine = named_add(&device->engines, name, sizeof(*engine));
	if (!gpu_check(gpu, engine))
		return NULL;
	engine->id = gpu_id(gpu, ++gpu->parts_made);
	engine->clock = (struct clock){ UNKNOWN, UNKNOWN };
	engine->revised_block_ns = UNKNOWN;
	db_run(gpu->import->db, "INSERT INTO stored_gpu_engines VALUES (?, ?, ?, ?, ?, ?)",
	       INT(engine->id), INT(gpu->import->recording), INT(device->id), TEXT(device->name),
	       TEXT(driver), SPAN(name));
	return engine;
}

/* Takes a record of /sys/dev/char/@name/device. */
static void read_node(struct gpu *gpu, const struct reading *reading, struct span name)
{
	struct device *device = reading->user;
	struct gpu_node node;
	struct span folder;

	if (reading->record.kind == RECORD_GONE) {
		if (device)
			device->removed_ns = gpu->now_ns;
		return;
	}
	if (!reading->entry || !gpu_node_parse_name(name, &node))
		return;
	reading->entry->user = device = device_of_node(gpu, node);
	if (!device)
		return;
	folder = snapshot_data(gpu->step->snapshot, RECORD_LINK, "/sys/dev/char/%u:%u", node.major,
			       node.minor);
	folder = span_basename(folder);
	if (span_eat(&folder, "card"))
		device->has_card_node = true;
	else
		device->has_other_node = true;
}

/* The device whose folder holds @path, which is shortened to the part below that folder. */
static struct device *device_above(const struct gpu *gpu, struct span *path)
{
	struct span folder = *path;

	while (folder.size > 1) {
		struct device *device;

		folder.size -= span_basename(folder).size + 1;
		device = named_find(&gpu->devices, span_basename(folder));
		if (device && span_equal(buffer_span(&device->path), folder)) {
			span_skip(path, folder.size + 1);
			return device;
		}
	}
	return NULL;
}

static void set_status(struct gpu *gpu, struct device *device, bool suspended)
{
	if (suspended != device->suspended)
		device->status_ns = gpu->now_ns;
	if (suspended)
		device->slept_ns = device->status_ns;
	device->suspended = suspended;
	if (suspended && !device->asleep_bit && gpu->sleepers < 64)
		device->asleep_bit = UINT64_C(1) << gpu->sleepers++;
}

/* The value in the sensor's unit; of type 0 if the record holds none. */
static struct value sensor_value(const struct gpu_sensor *sensor, const struct record *record)
{
	int64_t number;

	if (record->kind != RECORD_FILE)
		return (struct value){ 0 };
	if (sensor->kind == SENSOR_WORD)
		return SPAN(span_trim(record->data));
	if (span_to_i64(record->data, &number) < 0)
		return (struct value){ 0 };
	/* Dividing by 1000 gives 45.1, where multiplying by 0.001 gives 45.100000000000001. */
	if (sensor->scale < 1)
		return REAL((double)number / round(1 / sensor->scale));
	if (__builtin_mul_overflow(number, (int64_t)sensor->scale, &number))
		return (struct value){ 0 };
	return INT(number);
}

static void read_sensor(struct gpu *gpu, struct device *device, const struct record *record,
			struct span path)
{
	const struct gpu_sensor *sensor;
	struct sensor_label label;
	struct value value;
	int r = 0;

	buffer_clear(&gpu->scratch);
	sensor = gpu_sensor_find(path, &gpu->scratch);
	if (!sensor || !gpu_check(gpu, !gpu->scratch.failed))
		return;
	label = (struct sensor_label){ device->name, buffer_text(&gpu->scratch), sensor->unit };
	value = sensor_value(sensor, record);

	if (!value.type)
		sensors_drop(&gpu->sensors, gpu->import, record->name, gpu->now_ns);
	else if (sensor->kind == SENSOR_RATE)
		r = sensors_count(&gpu->sensors, gpu->import, record->name, &label, gpu->now_ns,
				  record->time_ns, value.real);
	else
		r = sensors_set(&gpu->sensors, gpu->import, record->name, &label, gpu->now_ns,
				value);
	gpu_check(gpu, r == 0);

	if (!strcmp(label.name, "runtime_status"))
		set_status(gpu, device, device->is_xe && span_is(value.bytes, "suspended"));
	else if (!strcmp(label.name, "profiling"))
		device->has_profiling_file = true;
	else if (!strcmp(label.name, "frequency"))
		device->clock.hz = value.type ? value.integer : UNKNOWN;
}

void devices_read(struct gpu *gpu, const struct reading *reading)
{
	struct span path = span_of(reading->record.name), node = path;
	struct device *device;

	if (span_eat(&node, "/sys/dev/char/") && span_eat_suffix(&node, "/device"))
		read_node(gpu, reading, node);
	else if ((device = device_above(gpu, &path)))
		read_sensor(gpu, device, &reading->record, path);
}

uint64_t devices_asleep(const struct gpu *gpu)
{
	const struct device *device;
	uint64_t mask = 0;

	named_each(device, &gpu->devices)
		if (device->suspended && device->status_ns <= gpu->sample_ns)
			mask |= device->asleep_bit;
	return mask;
}

static void store_clock(struct gpu *gpu, int64_t id, struct clock *clock)
{
	if (clock->hz != clock->stored_hz)
		db_run(gpu->import->db, "INSERT INTO stored_gpu_clocks VALUES (?, ?, ?, ?)",
		       INT(gpu->import->recording), INT(id), INT(gpu->step->t_ns), INT(clock->hz));
	clock->stored_hz = clock->hz;
}

void devices_end_sample(struct gpu *gpu)
{
	struct device *device;
	struct engine *engine;

	named_each(device, &gpu->devices) {
		store_clock(gpu, device->id, &device->clock);
		named_each(engine, &device->engines) {
			int64_t hz =
				engine->clock.hz == UNKNOWN ? device->clock.hz : engine->clock.hz;

			if (hz != UNKNOWN) {
				engine->hz_ns += (double)hz * (double)gpu->step->dt_ns;
				engine->clocked_ns += gpu->step->dt_ns;
			}
			store_clock(gpu, engine->id, &engine->clock);
			engine->clock.hz = UNKNOWN;
			engine->peak = MAX(engine->peak, engine->load);
			engine->load = 0;
		}
	}
}

void devices_end_block(struct gpu *gpu, int64_t block_ns)
{
	struct device *device;
	struct engine *engine;

	named_each(device, &gpu->devices) {
		named_each(engine, &device->engines) {
			db_run(gpu->import->db,
			       "INSERT INTO stored_gpu_engine_blocks"
			       " (recording, block_ns, engine_id, peak, freq_hz)"
			       " VALUES (?, ?, ?, ?4, ?5)"
			       " ON CONFLICT DO UPDATE SET peak = ?4, freq_hz = ?5",
			       INT(gpu->import->recording), INT(block_ns), INT(engine->id),
			       REAL(engine->peak),
			       REAL(engine->clocked_ns ? engine->hz_ns / (double)engine->clocked_ns
						       : NAN));
			engine->peak = engine->hz_ns = 0;
			engine->clocked_ns = 0;
		}
	}
}

void engine_revise(struct gpu *gpu, struct engine *engine, int64_t block_ns)
{
	if (engine->revised_block_ns != block_ns)
		db_run(gpu->import->db,
		       "INSERT INTO stored_gpu_engine_blocks (recording, block_ns, engine_id, revised)"
		       " VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET revised = 1",
		       INT(gpu->import->recording), INT(block_ns), INT(engine->id));
	engine->revised_block_ns = block_ns;
}

static void device_release(void *item)
{
	struct device *device = item;

	buffer_free(&device->path);
	named_free(&device->engines, NULL);
}

void gpu_devices_free(struct gpu *gpu)
{
	named_free(&gpu->devices, device_release);
}
