/* The rule cpu_bound: a GPU's main user had a thread at the limit of one CPU, and the GPU had room.
 */
#include "analyze/sources/system/report.h"

#include "analyze/report/humanize.h"

#include <math.h>
#include <stdlib.h>

#define THREAD_FULL 0.9
#define BOUND_LEAST_NS (5 * NS_PER_S)
#define GPU_HAS_ROOM 0.8
/* A process that gives the GPU less work than this is busy with something else. */
#define GPU_IN_USE 0.15
#define MAIN_USER_SHARE 0.5
/* A process whose memory grows by both of these in a stretch is loading, and not yet drawing. */
#define LOADING_SHARE 0.1
#define LOADING_BYTES (64 << 20)
#define LOADING_MOST_NS NS_PER_MINUTE
/* We look at the GPU in this many stretches of a report, the longest first. */
#define STRETCHES_MOST 100

/* A time in which a process had a full thread. */
struct full_thread {
	const char *comm;
	int64_t pid, t_ns, end_ns;
};

struct full_threads {
	ARRAY(struct full_thread);
};

/* The longest time for which one process held one engine back, and how often it did. */
struct holdup {
	const char *comm, *device, *engine;
	int64_t pid, t_ns, dt_ns;
	double load;
	struct series *times;
};

struct holdups {
	ARRAY(struct holdup);
};

static int compare_lengths(const void *left, const void *right)
{
	const struct full_thread *a = left, *b = right;
	int64_t order = (b->end_ns - b->t_ns) - (a->end_ns - a->t_ns);

	order = order ?: a->t_ns - b->t_ns ?: a->pid - b->pid;
	return (order > 0) - (order < 0);
}

static void drop_if_short(struct full_threads *threads)
{
	const struct full_thread *last =
		threads->count ? &threads->items[threads->count - 1] : NULL;

	if (last && last->end_ns - last->t_ns < BOUND_LEAST_NS)
		threads->count--;
}

/* The view by minute says where to look. An interval too short for a share interrupts nothing. */
static struct full_threads find_full_threads(struct gathering *g)
{
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT u.comm, u.pid, u.t_ns, u.dt_ns FROM (SELECT DISTINCT t_ns / 60000000000 * 60000000000"
		" AS from_ns FROM process_usage_by_minute WHERE recording = ?1 AND t_ns < ?3"
		" AND t_ns > ?2 - 60000000000 AND peak_thread_share >= ?4) m"
		" CROSS JOIN process_usage u ON u.recording = ?1 AND u.t_ns >= max(m.from_ns, ?2)"
		" AND u.t_ns < min(m.from_ns + 60000000000, ?3)"
		" WHERE u.busiest_thread_share >= ?4 ORDER BY u.pid, u.t_ns",
		WINDOW_OF(g->report), REAL(THREAD_FULL));
	struct full_threads threads = { 0 };

	while (db_next(g->db, row)) {
		struct full_thread *last = threads.count ? &threads.items[threads.count - 1] : NULL;
		int64_t pid = column_int(row, 1), t_ns = column_int(row, 2);

		if (!last || last->pid != pid || t_ns - last->end_ns > NS_PER_S ||
		    strcmp(last->comm, column_text(row, 0)) != 0) {
			drop_if_short(&threads);
			last = APPEND(threads);
			*last = (struct full_thread){ gather_text(g, row, 0), pid, t_ns };
		}
		last->end_ns = MIN(t_ns + column_int(row, 3), g->report->window.to_ns);
	}
	drop_if_short(&threads);
	if (threads.count)
		qsort(threads.items, threads.count, sizeof(*threads.items), compare_lengths);
	return threads;
}

/* The GPUs' load in a stretch. Each track's names are a device and an engine. */
struct gpu_loads {
	struct tracks own, all;
};

static struct gpu_loads read_loads(struct gathering *g, const struct full_thread *thread)
{
	const struct track_query own = {
		"SELECT t_ns, dt_ns, sum(utilization) AS value, device, engine FROM gpu_usage"
		" WHERE" IN_WINDOW "AND pid = ?4 GROUP BY t_ns, device, engine",
		"SELECT min(t_ns), max(dt_ns), sum(utilization * dt_ns) / max(dt_ns) AS value, device,"
		" engine FROM gpu_usage_by_minute WHERE" IN_WINDOW
		"AND pid = ?4 GROUP BY t_ns / 60000000000, device, engine",
		.subject = { INT(thread->pid) },
	};
	static const struct track_query all = {
		"SELECT t_ns, dt_ns, utilization AS value, device, engine FROM gpu_device_usage"
		" WHERE" IN_WINDOW,
		"SELECT t_ns, dt_ns, utilization AS value, device, engine"
		" FROM gpu_device_usage_by_minute WHERE" IN_WINDOW,
	};

	return (struct gpu_loads){
		tracks_read_part(g->report, g->db, &own, thread->t_ns, thread->end_ns),
		tracks_read_part(g->report, g->db, &all, thread->t_ns, thread->end_ns),
	};
}

