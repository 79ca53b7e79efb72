/* The sysfs files that say what state a GPU is in: which to read, and what they mean. */
#pragma once

#include "format/base/buffer.h"

enum sensor_kind {
	SENSOR_LEVEL, /* a number */
	SENSOR_RATE,  /* a counter, read once a second and shown as its rise per second */
	SENSOR_WORD,  /* text, such as "active" */
};

struct gpu_sensor {
	const char *driver;  /* DRIVER in the device's uevent; NULL for any */
	const char *pattern; /* a glob below the device's folder, whose only wildcard is '*' */
	const char *name;    /* "$N" stands for what the Nth wildcard matched */
	const char *unit;
	double scale; /* from the file's unit to @unit */
	enum sensor_kind kind;
	bool wakes; /* a read resumes the device, or restarts its idle timer */
};

/* Ends with a row whose @pattern is NULL. */
extern const struct gpu_sensor gpu_sensors[];

static inline bool gpu_sensor_suits(const struct gpu_sensor *sensor, struct span driver)
{
	return !sensor->driver || span_is(driver, sensor->driver);
}

/* The row for a path below a device's folder, or NULL. Appends the sensor's name to @name. */
const struct gpu_sensor *gpu_sensor_find(struct span path, struct buffer *name);
