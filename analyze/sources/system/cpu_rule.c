/*
 * The rule cpu_bound: a GPU's main user had a thread at the limit of one CPU, and the GPU had room.
 * A thread that spins while it waits, or that nothing waits for, looks the same. So the finding is
 * a limit only if the process's GPU work fell when the thread reached its limit, and else a note.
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
/* The work fell if it is at most this share of what it was, both at once and over a longer time. */
#define FALLEN_SHARE 0.75
#define AT_ONCE_NS (2 * NS_PER_S)
#define LASTING_NS (10 * NS_PER_S)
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

/* A process's GPU memory at one time. It is NaN if that is unknown, or has not been read yet. */
struct memory_probe {
	int64_t pid, t_ns;
	double gpu_bytes;
};

/* A part of a full thread's time in which the GPU had room. It is a holdup unless it was loading.
 */
struct suspect {
	const struct full_thread *thread;
	const struct track *own; /* the process's load on the engine that it used most */
	int64_t from_ns, to_ns;
	struct memory_probe first, last;
};

struct suspects {
	ARRAY(struct suspect);
};

/* The longest time for which one process held one engine back, and how often it did. */
struct holdup {
	const char *comm, *device, *engine;
	int64_t pid, t_ns, dt_ns;
	double load;
	double work_left; /* as a share of the work before; NaN unless that fell */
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

static bool may_be_loading(const struct suspect *suspect)
{
	return suspect->to_ns - suspect->from_ns <= LOADING_MOST_NS;
}

static bool grew(double first, double last)
{
	return last - first >= fmax(LOADING_BYTES, first * LOADING_SHARE);
}

static int compare_probes(const void *left, const void *right)
{
	const struct memory_probe *a = *(struct memory_probe *const *)left;
	const struct memory_probe *b = *(struct memory_probe *const *)right;

	return (a->t_ns > b->t_ns) - (a->t_ns < b->t_ns);
}

/* The place of the first of @probes, which are in order of time, that is not before @t_ns. */
static size_t first_probe_from(struct memory_probe *const *probes, size_t count, int64_t t_ns)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (probes[middle]->t_ns < t_ns)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* gpu_memory cannot be searched by time, so one pass over it answers for all suspects. */
static void read_gpu_memory(struct gathering *g, struct suspects *suspects)
{
	ARRAY(struct memory_probe *) probes = { 0 };
	sqlite3_stmt *row;

	for (size_t i = 0; i < suspects->count; i++) {
		if (may_be_loading(&suspects->items[i])) {
			*APPEND(probes) = &suspects->items[i].first;
			*APPEND(probes) = &suspects->items[i].last;
		}
	}
	if (!probes.count)
		return;
	qsort(probes.items, probes.count, sizeof(*probes.items), compare_probes);
	row = db_query(g->db,
		       "SELECT t_ns, dt_ns, pid, coalesce(resident_bytes, total_bytes) AS bytes"
		       " FROM gpu_memory WHERE recording = ? AND t_ns + dt_ns > ? AND t_ns <= ?"
		       " AND bytes NOT NULL",
		       INT(g->report->window.recording), INT(probes.items[0]->t_ns),
		       INT(probes.items[probes.count - 1]->t_ns));
	while (db_next(g->db, row)) {
		int64_t t_ns = column_int(row, 0), end_ns = t_ns + column_int(row, 1);

		for (size_t i = first_probe_from(probes.items, probes.count, t_ns);
		     i < probes.count && probes.items[i]->t_ns < end_ns; i++) {
			struct memory_probe *probe = probes.items[i];

			if (probe->pid == column_int(row, 2))
				probe->gpu_bytes = fmax(probe->gpu_bytes, 0) + column_real(row, 3);
		}
	}
	free(probes.items);
}

static double rss_at(struct gathering *g, const struct memory_probe *probe)
{
	return db_real(
		g->db,
		"SELECT rss_bytes FROM process_usage WHERE recording = ?1 AND pid = ?2"
		" AND t_ns >= ?3 - 1000000000 AND t_ns < ?3 + 60000000000 AND t_ns + dt_ns >= ?3"
		" ORDER BY t_ns LIMIT 1",
		INT(g->report->window.recording), INT(probe->pid), INT(probe->t_ns));
}

static bool was_loading(struct gathering *g, const struct suspect *suspect)
{
	return may_be_loading(suspect) &&
	       (grew(suspect->first.gpu_bytes, suspect->last.gpu_bytes) ||
		grew(rss_at(g, &suspect->first), rss_at(g, &suspect->last)));
}

/* A governor lowers the clock as the work falls, so work is the busy share times the clock. */
static double work_left(struct gathering *g, int64_t pid, const struct track *own, int64_t t_ns,
			int64_t span_ns)
{
	static const char *const factors[] = {
		"SELECT total(utilization * dt_ns) / (max(t_ns + dt_ns) - min(t_ns)) FROM gpu_usage"
		" WHERE" IN_WINDOW "AND device = ?4 AND engine = ?5 AND pid = ?6",
		"SELECT avg(freq_hz), ?6 FROM gpu_device_usage WHERE" IN_WINDOW
		"AND device = ?4 AND engine = ?5",
	};
	/* Threads are read once a second, so it may have been full for most of the second before.
	 */
	const int64_t starts_ns[] = { t_ns - NS_PER_S - span_ns, t_ns };
	double ratios[COUNT_OF(factors)];

	for (size_t f = 0; f < COUNT_OF(factors); f++) {
		double means[COUNT_OF(starts_ns)];

		for (size_t i = 0; i < COUNT_OF(starts_ns); i++)
			means[i] = db_real(g->db, factors[f], INT(g->report->window.recording),
					   INT(starts_ns[i]), INT(starts_ns[i] + span_ns),
					   TEXT(own->names[0]), TEXT(own->names[1]), INT(pid));
		ratios[f] = means[1] / means[0];
	}
	return ratios[0] * (isnan(ratios[1]) ? 1 : ratios[1]);
}

/* The share of its work that was left, if that fell as the thread reached its limit. Else NaN. */
static double find_fall(struct gathering *g, const struct full_thread *thread,
			const struct track *own, int64_t from_ns, int64_t to_ns)
{
	int64_t at_once_ns = MAX(AT_ONCE_NS, g->report->interval_ns);
	double left;

	if (from_ns - thread->t_ns > at_once_ns ||
	    !(work_left(g, thread->pid, own, from_ns, at_once_ns) <= FALLEN_SHARE))
		return NAN;
	left = work_left(g, thread->pid, own, from_ns,
			 MIN(MAX(LASTING_NS, at_once_ns), to_ns - from_ns));
	return left <= FALLEN_SHARE ? left : NAN;
}

/* A process has one holdup. It tells of the times at which the work fell, if there are any. */
static void add_holdup(struct gathering *g, struct holdups *holdups, const struct suspect *suspect)
{
	const struct full_thread *thread = suspect->thread;
	int64_t from_ns = suspect->from_ns, to_ns = suspect->to_ns;
	const struct track *own = suspect->own;
	struct holdup *holdup = NULL;
	double left;

	for (size_t i = 0; i < holdups->count; i++)
		if (holdups->items[i].pid == thread->pid)
			holdup = &holdups->items[i];
	left = find_fall(g, thread, own, from_ns, to_ns);
	if (holdup && isnan(left) && !isnan(holdup->work_left))
		return;
	if (!holdup || isnan(left) != isnan(holdup->work_left)) {
		holdup = holdup ?: APPEND(*holdups);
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
					   .work_left = left,
					   .times = holdup->times };
}

static void add_suspect(struct suspects *suspects, const struct full_thread *thread,
			const struct track *own, int64_t from_ns, int64_t to_ns)
{
	if (to_ns - from_ns >= BOUND_LEAST_NS)
		*APPEND(*suspects) = (struct suspect){ thread,
						       own,
						       from_ns,
						       to_ns,
						       .first = { thread->pid, from_ns, NAN },
						       .last = { thread->pid, to_ns - 1, NAN } };
}

static void find_suspects(struct gathering *g, struct suspects *suspects,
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
		add_suspect(suspects, thread, own, from_ns, t_ns);
		from_ns = t_ns + step_ns;
	}
	add_suspect(suspects, thread, own, from_ns, thread->end_ns);
}