/* Whether the process was the main user of @own's device then, and no engine of that was full. */
static bool had_room(const struct gpu_loads *loads, const struct track *own, int64_t from_ns,
		     int64_t to_ns)
{
	double used = series_between(own->first, from_ns, to_ns).value, busiest = NAN;

	for (size_t i = 0; i < loads->all.count; i++)
		if (tracks_share(loads->all.items[i], own, 1))
			busiest = fmax(
				busiest,
				series_between(loads->all.items[i]->first, from_ns, to_ns).value);
	return used >= GPU_IN_USE && busiest < GPU_HAS_ROOM && used >= busiest * MAIN_USER_SHARE;
}

static bool grew(double first, double last)
{
	return last - first >= fmax(LOADING_BYTES, first * LOADING_SHARE);
}

static bool was_loading(struct gathering *g, int64_t pid, int64_t from_ns, int64_t to_ns)
{
	static const char *const levels[] = {
		"SELECT rss_bytes FROM process_usage WHERE recording = ?1 AND pid = ?2"
		" AND t_ns >= ?3 - 1000000000 AND t_ns < ?3 + 60000000000 AND t_ns + dt_ns >= ?3"
		" ORDER BY t_ns LIMIT 1",
		"SELECT sum(coalesce(resident_bytes, total_bytes)) FROM gpu_memory"
		" WHERE recording = ?1 AND pid = ?2 AND t_ns <= ?3 AND t_ns + dt_ns > ?3",
	};
	struct value recording = INT(g->report->window.recording);

	for (size_t i = 0; i < COUNT_OF(levels) && to_ns - from_ns <= LOADING_MOST_NS; i++)
		if (grew(db_real(g->db, levels[i], recording, INT(pid), INT(from_ns)),
			 db_real(g->db, levels[i], recording, INT(pid), INT(to_ns - 1))))
			return true;
	return false;
}

static void add_holdup(struct gathering *g, struct holdups *holdups,
		       const struct full_thread *thread, const struct track *own, int64_t from_ns,
		       int64_t to_ns)
{
	struct holdup *holdup = NULL;

	if (to_ns - from_ns < BOUND_LEAST_NS || was_loading(g, thread->pid, from_ns, to_ns))
		return;
	for (size_t i = 0; i < holdups->count; i++)
		if (holdups->items[i].pid == thread->pid)
			holdup = &holdups->items[i];
	if (!holdup) {
		holdup = APPEND(*holdups);
		*holdup = (struct holdup){ .pid = thread->pid, .times = report_series(g->report) };
	}
	series_add(holdup->times, (struct point){ from_ns, to_ns - from_ns });
	if (to_ns - from_ns > holdup->dt_ns)
		*holdup = (struct holdup){ thread->comm,
					   own->names[0],
					   own->names[1],
					   thread->pid,
					   from_ns,
					   to_ns - from_ns,
					   .load = series_between(own->first, from_ns, to_ns).value,
					   .times = holdup->times };
}

static void judge_stretch(struct gathering *g, struct holdups *holdups,
			  const struct full_thread *thread)
{
	struct gpu_loads loads = read_loads(g, thread);
	int64_t step_ns = MAX(NS_PER_S, (thread->end_ns - thread->t_ns) / 100000);
	int64_t from_ns = thread->t_ns;
	const struct track *own = NULL;

	for (size_t i = 0; i < loads.own.count; i++)
		if (!own || series_area(loads.own.items[i]->first) > series_area(own->first))
			own = loads.own.items[i];
	if (!own)
		return;
	for (int64_t t_ns = from_ns; t_ns < thread->end_ns; t_ns += step_ns) {
		if (had_room(&loads, own, t_ns, MIN(t_ns + step_ns, thread->end_ns)))
			continue;
		add_holdup(g, holdups, thread, own, from_ns, t_ns);
		from_ns = t_ns + step_ns;
	}
	add_holdup(g, holdups, thread, own, from_ns, thread->end_ns);
}

static void add_finding(struct gathering *g, const struct holdup *holdup)
{
	struct report *report = g->report;
	const char *process =
		report_text(report, "%s (pid %lld)", holdup->comm, (long long)holdup->pid);
	struct finding *finding = finding_add(g, process, holdup->t_ns, holdup->dt_ns);

	finding->title = report_text(report, "%s was held back by the CPU", process);
	finding->detail = report_text(
		report,
		"One of its threads used a whole CPU, while it kept the %s engine of %s only %s busy. "
		"Unless that thread spins while it waits, a faster GPU would not help.",
		holdup->engine, holdup->device, share_text(holdup->load));
	series_sort(holdup->times, false);
	if (holdup->times->count > 1) {
		finding->occurrences = holdup->times;
		finding->detail = report_text(report, "%s It happened %zu times, for %s in all.",
					      finding->detail, holdup->times->count,
					      units_time(series_known_ns(holdup->times)).text);
	}
	system_show_thread(g, finding, holdup->comm, holdup->pid);
}

void rule_cpu_bound(struct gathering *g)
{
	struct full_threads threads = find_full_threads(g);
	struct holdups holdups = { 0 };

	for (size_t i = 0; i < MIN(threads.count, STRETCHES_MOST); i++)
		judge_stretch(g, &holdups, &threads.items[i]);
	for (size_t i = 0; i < holdups.count; i++)
		add_finding(g, &holdups.items[i]);
	free(threads.items);
	free(holdups.items);
}
