#include "analyze/sources/gpu/model/sensors.h"

#include "analyze/sources/gpu/model/device.h"

#include <math.h>

/* A file that tells throttle causes. */
struct throttle_file {
	const char *path;
	int reasons;
};

/* A file that has at some time given no reading. */
struct dead_sensor {
	const char *path;
	char name[32];
	bool is_dead;
};

/* The record's value, in the sensor's unit. Its type is 0 if the record has no usable value. */
static struct value sensor_value(const struct gpu_sensor *sensor, const struct record *record)
{
	int64_t number;

	if (record->kind != RECORD_FILE)
		return (struct value){ 0 };
	if (sensor->kind == SENSOR_WORD)
		return SPAN(span_trim(record->data));
	if (sensor->kind == SENSOR_HIGHEST ? !gpu_clock_list_highest(record->data, &number)
					   : span_to_i64(record->data, &number) < 0)
		return (struct value){ 0 };
	if (!number && sensor->traits & SENSOR_NEVER_0)
		return (struct value){ 0 };
	/* Dividing by 1000 gives 45.1, where multiplying by 0.001 gives 45.100000000000001. */
	if (sensor->scale < 1)
		return REAL((double)number / round(1 / sensor->scale));
	if (__builtin_mul_overflow(number, (int64_t)sensor->scale, &number))
		return (struct value){ 0 };
	return INT(number);
}

/* The content of the file whose name is @path up to its last @separator, and then @ending. */
static struct span file_beside(const struct gpu *gpu, const char *path, char separator,
			       const char *ending)
{
	const char *last = strrchr(path, separator);

	if (!last)
		return (struct span){ 0 };
	return snapshot_data(gpu->step->snapshot, RECORD_FILE, "%.*s%s", (int)(last + 1 - path),
			     path, ending);
}

static void set_reasons(struct gpu_device *device, const char *path, int reasons)
{
	struct throttle_file *file =
		named_find(&device->throttle_files, span_of(path))
			?: named_add(&device->throttle_files, span_of(path), sizeof(*file));

	file->reasons = reasons;
	device->reasons_changed = true;
}

static int reasons_of(struct value level, int reason)
{
	if (!level.type)
		return THROTTLE_UNKNOWN;
	return level.integer > 0 ? reason : 0;
}

static void read_metrics(struct gpu *gpu, struct gpu_device *device, const struct record *record)
{
	const struct amdgpu_metrics before = device->metrics;
	int64_t before_ns = device->metrics_ns;

	if (record->kind != RECORD_FILE || !amdgpu_metrics_parse(record->data, &device->metrics))
		device->metrics = (struct amdgpu_metrics){ 0 };
	device->metrics_ns = gpu->now_ns;
	set_reasons(device, record->name,
		    amdgpu_metrics_reasons(&device->metrics, &before, device->hotspot_limit));
	/* Residencies tell of the time since the reading before. */
	if (before.residency_causes)
		device->reasons_age_ns = gpu->now_ns - before_ns;
}

static void set_suspended(struct gpu *gpu, struct gpu_device *device, bool suspended)
{
	if (suspended != device->suspended)
		device->status_changed_ns = gpu->now_ns;
	if (suspended)
		device->last_suspend_ns = device->status_changed_ns;
	device->suspended = suspended;
	if (suspended && !device->asleep_bit && gpu->asleep_bits_used < 64)
		device->asleep_bit = UINT64_C(1) << gpu->asleep_bits_used++;
}

static void apply_role(struct gpu *gpu, struct gpu_device *device, const struct gpu_sensor *sensor,
		       const struct record *record, struct value value)
{
	switch (sensor->role) {
	case ROLE_NONE:
		break;
	case ROLE_STATUS:
		set_suspended(gpu, device,
			      device->follows_suspend && span_is(value.bytes, "suspended"));
		break;
	case ROLE_PROFILING:
		device->has_profiling_file = true;
		break;
	case ROLE_CLOCK:
		device->clock.hz = value.type ? value.integer : UNKNOWN;
		break;
	case ROLE_MEDIA_CLOCK:
		if (record->kind == RECORD_GONE)
			device->media_hz = UNKNOWN;
		else
			device->media_hz = value.type ? value.integer : NO_CLOCK;
		break;
	case ROLE_LOAD:
		device->load.counted = sensor->kind == SENSOR_RATE;
		device->has_load_gauge = value.type && !device->load.counted &&
					 value.integer >= 0 && value.integer <= 100;
		device->load_gauge = (double)value.integer / 100;
		break;
	case ROLE_COOLING:
		set_reasons(device, record->name, reasons_of(value, THROTTLE_THERMAL));
		break;
	case ROLE_HOTSPOT_LIMIT:
		device->hotspot_limit = value.real;
		break;
	}
}

/*
 * Whether a @record without a usable value shows a measurement to be dead. A limit that is not set
 * is none, and neither is the 0 of a clock or a supply that is switched off.
 */
static bool shows_dead(const struct gpu_sensor *sensor, const struct record *record)
{
	if (record->kind == RECORD_GONE || !(sensor->traits & SENSOR_WAKES) ||
	    sensor->traits & SENSOR_SELDOM)
		return false;
	return record->kind != RECORD_FILE || !span_is(span_trim(record->data), "0") ||
	       (strcmp(sensor->unit, "Hz") && strcmp(sensor->unit, "V"));
}