static void add_finding(struct gathering *g, const struct holdup *holdup)
{
	struct report *report = g->report;
	const char *process =
		report_text(report, "%s (pid %lld)", holdup->comm, (long long)holdup->pid);
	struct finding *finding = finding_add(g, process, holdup->t_ns, holdup->dt_ns);
	const char *verdict = "The recording cannot tell whether the GPU waited for that thread: "
			      "one that spins, or works in the background, looks the same.";

	if (isnan(holdup->work_left))
		finding->severity = SEVERITY_NOTE;
	else
		verdict = report_text(
			report, "Its GPU work fell by %.0f %% as the thread reached that limit.",
			100 * (1 - holdup->work_left));
	finding->title = report_text(report, "%s %s held back by the CPU", process,
				     isnan(holdup->work_left) ? "may have been" : "was");
	finding->detail = report_text(
		report,
		"One of its threads used a whole CPU, while it kept the %s engine of %s only %s busy. %s",
		holdup->engine, holdup->device, share_text(holdup->load), verdict);
	series_sort(holdup->times, false);
	if (holdup->times->count > 1) {
		finding->occurrences = holdup->times;
		finding->detail = report_text(report, "%s It happened %zu times, for %s in all.",
					      finding->detail, holdup->times->count,
					      units_time(series_known_ns(holdup->times)).text);
	}
	system_show_thread(g, finding, holdup->comm, holdup->pid);
	finding->evidence.device = holdup->device;
}

void rule_cpu_bound(struct gathering *g)
{
	struct full_threads threads = find_full_threads(g);
	struct suspects suspects = { 0 };
	struct holdups holdups = { 0 };

	for (size_t i = 0; i < MIN(threads.count, STRETCHES_MOST); i++)
		find_suspects(g, &suspects, &threads.items[i]);
	read_gpu_memory(g, &suspects);
	for (size_t i = 0; i < suspects.count; i++)
		if (!was_loading(g, &suspects.items[i]))
			add_holdup(g, &holdups, &suspects.items[i]);
	for (size_t i = 0; i < holdups.count; i++)
		add_finding(g, &holdups.items[i]);
	free(threads.items);
	free(suspects.items);
	free(holdups.items);
}
