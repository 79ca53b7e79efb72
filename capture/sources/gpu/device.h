/* One GPU or NPU: when its clients may be read, and its sensors. */
#pragma once

#include "capture/core/source.h"
#include "format/gpu/sensors.h"

#include <sys/queue.h>

#define SLOW_SENSOR_NS NS_PER_S

enum read_policy {
	READ_ALWAYS,
	READ_SPARINGLY, /* a read of fdinfo wakes the device */
	READ_NEVER,
};

struct sensor_file {
	const struct gpu_sensor *sensor;
	char *path;
	char name[32]; /* in the view `sensors`; empty if it has no row there */
	int64_t next_ns;
};

/* Each time here is the deadline of a frame. */
struct device {
	TAILQ_ENTRY(device) link;
	unsigned users; /* how many nodes and holders point to it */
	bool present;	/* sysfs has a node of it */
	char driver[32];
	enum read_policy policy;
	int64_t highest_id; /* of its clients so far */

	bool due; /* its clients are to be read in this frame */
	bool asleep, resumed;
	int64_t read_ns;     /* when its clients were last due in a sample */
	int64_t activity_ns; /* when it last worked, resumed or gained a client */
	/* Until then it counts as busy, so that we may read the sensors that would wake it. */
	int64_t busy_until_ns;

	ARRAY(struct sensor_file) sensors;
	int64_t found_ns, next_search_ns;
	const char *load_path;	/* its figure for its own load, if reading that can wake it */
	int64_t awake_since_ns; /* when it was found, or last seen asleep */
	int64_t touched_ns;	/* when we last read the sensors that can wake it, or -1 */
	char path[];
};

struct device *device_new(const struct source *source, struct span path);
void device_free(struct device *device);
void device_set_driver(struct device *device, struct span driver);

/* Decides device->due. */
void device_start_frame(struct device *device, struct source *source);
/* Reads its runtime status anew. */
bool device_is_awake(struct device *device, struct source *source);
/* Whether fdinfo may be read this very moment. */
bool device_may_read(struct device *device, struct source *source);
/* Call it when the device's node is opened, when it resumes, and when it gains a client. */
void device_note_activity(struct device *device, const struct source *source);
/* Call it when a client's busy counters have moved, or a ROCm process is using it. */
void device_note_work(struct device *device, const struct source *source);

/* The rest is in sensors.c. This looks for sensor files, if it is time to: 0 or -ENOMEM. */
int device_find_sensors(struct device *device, struct source *source);
void device_read_sensors(struct device *device, struct source *source);
void device_forget_sensors(struct device *device, struct source *source);
