#include "capture/sources/gpu/device.h"

#include "format/gpu/driver_quirks.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Once a READ_SPARINGLY device has been idle for IDLE_AFTER_NS, we read it only every
 * IDLE_PERIOD_NS, so that it can go to sleep.
 */
#define IDLE_AFTER_NS (2 * NS_PER_S)
#define IDLE_PERIOD_NS (5 * NS_PER_S)

#define FAST_SENSOR_NS (100 * NS_PER_MS)
#define SLOW_SENSOR_NS NS_PER_S
/*
 * A driver registers hwmon and devfreq after its nodes, so we search a new device for sensors
 * often, and less often as it gets older.
 */
#define SENSOR_SEARCH_MIN_NS NS_PER_S
#define SENSOR_SEARCH_MAX_NS (30 * NS_PER_S)

struct device *device_new(const struct source *source, struct span path)
{
	struct device *device = calloc(1, sizeof(*device) + path.size + 1);

	if (!device)
		return NULL;
	memcpy(device->path, path.data, path.size);
	device->found_ns = device->read_ns = device->activity_ns = source->t_ns;
	device->busy_until_ns = -1;
	device->due = true;
	return device;
}

void device_free(struct device *device)
{
	for (size_t i = 0; i < device->sensors.count; i++)
		free(device->sensors.items[i].path);
	free(device->sensors.items);
	free(device);
}

void device_set_driver(struct device *device, struct span driver)
{
	const struct driver_quirks *quirks = driver_quirks_find(driver);

	if (!driver.size)
		return;
	span_copy(driver, device->driver, sizeof(device->driver));
	if (quirks->read_can_crash)
		device->policy = READ_NEVER;
	else
		device->policy = quirks->read_wakes_device ? READ_SPARINGLY : READ_ALWAYS;
}

static bool is_awake(struct device *device, struct source *source)
{
	const struct entry *entry;
	char path[PATH_MAX];
	struct span status;
	bool asleep;

	snprintf(path, sizeof(path), "%s/power/runtime_status", device->path);
	source_describe(source, "%s", path);
	entry = snapshot_get(&source->snapshot, path);
	status = entry ? buffer_span(&entry->data) : span_of("");
	/* The status is "suspended" or "suspending". If we cannot read it, assume the same. */
	asleep = entry && (entry->kind == RECORD_ERROR || span_eat(&status, "suspend"));
	if (device->asleep && !asleep)
		device_note_activity(device, source);
	device->asleep = asleep;
	return !asleep;
}

bool device_may_read(struct device *device, struct source *source)
{
	return device->policy == READ_ALWAYS ||
	       (device->policy == READ_SPARINGLY && is_awake(device, source));
}

void device_start_frame(struct device *device, struct source *source)
{
	bool was_asleep = device->asleep;

	device->due = device_may_read(device, source);
	device->resumed = device->due && was_asleep;
	if (device->due && device->policy == READ_SPARINGLY)
		device->due = device->read_ns - device->activity_ns < IDLE_AFTER_NS ||
			      source->t_ns - device->read_ns >= IDLE_PERIOD_NS || source->last;
	if (device->due && !source->between)
		device->read_ns = source->t_ns;
}

void device_note_activity(struct device *device, const struct source *source)
{
	device->activity_ns = source->t_ns;
}

void device_note_work(struct device *device, const struct source *source)
{
	device->activity_ns = source->t_ns;
	device->busy_until_ns = source->t_ns + SLOW_SENSOR_NS;
}

struct sensor_search {
	struct device *device;
	const struct gpu_sensor *sensor;
};

static int add_sensor(UNUSED struct source *source, const char *path, void *arg)
{
	const struct sensor_search *search = arg;
	struct device *device = search->device;
	char *copy;

	for (size_t i = 0; i < device->sensors.count; i++)
		if (!strcmp(device->sensors.items[i].path, path))
			return 0;
	if (ARRAY_RESERVE(device->sensors, device->sensors.count + 1) < 0)
		return -ENOMEM;
	copy = strdup(path);
	if (!copy)
		return -ENOMEM;
	device->sensors.items[device->sensors.count++] =
		(struct sensor_file){ search->sensor, copy };
	return 0;
}

int device_find_sensors(struct device *device, struct source *source)
{
	int64_t period_ns = MIN((source->t_ns - device->found_ns) / 4, SENSOR_SEARCH_MAX_NS);
	char pattern[PATH_MAX];

	if (!device->present || source->t_ns < device->next_search_ns)
		return 0;
	device->next_search_ns = source->t_ns + MAX(period_ns, SENSOR_SEARCH_MIN_NS);
	for (const struct gpu_sensor *sensor = gpu_sensors; sensor->pattern; sensor++) {
		struct sensor_search search = { device, sensor };

		if (!gpu_sensor_suits(sensor, span_of(device->driver)))
			continue;
		snprintf(pattern, sizeof(pattern), "%s/%s", device->path, sensor->pattern);
		if (source_glob(source, pattern, add_sensor, &search) == -ENOMEM)
			return -ENOMEM;
	}
	return 0;
}

static void read_sensor(struct device *device, struct source *source, struct sensor_file *file)
{
	const struct gpu_sensor *sensor = file->sensor;
	bool only_while_busy = sensor->wakes && !source->options->wake_sensors;
	/* A counter loses nothing by being read seldom. */
	bool slow = sensor->wakes ? only_while_busy : sensor->kind == SENSOR_RATE;
	int64_t period_ns = slow ? SLOW_SENSOR_NS : FAST_SENSOR_NS;

	if (source->t_ns < file->next_ns && !source->last)
		return;
	if (only_while_busy &&
	    (source->t_ns >= device->busy_until_ns || !is_awake(device, source))) {
		source_gone(source, file->path);
		return;
	}
	file->next_ns = source->t_ns + period_ns;
	if (sensor->kind == SENSOR_RATE)
		source_read(source, "%s", file->path);
	else
		source_describe(source, "%s", file->path);
}

void device_read_sensors(struct device *device, struct source *source)
{
	for (size_t i = 0; i < device->sensors.count; i++)
		read_sensor(device, source, &device->sensors.items[i]);
}

void device_forget_sensors(struct device *device, struct source *source)
{
	while (device->sensors.count) {
		char *path = device->sensors.items[--device->sensors.count].path;

		source_gone(source, path);
		free(path);
	}
	device->found_ns = device->next_search_ns = source->t_ns;
}
