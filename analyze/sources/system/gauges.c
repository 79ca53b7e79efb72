#include "analyze/sources/system/gauges.h"

#include <stdlib.h>

void gauges_start(struct gauges *gauges, struct import *import)
{
	gauges->levels = rows_new(import->db, "stored_system_levels");
}

struct gauge *gauges_get(struct gauges *gauges, struct import *import, const char *name,
			 const char *unit, double divisor)
{
	struct gauge *gauge = map_get(&gauges->by_name, span_of(name));
	size_t size = strlen(name) + 1;

	if (gauge)
		return gauge;
	gauge = allocate(sizeof(*gauge) + size);
	memcpy(gauge->name, name, size);
	map_put(&gauges->by_name, span_of(gauge->name), gauge);
	db_run(import->db,
	       "INSERT INTO stored_system_gauges (recording, name, unit, divisor) VALUES (?, ?, ?, ?)",
	       INT(import->recording), TEXT(name), TEXT(unit), REAL(divisor));
	gauge->id = sqlite3_last_insert_rowid(import->db->handle);
	gauge->reading = gauge->seen_ns = UNKNOWN;
	return gauge;
}

static bool same_minute(int64_t a_ns, int64_t b_ns)
{
	return a_ns / NS_PER_MINUTE == b_ns / NS_PER_MINUTE;
}

static void end_minute(struct import *import, struct gauge *gauge)
{
	if (!gauge->has_minute)
		return;
	db_run_later(
		import->db,
		"INSERT INTO stored_system_minutes (recording, gauge, t_ns, dt_ns, mean, least, peak)"
		" VALUES (?, ?, ?, ?, ?, ?, ?)",
		INT(import->recording), INT(gauge->id), INT(gauge->minute.t_ns),
		INT(gauge->minute.dt_ns),
		REAL(gauge->minute.dt_ns ? gauge->minute.area / (double)gauge->minute.dt_ns
					 : (double)gauge->minute.peak),
		INT(gauge->minute.least), INT(gauge->minute.peak));
	gauge->has_minute = false;
}

static void end_row(struct gauges *gauges, struct import *import, struct gauge *gauge)
{
	int64_t dt_ns = gauge->end_ns - gauge->t_ns, value = gauge->value;

	if (!gauge->has_row)
		return;
	rows_add(gauges->levels,
		 (int64_t[]){ import->recording, gauge->id, gauge->t_ns, dt_ns, value });
	gauge->has_row = false;
	if (!same_minute(gauge->minute.t_ns, gauge->t_ns))
		end_minute(import, gauge);
	if (!gauge->has_minute)
		gauge->minute = (typeof(gauge->minute)){ gauge->t_ns, 0, value, value };
	gauge->has_minute = true;
	gauge->minute.dt_ns += dt_ns;
	gauge->minute.area += (double)value * (double)dt_ns;
	gauge->minute.least = MIN(gauge->minute.least, value);
	gauge->minute.peak = MAX(gauge->minute.peak, value);
}

void gauge_hold(struct gauges *gauges, struct import *import, struct gauge *gauge, int64_t from_ns,
		int64_t to_ns, int64_t value)
{
	if (!gauge->has_row || gauge->end_ns != from_ns || gauge->value != value ||
	    (from_ns < to_ns && !same_minute(gauge->t_ns, from_ns))) {
		end_row(gauges, import, gauge);
		gauge->has_row = true;
		gauge->t_ns = from_ns;
		gauge->value = value;
	}
	gauge->end_ns = to_ns;
}

void gauges_finish(struct gauges *gauges, struct import *import)
{
	struct gauge *gauge;

	for (size_t cursor = 0; (gauge = map_next(&gauges->by_name, &cursor));) {
		end_row(gauges, import, gauge);
		end_minute(import, gauge);
	}
	rows_flush(gauges->levels);
}

static void gauge_free(void *gauge)
{
	free(((struct gauge *)gauge)->path);
	free(gauge);
}

void gauges_free(struct gauges *gauges)
{
	map_free(&gauges->by_name, gauge_free);
	rows_free(gauges->levels);
}
