/*
 * Finds a device's sensor files and reads them.
 *
 * Reading some sensors resumes the device or restarts its idle timer. If the device can sleep, we
 * read those only while it works. We know that it works from its clients' counters, from KFD, or
 * from its own figure for its load. Some work shows only in that figure, so we also take a "look"
 * now and then at a device that has one and is awake. Looks are further apart than the idle timer
 * is long, so an idle device falls asleep between two of them, and is then left alone.
 */
#include "capture/sources/gpu/device.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define FAST_SENSOR_NS (100 * NS_PER_MS)
#define SELDOM_SENSOR_NS (5 * NS_PER_S)
/* A file above this size is read seldom. The large versions of gpu_metrics hold counters. */
#define LARGE_FILE_SIZE 1024
/*
 * A driver registers hwmon and devfreq after its nodes, so we search a new device for sensors
 * often, and less often as it gets older.
 */
#define SENSOR_SEARCH_MIN_NS NS_PER_S
#define SENSOR_SEARCH_MAX_NS (30 * NS_PER_S)

#define FIRST_LOOK_NS NS_PER_S	 /* after the device is found or resumes */
#define USUAL_IDLE_TIMER_MS 5000 /* amdgpu's */
#define TIME_TO_SUSPEND_NS (2 * NS_PER_S)
#define WORKING_PERCENT 10

struct sensor_search {
	struct device *device;
	const struct gpu_sensor *sensor;
};

/* Whether @path lies in the folder of a cooling device that slows @device down. */
static bool cools(struct source *source, const char *path, const struct device *device)
{
	int folder_size = (int)(span_basename(span_of(path)).data - path);
	int fd = source_open(source, O_RDONLY, "%.*stype", folder_size, path);
	char type[NAME_MAX];
	ssize_t size;

	if (fd < 0)
		return false;
	size = read(fd, type, sizeof(type));
	close(fd);
	return size > 0 && span_equal(gpu_cooled_device((struct span){ type, size }),
				      span_basename(span_of(device->path)));
}

static bool has_sensor(const struct device *device, const char *path, const char *name)
{
	for (size_t i = 0; i < device->sensors.count; i++)
		if (!strcmp(device->sensors.items[i].path, path) ||
		    (*name && !strcmp(device->sensors.items[i].name, name)))
			return true;
	return false;
}

static int add_sensor(struct source *source, const char *path, void *arg)
{
	const struct sensor_search *search = arg;
	struct sensor_file file = { search->sensor };
	struct device *device = search->device;
	struct span relative = span_of(path);
	struct buffer name = { 0 };
	bool fits;

	if (file.sensor->pattern[0] != '/')
		fits = span_eat(&relative, device->path) && span_eat(&relative, "/");
	else
		fits = cools(source, path, device);
	/* glob(3) lets a '*' match more than the table means, as "1_cap" in power1_cap_max. */
	fits = fits && gpu_sensor_find(relative, &name) == file.sensor && !name.failed;
	span_copy(buffer_span(&name), file.name, sizeof(file.name));
	buffer_free(&name);
	if (!fits || has_sensor(device, path, file.name))
		return 0;
	if (ARRAY_RESERVE(device->sensors, device->sensors.count + 1) < 0)
		return -ENOMEM;
	file.path = strdup(path);
	if (!file.path)
		return -ENOMEM;
	device->sensors.items[device->sensors.count++] = file;
	if (file.sensor->role == ROLE_LOAD && file.sensor->traits & SENSOR_WAKES)
		device->load_path = file.path;
	return 0;
}

/* Forgets all files, or only those that no longer exist, whose names other files may then take. */
static void drop_sensors(struct device *device, struct source *source, bool all)
{
	size_t kept = 0;

	for (size_t i = 0; i < device->sensors.count; i++) {
		struct sensor_file file = device->sensors.items[i];

		if (!all && (snapshot_get(&source->snapshot, file.path) ||
			     !faccessat(source->root_fd, file.path + 1, F_OK, 0))) {
			device->sensors.items[kept++] = file;
			continue;
		}
		if (device->load_path == file.path)
			device->load_path = NULL;
		source_gone(source, file.path);
		free(file.path);
	}
	device->sensors.count = kept;
}

int device_find_sensors(struct device *device, struct source *source)
{
	int64_t period_ns = MIN((source->t_ns - device->found_ns) / 4, SENSOR_SEARCH_MAX_NS);
	char pattern[PATH_MAX];

	if (!device->present || source->t_ns < device->next_search_ns)
		return 0;
	device->next_search_ns = source->t_ns + MAX(period_ns, SENSOR_SEARCH_MIN_NS);
	drop_sensors(device, source, false);
	for (const struct gpu_sensor *sensor = gpu_sensors; sensor->pattern; sensor++) {
		struct sensor_search search = { device, sensor };

		if (!gpu_sensor_suits(sensor, span_of(device->driver)))
			continue;
		if (sensor->pattern[0] == '/')
			snprintf(pattern, sizeof(pattern), "%s", sensor->pattern);
		else
			snprintf(pattern, sizeof(pattern), "%s/%s", device->path, sensor->pattern);
		if (source_glob(source, pattern, add_sensor, &search) == -ENOMEM)
			return -ENOMEM;
	}
	return 0;
}

