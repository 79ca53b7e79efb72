/* The sysfs files that say what state a GPU is in: which to read, and what they mean. */
#pragma once

#include "format/base/buffer.h"

/* What a file holds. */
enum sensor_kind {
	SENSOR_LEVEL,	/* a number */
	SENSOR_RATE,	/* a counter, which is shown as its rise per second */
	SENSOR_WORD,	/* text, such as "active" */
	SENSOR_HIGHEST, /* a list of clocks, of which the highest is shown */
	/* These have no row in the view `sensors`. */
	SENSOR_DETAIL,	/* it tells how to take another file, as a label does */
	SENSOR_FLAG,	/* 1 while the cause that its name gives holds the clock down */
	SENSOR_METRICS, /* amdgpu's gpu_metrics */
};

/* What else the programs learn from it. */
enum sensor_role {
	ROLE_NONE,
	ROLE_STATUS,
	ROLE_PROFILING,
	ROLE_CLOCK,
	ROLE_MEDIA_CLOCK,
	ROLE_LOAD,
	ROLE_COOLING,
	ROLE_HOTSPOT_LIMIT,
};

enum sensor_trait {
	/* A read resumes the device, or restarts its idle timer. */
	SENSOR_WAKES = 1 << 0,
	/* It is read once a second, and not in every sample. */
	SENSOR_SLOW = 1 << 1,
	/* It hardly ever changes, so it is read only every few seconds. */
	SENSOR_SELDOM = 1 << 2,
	/* 0 is no reading: the clock is stopped, or the card does not have this sensor. */
	SENSOR_NEVER_0 = 1 << 3,
};

struct gpu_sensor {
	const char *driver; /* DRIVER in the device's uevent; NULL for any */
	/* A glob whose only wildcard is '*'. Unless it is absolute, it is below the device's
	 * folder. */
	const char *pattern;
	const char *name; /* "$N" stands for what the Nth wildcard matched */
	const char *unit;
	double scale;	 /* from the file's unit to @unit */
	unsigned traits; /* of enum sensor_trait */
	enum sensor_kind kind;
	enum sensor_role role;
};

/*
 * Ends with a row whose @pattern is NULL. If two of a device's files would give a sensor the same
 * name, the recorder reads only the one whose row comes first.
 */
extern const struct gpu_sensor gpu_sensors[];

static inline bool gpu_sensor_suits(const struct gpu_sensor *sensor, struct span driver)
{
	return !sensor->driver || span_is(driver, sensor->driver);
}

/* The row for a path as its pattern gives it, or NULL. Appends the sensor's name to @name. */
const struct gpu_sensor *gpu_sensor_find(struct span path, struct buffer *name);

/*
 * These read a list of clocks, which is "200000000 800000000" in devfreq and has lines such as
 * "1: 789Mhz *" in amdgpu's pp_dpm_* files. They give the highest, and the one marked with '*'.
 */
bool gpu_clock_list_highest(struct span text, int64_t *clock);
bool gpu_clock_list_current(struct span text, int64_t *clock);
/* The name of the device that a cooling device slows down, from its `type`; empty if none. */
struct span gpu_cooled_device(struct span type);

/* Which clock an engine runs on. */
enum engine_clock {
	ENGINE_CLOCK_MAIN,
	ENGINE_CLOCK_MEDIA,  /* the device's media clock if it has one, and else the main one */
	ENGINE_CLOCK_UNREAD, /* one of its own, which is not recorded */
};

enum engine_clock gpu_engine_clock(struct span driver, struct span engine);
