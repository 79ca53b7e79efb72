/* The system's model: machine.c writes the view system_usage, and processes.c process_usage. */
#include "analyze/replay/slow.h"
#include "analyze/sources/system/machine.h"
#include "analyze/sources/system/processes.h"
#include "analyze/sources/system/totals.h"

struct system_import {
	struct gauges gauges;
	struct cpu_users users;
};

static int system_start(void *state, struct import *import)
{
	struct system_import *system = state;

	gauges_start(&system->gauges, import);
	cpu_users_start(&system->users, import);
	return 0;
}

/* A sample can be read late. The pressures and processes are read with /proc/stat, or just before.
 */
static int64_t read_time(const struct step *step)
{
	const struct entry *stat = snapshot_get(step->snapshot, "/proc/stat");

	return stat ? MAX(stat->time_ns, step->now_ns) : step->now_ns;
}

/* A thermal zone fails whenever its part of the chip is off, which is no problem. */
static void report_failures(struct import *import, const struct step *step)
{
	static const char *const paths[] = { "/proc/stat", "/proc/meminfo", "/proc/vmstat" };

	for (size_t i = 0; step->dt_ns && i < COUNT_OF(paths); i++) {
		const struct entry *entry = snapshot_get(step->snapshot, paths[i]);

		if (entry && entry->kind == RECORD_ERROR)
			import_problem(import, SOURCE_SYSTEM, "unreadable", step->t_ns, step->dt_ns,
				       "%s could not be read: %s.", entry->name,
				       strerror((int)words_get(buffer_span(&entry->data), 0)));
	}
}

static int system_step(void *state, struct import *import, const struct step *step)
{
	struct system_import *system = state;

	if (!step->between)
		machine_step(&system->gauges, import, step, read_time(step));
	cpu_users_step(&system->users, import, step, read_time(step));
	report_failures(import, step);
	return 0;
}

/* @sql selects the figure and the time for which it is known, and no row if there is none. */
static void summarize(struct import *import, const char *metric, const char *sql)
{
	sqlite3_stmt *row = db_query(import->db, sql, INT(import->recording), INT(SOURCE_SYSTEM));

	while (db_next(import->db, row))
		summary_put(import, 0, "system", metric, column_real(row, 0), "bytes",
			    slow_coverage(import, SOURCE_SYSTEM, column_int(row, 1)));
}

static int system_finish(void *state, struct import *import)
{
	struct system_import *system = state;

	machine_break(&system->gauges, import);
	gauges_finish(&system->gauges, import);
	cpu_users_finish(&system->users, import);
	return 0;
}

void system_summarize(struct import *import)
{
	summarize(import, "least_available_bytes",
		  "SELECT min(least), sum(dt_ns), ?2 FROM system_usage_by_minute"
		  " WHERE recording = ?1 AND name = 'memory_available' GROUP BY recording");
	summarize(
		import, "process_peak_rss_bytes",
		"SELECT max(rss_bytes), (SELECT total(dt_ns) FROM stored_samples WHERE recording = ?1"
		" AND source = ?2) FROM process_usage_by_minute WHERE recording = ?1"
		" AND rss_bytes NOT NULL GROUP BY recording");
}

static void system_free(void *state)
{
	struct system_import *system = state;

	gauges_free(&system->gauges);
	cpu_users_free(&system->users);
}

const struct model system_model = {
	.is_slow = true,
	.lookback_ns = SHORT_LOOKBACK_NS,
	.size = sizeof(struct system_import),
	.start = system_start,
	.step = system_step,
	.finish = system_finish,
	.free = system_free,
};
