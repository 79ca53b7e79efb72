/*
 * Writes the view `sensors`, for the files source and for the GPUs' sysfs files.
 *
 * A sensor's value is a level: it holds until it changes. Its row is written when it changes, since
 * only then is the row's length known. Readings of 40, 40 and 41 at 0, 1 and 2 s give a row with
 * the value 40 from 0 to 2 s, and begin a row with the value 41.
 */
#pragma once

#include "analyze/replay/model.h"

/*
 * The sensors that have a value now, by the path they were read from. A source that reads no files
 * may give any text that is unique as the path. Starts as { 0 }.
 */
struct sensors {
	struct map by_path;
};

/*
 * A sensor's columns in the view. @device and @unit are borrowed, and may be NULL. Reports know a
 * GPU's clock by the name `frequency`, and its highest by `max_frequency`: see docs/sensors.md.
 */
struct sensor_label {
	const char *device, *name, *unit;
	struct span word; /* the column `label`; it is copied, and may be empty */
};

/* A file's content as an integer or a real if it is one, and else as text. */
struct value sensor_parse(struct span content);

/* The sensor has @value from @now_ns on. */
void sensors_set(struct sensors *sensors, struct import *import, const char *path,
		 const struct sensor_label *label, int64_t now_ns, struct value value);

struct sensor_rise {
	int64_t dt_ns; /* 0 if the rise is unknown */
	double per_s;
};

/*
 * For a file that holds a running total, such as energy. It held @count when it was read at
 * @read_ns. This writes a row that ends at @now_ns, with the rise per second since the last read,
 * and returns what it wrote.
 */
struct sensor_rise sensors_count(struct sensors *sensors, struct import *import, const char *path,
				 const struct sensor_label *label, int64_t now_ns, int64_t read_ns,
				 double count);
/* From @now_ns on, reading the file fails with errno @error. That time gets a `problems` row. */
void sensors_fail(struct sensors *sensors, struct import *import, const char *path, int64_t now_ns,
		  int error);
/* The sensor, if there is one, is unknown from @now_ns. */
void sensors_drop(struct sensors *sensors, struct import *import, const char *path, int64_t now_ns);
/*
 * Handles a gap, or the end of the run: ends every sensor's row at @end_ns. Each sensor goes on
 * with the same value from @resume_ns, unless the caller then sets or drops it.
 */
void sensors_break(struct sensors *sensors, struct import *import, int64_t end_ns,
		   int64_t resume_ns);
void sensors_free(struct sensors *sensors);
