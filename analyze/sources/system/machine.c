#include "analyze/sources/system/machine.h"

#include "analyze/sources/log/events.h"
#include "format/system/proc.h"

#include <math.h>
#include <stdio.h>

#define PERCENT_DIVISOR 100 /* shares are stored in hundredths of a percent */
#define VALUE_LIMIT (INT64_C(1) << 52)
#define NAME_SIZE 96

static const struct level_row {
	const char *name, *path, *key, *unit;
	int64_t factor;
} level_rows[] = {
	{ "memory_total", "/proc/meminfo", "MemTotal:", "bytes", 1024 },
	{ "memory_available", "/proc/meminfo", "MemAvailable:", "bytes", 1024 },
	{ "swap_free", "/proc/meminfo", "SwapFree:", "bytes", 1024 },
	{ "cma_total", "/proc/meminfo", "CmaTotal:", "bytes", 1024 },
	{ "cma_free", "/proc/meminfo", "CmaFree:", "bytes", 1024 },
	{ "cma_failures", "/proc/vmstat", "cma_alloc_fail", NULL, 1 },
	{ "oom_kills", "/proc/vmstat", "oom_kill", NULL, 1 },
};

/* Each counts the microseconds in which some task, or every task, had to wait. */
static const struct pressure_row {
	const char *name, *path, *key;
} pressure_rows[] = {
	{ "pressure_cpu", "/proc/pressure/cpu", "some" },
	{ "pressure_io", "/proc/pressure/io", "some" },
	{ "pressure_memory", "/proc/pressure/memory", "some" },
	{ "pressure_memory_full", "/proc/pressure/memory", "full" },
};

struct machine_step {
	struct gauges *gauges;
	struct import *import;
	const struct step *step;
};

static struct span file(const struct machine_step *m, const char *path)
{
	const struct entry *entry = snapshot_get(m->step->snapshot, path);

	return entry && entry->kind == RECORD_FILE ? buffer_span(&entry->data) : span_of("");
}

/* A level holds from the sample that read it to the next one. */
static void end_level(const struct machine_step *m, struct gauge *gauge, int64_t end_ns)
{
	if (gauge->reading != UNKNOWN && gauge->total == UNKNOWN)
		gauge_hold(m->gauges, m->import, gauge, gauge->since_ns, end_ns, gauge->reading);
	gauge->reading = UNKNOWN;
}

static void set_level(const struct machine_step *m, struct gauge *gauge, int64_t value)
{
	end_level(m, gauge, m->step->now_ns);
	gauge->reading = value;
	gauge->total = UNKNOWN;
	gauge->since_ns = gauge->seen_ns = m->step->now_ns;
}

/*
 * A share is the rise of @part divided by that of @total. An interval that is too short for one, as
 * after a mark, is joined to the next.
 */
static void set_share(const struct machine_step *m, const char *name, int64_t part, int64_t total)
{
	struct gauge *gauge = gauges_get(m->gauges, m->import, name, "%", PERCENT_DIVISOR);
	int64_t now_ns = gauge->seen_ns = m->step->now_ns;

	if (gauge->reading != UNKNOWN && now_ns - gauge->since_ns < SHARE_LEAST_NS)
		return;
	if (gauge->reading != UNKNOWN && total > gauge->total && part >= gauge->reading) {
		double share = (double)(part - gauge->reading) / (double)(total - gauge->total);

		gauge_hold(m->gauges, m->import, gauge, gauge->since_ns, now_ns,
			   llround(fmin(share, 1) * 100 * PERCENT_DIVISOR));
	}
	gauge->reading = part;
	gauge->total = total;
	gauge->since_ns = now_ns;
}

/* The log names the victim. Its model deletes this event again, unless it lacks the kill. */
static void note_kills(const struct machine_step *m, int64_t kills)
{
	char detail[96];

	snprintf(detail, sizeof(detail), "The kernel's count of OOM kills rose by %lld",
		 (long long)kills);
	kernel_event_put(m->import,
			 &(struct kernel_event){ m->step->t_ns, m->step->dt_ns, UNKNOWN,
						 EVENT_OOM_KILL, .detail = span_of(detail),
						 .fault = true, .basis = "counter" });
}

static void read_level(const struct machine_step *m, const struct level_row *row)
{
	int64_t value = proc_value(file(m, row->path), row->key);
	struct gauge *gauge;

	if (value < 0 || value >= VALUE_LIMIT)
		return;
	gauge = gauges_get(m->gauges, m->import, row->name, row->unit, 1);
	if (!strcmp(row->name, "oom_kills") && gauge->reading != UNKNOWN && value > gauge->reading)
		note_kills(m, value - gauge->reading);
	set_level(m, gauge, value * row->factor);
}