void device_forget_sensors(struct device *device, struct source *source)
{
	drop_sensors(device, source, true);
	device->found_ns = device->next_search_ns = source->t_ns;
}

/* The latest reading of a file in the device's folder power/. */
static struct span power_file(const struct device *device, const struct source *source,
			      const char *name)
{
	return span_trim(
		snapshot_data(&source->snapshot, RECORD_FILE, "%s/power/%s", device->path, name));
}

static bool can_sleep(const struct device *device, const struct source *source)
{
	char control[PATH_MAX];

	/* A kernel without power management has no such file. If it is unreadable, we cannot tell.
	 */
	snprintf(control, sizeof(control), "%s/power/control", device->path);
	return snapshot_get(&source->snapshot, control) &&
	       !span_is(power_file(device, source, "control"), "on") &&
	       !span_is(power_file(device, source, "runtime_status"), "unsupported");
}

static bool reports_load(const struct device *device, const struct source *source)
{
	int64_t percent;

	return !span_to_i64(snapshot_data(&source->snapshot, RECORD_FILE, "%s", device->load_path),
			    &percent) &&
	       percent >= WORKING_PERCENT;
}

static bool look_is_due(struct device *device, const struct source *source)
{
	int64_t timer_ms;

	if (!span_is(power_file(device, source, "runtime_status"), "active")) {
		device->awake_since_ns = source->t_ns;
		return false;
	}
	if (device->touched_ns < device->awake_since_ns)
		return source->t_ns >= device->awake_since_ns + FIRST_LOOK_NS;
	if (span_to_i64(power_file(device, source, "autosuspend_delay_ms"), &timer_ms) < 0)
		timer_ms = USUAL_IDLE_TIMER_MS;
	return (source->t_ns - device->touched_ns - TIME_TO_SUSPEND_NS) / NS_PER_MS >=
	       MAX(timer_ms, 0);
}

/* Whether the sensors that can wake the device are to be read in this sample. */
static bool may_touch(struct device *device, struct source *source)
{
	bool wanted;

	if (source->options->wake_sensors)
		return true;
	wanted = source->t_ns < device->busy_until_ns || !can_sleep(device, source) ||
		 (device->load_path &&
		  (reports_load(device, source) || look_is_due(device, source)));
	return wanted && device_is_awake(device, source);
}

static int64_t period_of(const struct sensor_file *file, const struct source *source)
{
	const struct entry *entry = snapshot_get(&source->snapshot, file->path);
	const struct gpu_sensor *sensor = file->sensor;

	if (sensor->traits & SENSOR_SELDOM || (entry && entry->data.size > LARGE_FILE_SIZE))
		return SELDOM_SENSOR_NS;
	if (sensor->traits & SENSOR_SLOW ||
	    (sensor->traits & SENSOR_WAKES && !source->options->wake_sensors))
		return SLOW_SENSOR_NS;
	return FAST_SENSOR_NS;
}

static bool is_due(const struct sensor_file *file, const struct source *source)
{
	/* A counter of busy time is also read at a mark, so that each phase gets its own part. */
	if (file->sensor->kind == SENSOR_RATE && file->sensor->role == ROLE_LOAD &&
	    source->t_ns % source->options->interval_ns)
		return true;
	return source->t_ns >= file->next_ns || source->last;
}

static void read_file(struct sensor_file *file, struct source *source)
{
	if (file->sensor->kind == SENSOR_RATE || file->sensor->kind == SENSOR_METRICS)
		source_read(source, "%s", file->path);
	else
		source_describe(source, "%s", file->path);
	file->next_ns = source->t_ns + period_of(file, source);
}

void device_read_sensors(struct device *device, struct source *source)
{
	struct sensor_file *files = device->sensors.items;
	bool some_wake = false, allowed;

	/* The harmless files come first, since they tell whether the device can sleep. */
	for (size_t i = 0; i < device->sensors.count; i++) {
		if (!is_due(&files[i], source))
			continue;
		if (files[i].sensor->traits & SENSOR_WAKES)
			some_wake = true;
		else
			read_file(&files[i], source);
	}
	if (!some_wake)
		return;
	allowed = may_touch(device, source);
	if (allowed)
		device->touched_ns = source->t_ns;
	for (size_t i = 0; i < device->sensors.count; i++) {
		if (!(files[i].sensor->traits & SENSOR_WAKES) || !is_due(&files[i], source))
			continue;
		if (allowed)
			read_file(&files[i], source);
		else
			source_gone(source, files[i].path);
	}
}
