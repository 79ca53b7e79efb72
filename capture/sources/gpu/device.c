#include "capture/sources/gpu/device.h"

#include "format/gpu/driver_quirks.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * Once a READ_SPARINGLY device has been idle for IDLE_AFTER_NS, we read it only every
 * IDLE_PERIOD_NS, so that it can go to sleep.
 */
#define IDLE_AFTER_NS (2 * NS_PER_S)
#define IDLE_PERIOD_NS (5 * NS_PER_S)

struct device *device_new(const struct source *source, struct span path)
{
	struct device *device = calloc(1, sizeof(*device) + path.size + 1);

	if (!device)
		return NULL;
	memcpy(device->path, path.data, path.size);
	device->found_ns = device->read_ns = device->activity_ns = source->t_ns;
	device->awake_since_ns = source->t_ns;
	device->busy_until_ns = device->touched_ns = -1;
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

bool device_is_awake(struct device *device, struct source *source)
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
	       (device->policy == READ_SPARINGLY && device_is_awake(device, source));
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