static void set_dead(struct gpu_device *device, const char *path, const char *name, bool is_dead)
{
	struct dead_sensor *dead = named_find(&device->dead_sensors, span_of(path));

	if (!dead && is_dead) {
		dead = named_add(&device->dead_sensors, span_of(path), sizeof(*dead));
		span_copy(span_of(name), dead->name, sizeof(dead->name));
	}
	if (dead)
		dead->is_dead = is_dead;
}

static void report_dead(struct gpu *gpu, const struct gpu_device *device)
{
	const struct dead_sensor *dead;

	named_each(dead, &device->dead_sensors)
		if (dead->is_dead)
			gpu_problem(
				gpu, "dead_sensor", gpu->step->t_ns, gpu->now_ns,
				"The sensor %s of %s is unknown, as its file holds 0 or gives no "
				"number. Drivers also list sensors that a card does not have.",
				dead->name, device->name);
}

/* The sensor's name is in gpu->scratch. */
static void read_value(struct gpu *gpu, struct gpu_device *device, const struct gpu_sensor *sensor,
		       const struct record *record)
{
	struct sensor_label label = { device->name, buffer_text(&gpu->scratch), sensor->unit };
	struct value value = sensor_value(sensor, record);
	struct sensor_rise rise;

	apply_role(gpu, device, sensor, record, value);
	set_dead(device, record->name, buffer_text(&gpu->scratch),
		 !value.type && shows_dead(sensor, record));
	/* The label of temp1_input and of temp1_crit is in temp1_label. */
	if (value.type && strstr(sensor->pattern, "hwmon"))
		label.word = span_trim(file_beside(gpu, record->name, '_', "label"));

	if (!value.type) {
		sensors_drop(&gpu->sensors, gpu->import, record->name, gpu->now_ns);
	} else if (sensor->kind != SENSOR_RATE) {
		sensors_set(&gpu->sensors, gpu->import, record->name, &label, gpu->now_ns, value);
	} else {
		rise = sensors_count(&gpu->sensors, gpu->import, record->name, &label, gpu->now_ns,
				     record->time_ns, value.real);
		if (rise.dt_ns && sensor->role == ROLE_LOAD)
			gpu_load_add(&device->load, gpu->import, gpu->now_ns - rise.dt_ns,
				     rise.dt_ns, rise.per_s / 100);
	}
}

/* The device that a cooling device's file is about. The entry remembers it for when the file goes.
 */
static struct gpu_device *cooled_device(struct gpu *gpu, const struct reading *reading)
{
	struct span name = gpu_cooled_device(file_beside(gpu, reading->record.name, '/', "type"));

	if (reading->record.kind == RECORD_GONE)
		return reading->user;
	if (!reading->entry || !name.size)
		return NULL;
	return reading->entry->user = gpu_device_get(gpu, name);
}

void gpu_sensors_read(struct gpu *gpu, const struct reading *reading)
{
	const struct record *record = &reading->record;
	struct span path = span_of(record->name);
	struct gpu_device *device = gpu_device_containing(gpu, &path);
	const struct gpu_sensor *sensor;

	buffer_clear(&gpu->scratch);
	sensor = gpu_sensor_find(path, &gpu->scratch);
	if (sensor && sensor->role == ROLE_COOLING)
		device = cooled_device(gpu, reading);
	if (!sensor || !device || sensor->kind == SENSOR_DETAIL)
		return;
	if (sensor->kind == SENSOR_METRICS)
		read_metrics(gpu, device, record);
	else if (sensor->kind == SENSOR_FLAG)
		set_reasons(device, record->name,
			    reasons_of(sensor_value(sensor, record), throttle_flag_reason(path)));
	else
		read_value(gpu, device, sensor, record);
}

static void store_reasons(struct gpu *gpu, struct gpu_device *device)
{
	const struct throttle_file *file;
	int reasons = THROTTLE_UNKNOWN;

	named_each(file, &device->throttle_files)
		if (file->reasons != THROTTLE_UNKNOWN)
			reasons = MAX(reasons, 0) | file->reasons;
	gpu_throttling_set(&device->throttling, gpu->import, gpu->now_ns - device->reasons_age_ns,
			   reasons);
	device->reasons_changed = false;
	device->reasons_age_ns = 0;
}

void gpu_sensors_end_frame(struct gpu *gpu)
{
	struct gpu_device *device;

	named_each(device, &gpu->devices) {
		if (device->reasons_changed)
			store_reasons(gpu, device);
		if (gpu->step->dt_ns)
			report_dead(gpu, device);
		device->has_sampled_load |= device->has_load_gauge;
		/* A percentage tells of the moments before it was read. */
		if (device->has_load_gauge && gpu->step->dt_ns)
			gpu_load_add(&device->load, gpu->import, gpu->step->t_ns, gpu->step->dt_ns,
				     device->load_gauge);
	}
}

void gpu_sensors_break(struct gpu *gpu, int64_t end_ns, int64_t resume_ns)
{
	struct gpu_device *device;

	sensors_break(&gpu->sensors, gpu->import, end_ns, resume_ns);
	named_each(device, &gpu->devices) {
		bool by_residency = device->metrics.residency_causes;

		gpu_load_flush(&device->load, gpu->import);
		gpu_throttling_set(&device->throttling, gpu->import,
				   by_residency ? device->metrics_ns : end_ns, THROTTLE_UNKNOWN);
		/* What residencies told of the past does not go on after a gap. */
		if (by_residency)
			named_free(&device->throttle_files, NULL);
		device->metrics = (struct amdgpu_metrics){ 0 };
		device->reasons_changed = true;
	}
}
