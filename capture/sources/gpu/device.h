/* One GPU or NPU: when its clients may be read, and its sensors. */
#pragma once

#include "capture/core/source.h"
#include "format/gpu/sensors.h"

#include <sys/queue.h>

enum read_policy {
	READ_ALWAYS,
	READ_SPARINGLY, /* a read of fdinfo wakes the device */
	READ_NEVER,
};

struct sensor_file {
	const struct gpu_sensor *sensor;
	char *path;
	int64_t next_ns;
};

/* Times are deadlines of frames. */
struct device {
	TAILQ_ENTRY(device) link;
	unsigned users; /* nodes and holders */
	bool present;	/* sysfs has a node of it */
	char driver[32];
	enum read_policy policy;

	bool due; /* its clients are to be read in this frame */
	bool asleep, resumed;
	int64_t read_ns;     /* when they last were */
	int64_t activity_ns; /* when it last worked, resumed or gained a client */
	int64_t busy_until_ns;

	ARRAY(struct sensor_file) sensors;
	int64_t found_ns, next_search_ns;
	char path[];
};

struct device *device_new(const struct source *source, struct span path);
void device_free(struct device *device);
void device_set_driver(struct device *device, struct span driver);

/* Decides device->due. */
void device_start_frame(struct device *device, struct source *source);
/* Whether fdinfo may be read this very moment. */
bool device_may_read(struct device *device, struct source *source);
/* Its node was opened, or it has a new client. */
void device_note_activity(struct device *device, const struct source *source);
/* A client's busy counters moved. */
void device_note_work(struct device *device, const struct source *source);

/* Looks for sensor files, if it is time to: 0 or -ENOMEM. */
int device_find_sensors(struct device *device, struct source *source);
void device_read_sensors(struct device *device, struct source *source);
void device_forget_sensors(struct device *device, struct source *source);
