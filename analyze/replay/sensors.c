#include "analyze/replay/sensors.h"

#include <math.h>
#include <stdlib.h>

struct sensor_state {
	struct buffer path, name, word, text;
	const char *device, *unit;
	struct value value; /* its type is 0 if there is no value, and for a running total */
	int error;	    /* the errno of a failed read, or 0 */
	int64_t since_ns;
	double count; /* the last reading of a running total, or NaN */
	int64_t read_ns;
};

struct value sensor_parse(struct span content)
{
	int64_t integer;
	double real;

	if (span_to_i64(content, &integer) == 0 && integer != UNKNOWN)
		return INT(integer);
	/*
	 * Only text with a decimal point becomes a real. A hex mask or a long serial number would
	 * lose digits as one, so it stays text.
	 */
	if (content.size && memchr(content.data, '.', content.size) &&
	    span_to_double(content, &real) == 0)
		return REAL(real);
	return SPAN(span_trim(content));
}

static void sensor_free(void *pointer)
{
	struct sensor_state *sensor = pointer;

	if (!sensor)
		return;
	buffer_free(&sensor->path);
	buffer_free(&sensor->name);
	buffer_free(&sensor->word);
	buffer_free(&sensor->text);
	free(sensor);
}

static struct sensor_state *sensor_get(struct sensors *sensors, const char *path,
				       const struct sensor_label *label)
{
	struct sensor_state *sensor = map_get(&sensors->by_path, span_of(path));

	if (sensor)
		return sensor;
	sensor = allocate(sizeof(*sensor));
	buffer_set(&sensor->path, span_of(path));
	buffer_set(&sensor->name, span_of(label->name));
	buffer_set(&sensor->word, label->word);
	map_put(&sensors->by_path, buffer_span(&sensor->path), sensor);
	sensor->device = label->device;
	sensor->unit = label->unit;
	sensor->count = NAN;
	return sensor;
}

static void put_row(const struct sensor_state *sensor, struct import *import, int64_t end_ns,
		    struct value value)
{
	if (sensor->error)
		import_problem(import, SOURCE_FILES, "unreadable", sensor->since_ns,
			       end_ns - sensor->since_ns, "%s could not be read: %s.",
			       buffer_text(&sensor->path), strerror(sensor->error));
	else if (value.type)
		db_run_later(
			import->db,
			"INSERT INTO stored_sensors (recording, t_ns, dt_ns, device, name, value, "
			"unit, label) VALUES (?, ?, ?, ?, ?, ?, ?, nullif(?, ''))",
			INT(import->recording), INT(sensor->since_ns),
			INT(end_ns - sensor->since_ns), TEXT(sensor->device),
			TEXT(buffer_text(&sensor->name)), value, TEXT(sensor->unit),
			TEXT(buffer_text(&sensor->word)));
}

void sensors_set(struct sensors *sensors, struct import *import, const char *path,
		 const struct sensor_label *label, int64_t now_ns, struct value value)
{
	struct sensor_state *sensor = sensor_get(sensors, path, label);

	if (!sensor->error && value.type == sensor->value.type &&
	    value.integer == sensor->value.integer && value.real == sensor->value.real &&
	    span_equal(value.bytes, sensor->value.bytes))
		return;
	if (now_ns > sensor->since_ns)
		put_row(sensor, import, now_ns, sensor->value);
	buffer_set(&sensor->text, value.bytes);
	sensor->error = 0;
	sensor->value = value;
	sensor->value.bytes = buffer_span(&sensor->text);
	sensor->since_ns = now_ns;
}

struct sensor_rise sensors_count(struct sensors *sensors, struct import *import, const char *path,
				 const struct sensor_label *label, int64_t now_ns, int64_t read_ns,
				 double count)
{
	struct sensor_state *sensor = sensor_get(sensors, path, label);
	struct sensor_rise rise = { 0 };

	/* A total that fell was reset, so its rise is unknown and it gets no row. */
	if (count >= sensor->count && read_ns > sensor->read_ns && now_ns > sensor->since_ns) {
		rise.dt_ns = now_ns - sensor->since_ns;
		rise.per_s = (count - sensor->count) * 1e9 / (double)(read_ns - sensor->read_ns);
		put_row(sensor, import, now_ns, REAL(rise.per_s));
	}
	sensor->count = count;
	sensor->read_ns = read_ns;
	sensor->since_ns = now_ns;
	return rise;
}

void sensors_fail(struct sensors *sensors, struct import *import, const char *path, int64_t now_ns,
		  int error)
{
	struct sensor_state *sensor =
		sensor_get(sensors, path, &(struct sensor_label){ .name = path });

	if (error == sensor->error)
		return;
	if (now_ns > sensor->since_ns)
		put_row(sensor, import, now_ns, sensor->value);
	sensor->error = error;
	sensor->value = (struct value){ 0 };
	sensor->since_ns = now_ns;
}

void sensors_drop(struct sensors *sensors, struct import *import, const char *path, int64_t now_ns)
{
	struct sensor_state *sensor = map_remove(&sensors->by_path, span_of(path));

	if (sensor && now_ns > sensor->since_ns)
		put_row(sensor, import, now_ns, sensor->value);
	sensor_free(sensor);
}

void sensors_break(struct sensors *sensors, struct import *import, int64_t end_ns,
		   int64_t resume_ns)
{
	struct sensor_state *sensor;
	size_t cursor = 0;

	while ((sensor = map_next(&sensors->by_path, &cursor))) {
		put_row(sensor, import, end_ns, sensor->value);
		sensor->since_ns = resume_ns;
		sensor->count = NAN;
	}
}

void sensors_free(struct sensors *sensors)
{
	map_free(&sensors->by_path, sensor_free);
}
