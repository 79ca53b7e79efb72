/* Rows of `sensors`: values that last until they change. */
#pragma once

#include "analyze/replay/model.h"

/* The sensors that have a value now, by the path they were read from. Starts as { 0 }. */
struct sensors {
	struct map by_path;
};

/* Its columns in the view. @device and @unit are borrowed, and may be NULL. */
struct sensor_label {
	const char *device, *name, *unit;
};

/* A file's content as an integer or a real if it is one, and else as text. */
struct value sensor_parse(struct span content);

/* The sensor has had @value since @now_ns. 0 or -ENOMEM. */
int sensors_set(struct sensors *sensors, struct import *import, const char *path,
		const struct sensor_label *label, int64_t now_ns, struct value value);
/* A counter, read at @read_ns, stood at @count: its rise per second ends a row at @now_ns. */
int sensors_count(struct sensors *sensors, struct import *import, const char *path,
		  const struct sensor_label *label, int64_t now_ns, int64_t read_ns, double count);
/* The file has failed with the errno @error since @now_ns: a problem in place of a row. */
int sensors_fail(struct sensors *sensors, struct import *import, const char *path, int64_t now_ns,
		 int error);
/* The sensor, if there is one, is unknown from @now_ns. */
void sensors_drop(struct sensors *sensors, struct import *import, const char *path, int64_t now_ns);
/* Ends every row at @end_ns. Whatever is not set or dropped at @resume_ns goes on from there. */
void sensors_break(struct sensors *sensors, struct import *import, int64_t end_ns,
		   int64_t resume_ns);
void sensors_free(struct sensors *sensors);