/* Zones of one type, such as acpitz, are told apart by the number of all but the first. */
static struct gauge *zone_gauge(const struct machine_step *m, const char *path, uint64_t number)
{
	struct span type =
		span_trim(snapshot_data(m->step->snapshot, RECORD_FILE, SYSTEM_ZONES "%llu/type",
					(unsigned long long)number));
	char name[NAME_SIZE];
	struct gauge *gauge;
	size_t size = snprintf(name, sizeof(name), "temperature/%.*s", (int)MIN(type.size, 40),
			       type.size ? type.data : "");

	for (size_t i = 0; i < size; i++)
		if (name[i] < ' ' || name[i] > '~')
			name[i] = '_';
	gauge = map_get(&m->gauges->by_name, span_of(name));
	if (!type.size || (gauge && strcmp(gauge->path, path) != 0))
		snprintf(name + size, sizeof(name) - size, "#%llu", (unsigned long long)number);
	gauge = gauges_get(m->gauges, m->import, name, "C", 1000);
	gauge->path = gauge->path ?: copy_text(span_of(path));
	return gauge;
}

static struct gauge *clock_gauge(const struct machine_step *m, const char *path UNUSED,
				 uint64_t number)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "cpu_clock/%llu", (unsigned long long)number);
	return gauges_get(m->gauges, m->import, name, "Hz", 1);
}

/* Each sensor of a kind is the file @leaf in a folder whose name is @prefix and a number. */
static const struct sensor_kind {
	const char *prefix, *leaf;
	int64_t factor;
	struct gauge *(*gauge)(const struct machine_step *m, const char *path, uint64_t number);
} sensor_kinds[] = {
	{ SYSTEM_CLOCKS, "scaling_cur_freq", 1000, clock_gauge },
	{ SYSTEM_ZONES, "temp", 1, zone_gauge },
};

static void read_sensor(const struct machine_step *m, const struct sensor_kind *kind,
			struct entry *entry)
{
	struct span rest = span_of(entry->name + strlen(kind->prefix)), digits;
	struct gauge *gauge = entry->user;
	uint64_t number;
	int64_t value;

	if (!span_cut(&rest, '/', &digits) || !span_is(rest, kind->leaf) ||
	    entry->kind != RECORD_FILE || span_to_i64(buffer_span(&entry->data), &value) < 0 ||
	    value <= -VALUE_LIMIT || value >= VALUE_LIMIT)
		return;
	if (!gauge && span_to_u64(digits, 10, &number) >= 0)
		gauge = entry->user = kind->gauge(m, entry->name, number);
	if (gauge && gauge->seen_ns != m->step->now_ns)
		set_level(m, gauge, value * kind->factor);
}

void machine_step(struct gauges *gauges, struct import *import, const struct step *step,
		  int64_t read_ns)
{
	const struct machine_step m = { gauges, import, step };
	struct cpu_ticks ticks;
	struct entry *entry;
	struct gauge *gauge;

	if (!step->dt_ns)
		machine_break(gauges, import);
	if (proc_parse_cpu(file(&m, "/proc/stat"), &ticks))
		set_share(&m, "cpu_busy", ticks.busy, ticks.all);
	for (size_t i = 0; i < COUNT_OF(pressure_rows); i++) {
		int64_t waited_us =
			proc_value(file(&m, pressure_rows[i].path), pressure_rows[i].key);

		if (waited_us >= 0)
			set_share(&m, pressure_rows[i].name, waited_us, read_ns / NS_PER_US);
	}
	for (size_t i = 0; i < COUNT_OF(level_rows); i++)
		read_level(&m, &level_rows[i]);
	for (size_t i = 0; i < COUNT_OF(sensor_kinds); i++)
		snapshot_each(entry, step->snapshot, sensor_kinds[i].prefix)
			read_sensor(&m, &sensor_kinds[i], entry);
	for (size_t cursor = 0; (gauge = map_next(&gauges->by_name, &cursor));)
		if (gauge->seen_ns != step->now_ns)
			end_level(&m, gauge, step->now_ns);
}

void machine_break(struct gauges *gauges, struct import *import)
{
	const struct machine_step m = { gauges, import };
	struct gauge *gauge;

	for (size_t cursor = 0; (gauge = map_next(&gauges->by_name, &cursor));)
		end_level(&m, gauge, gauge->since_ns);
}
