/*
 * The rules gpu_stalled and work_stopped. Both are about a *pause*: a time in which a process is
 * known to have done no work on any engine of a GPU.
 *
 * Reading every sample of every process would cost more than the import. So the work is read by
 * minute, and only the minutes in which a pause may begin, end or hide are read sample by sample.
 */
#include "analyze/sources/gpu/report/processes/verdicts.h"

#include "analyze/report/humanize.h"
#include "format/gpu/driver_quirks.h"

#include <math.h>
#include <stdlib.h>

/* How many minutes of one process are searched for a stall that is shorter than a minute. */
#define STALL_LOOKS 8
/* A process that never worked may be in its first job, which some drivers credit when it ends. */
#define FIRST_JOB_MOST_NS (10 * NS_PER_S)
/* The least length of a pause, and of the work before it: if it is final, and if work resumed. */
#define STOP_LEAST_NS (10 * NS_PER_S)
#define RESUMED_LEAST_NS NS_PER_MINUTE
/* Steady work has no pause as long as this. */
#define STEADY_PAUSE_NS (2 * NS_PER_S)

static int64_t end_of(const struct point *point)
{
	return point->t_ns + point->dt_ns;
}

static double mean_of_minute(const struct series *minutes, size_t index)
{
	return index < minutes->count ? minutes->items[index].value : NAN;
}

static bool may_end_steady_work(const struct series *minutes, size_t index)
{
	return minutes->items[index].value + fmax(mean_of_minute(minutes, index - 1), 0) >=
	       WORKING_LEAST * STOP_LEAST_NS / NS_PER_MINUTE;
}

/* Marks the minutes that adjoin a long pause: the last with work, and those around the longest. */
static void choose_edges(const struct series *minutes, bool *chosen)
{
	size_t last = SIZE_MAX, before = 0, after = 0;

	for (size_t i = 0; i < minutes->count; i++) {
		if (minutes->items[i].value == 0)
			continue;
		if (last != SIZE_MAX && i - last > MAX(after - before, 1)) {
			before = last;
			after = i;
		}
		last = i;
	}
	if (after && may_end_steady_work(minutes, before))
		chosen[before] = chosen[after] = true;
	if (last != SIZE_MAX && may_end_steady_work(minutes, last))
		chosen[last] = true;
}

/* Of the minutes with work pending, marks those that fall furthest below their neighbours. */
static void choose_dips(const struct process_history *history, bool *chosen)
{
	const struct series *minutes = &history->minutes;

	for (int look = 0; look < STALL_LOOKS && history->pending.count; look++) {
		double lowest = INFINITY;
		size_t best = SIZE_MAX;

		for (size_t i = 0; i < minutes->count; i++) {
			const struct point *minute = &minutes->items[i];
			double around = fmax(mean_of_minute(minutes, i - 1),
					     mean_of_minute(minutes, i + 1));
			double share = minute->value / fmax(around, minute->value);

			if (!chosen[i] && share > 0 && share < lowest &&
			    series_between(&history->pending, minute->t_ns, end_of(minute)).dt_ns) {
				lowest = share;
				best = i;
			}
		}
		if (best != SIZE_MAX)
			chosen[best] = true;
	}
}

/* Fills @work with minutes and samples. Returns whether a minute that may hide a stall is left. */
static bool read_work(const struct process_history *history, struct series *work)
{
	const struct series *minutes = &history->minutes;
	bool *chosen = allocate(minutes->count + 1), hides = false;

	choose_edges(minutes, chosen);
	choose_dips(history, chosen);
	for (size_t i = 0; i < minutes->count; i++) {
		struct point minute = minutes->items[i];
		int64_t to_ns = MIN(end_of(&minute), history->to_ns);
		bool is_cut = minute.t_ns < history->from_ns || to_ns < end_of(&minute);

		if (minute.value > 0 && (chosen[i] || is_cut)) {
			history_read_samples(history, minute.t_ns,
					     (minute.t_ns / NS_PER_MINUTE + 1) * NS_PER_MINUTE,
					     work);
			continue;
		}
		minute.t_ns = MAX(minute.t_ns, history->from_ns);
		minute.dt_ns = to_ns - minute.t_ns;
		series_add(work, minute);
		hides |= minute.value > 0 &&
			 series_between(&history->pending, minute.t_ns, to_ns).dt_ns;
	}
	free(chosen);
	return hides;
}

/*
 * Some drivers count a job only when it ends, so the time before a client's last reading is unknown
 * if it had one pending. The counters stood still all the same. This adds that time to @work.
 */
static void add_unfinished_job(const struct process_history *history, struct series *work)
{
	int64_t t_ns = work->count ? end_of(&work->items[work->count - 1]) : history->from_ns;

	if (series_between(&history->pending, t_ns, history->to_ns).dt_ns >= STALL_LEAST_NS &&
	    db_int(history->g->db,
		   "SELECT EXISTS (SELECT * FROM problems WHERE recording = ?1 AND source = 'gpu'"
		   " AND kind = 'unfinished_job' AND t_ns <= ?2 AND t_ns + dt_ns >= ?3)",
		   INT(history->g->report->window.recording), INT(t_ns), INT(history->to_ns)) == 1)
		series_add(work, (struct point){ t_ns, history->to_ns - t_ns });
}

/* Whether the GPU was suspended. Its clients are not read then, so their active bytes are stale. */
static bool gpu_slept(const struct process_history *history, struct point when)
{
	return db_int(history->g->db,
		      "SELECT EXISTS (SELECT * FROM sensors WHERE" OVER_WINDOW
		      "AND device = ?4 AND name = 'runtime_status' AND value = 'suspended')",
		      INT(history->g->report->window.recording), INT(when.t_ns), INT(end_of(&when)),
		      TEXT(history->device)) == 1;
}

/* Whether any GPU worked in the first seconds of @when. */
static bool others_worked(const struct process_history *history, struct point when)
{
	return db_int(history->g->db,
		      "SELECT EXISTS (SELECT * FROM gpu_device_usage WHERE" IN_WINDOW
		      "AND busy_ns > 0)",
		      INT(history->g->report->window.recording), INT(when.t_ns),
		      INT(when.t_ns + MIN(when.dt_ns, 10 * NS_PER_S))) == 1;
}

/* Whether the process was seen without active buffers at some time from @from_ns to @to_ns. */
static bool was_inactive(const struct process_history *history, int64_t from_ns, int64_t to_ns)
{
	for (size_t i = 0; i < history->memory.count && history_time_of(history, i) < to_ns; i++)
		if (history_time_of(history, i) > from_ns && !history->memory.items[i].is_active)
			return true;
	return false;
}

/* Whether the buffers that were active during @when stand for work of this process. */
static bool is_own_work(const struct process_history *history, struct point when,
			int64_t first_work_ns)
{
	if (driver_quirks_find(span_of(history->driver))->active_while_idle &&
	    !was_inactive(history, first_work_ns, when.t_ns))
		return false;
	/* A compositor that draws a paused video's last frame keeps that shared buffer active. */
	if (!series_between(&history->pending_unshared, when.t_ns, end_of(&when)).dt_ns &&
	    others_worked(history, when))
		return false;
	return !gpu_slept(history, when);
}

struct pause_search {
	const struct process_history *history;
	struct series work, stalls, stops;
	int64_t first_work_ns;	/* the end of the history, until work is seen */
	int64_t last_work_ns;	/* UNKNOWN if there is no work */
	int64_t usual_pause_ns; /* the longest so far that followed work, and was no finding */
	size_t next_pending;	/* no stretch before this one overlaps a pause still to come */
};

/* Adds the parts of @pause that are stalls, and returns whether there was one. */
static bool find_stalls(struct pause_search *search, struct point pause)
{
	const struct process_history *history = search->history;
	const struct series *pending = &history->pending;
	size_t count = search->stalls.count;
	/* A long job is no stall, even if the driver shows no progress until it ends. */
	double least_ns = fmax(2 * history->longest_job_ns,
			       (double)MAX(STALL_LEAST_NS, 2 * history_interval_ns(history)));

	if (search->first_work_ns > pause.t_ns)
		least_ns = fmax(least_ns, FIRST_JOB_MOST_NS);
	for (size_t i = search->next_pending;
	     i < pending->count && pending->items[i].t_ns < end_of(&pause); i++) {
		struct point when = { MAX(pending->items[i].t_ns, pause.t_ns) };

		when.dt_ns = MIN(end_of(&pending->items[i]), end_of(&pause)) - when.t_ns;
		if ((double)when.dt_ns >= least_ns &&
		    is_own_work(history, when, search->first_work_ns))
			series_add(&search->stalls, when);
		search->next_pending = i;
	}
	return search->stalls.count > count;
}

/* Whether the process worked from @from_ns to @to_ns without a break. A minute's mean hides that.
 */
static bool was_steady(const struct process_history *history, int64_t from_ns, int64_t to_ns)
{
	int64_t break_ns = MAX(STEADY_PAUSE_NS, 2 * history_interval_ns(history));
	struct series samples = { 0 };

	history_read_samples(history, from_ns, to_ns, &samples);
	for (size_t i = 0; i < samples.count && samples.items[i].t_ns - from_ns < break_ns; i++)
		if (samples.items[i].value > 0)
			from_ns = end_of(&samples.items[i]);
	series_free(&samples);
	return to_ns - from_ns < break_ns;
}

/* Adds @pause if it is long, and follows steady work since @steady_ns. Its value is that work's. */
static void find_stop(struct pause_search *search, struct point pause, int64_t steady_ns,
		      bool resumed)
{
	const struct process_history *history = search->history;
	int64_t least_ns =
		MAX(resumed ? RESUMED_LEAST_NS : STOP_LEAST_NS, 3 * history_interval_ns(history));

	pause.value = series_between(&search->work, steady_ns, pause.t_ns).value;
	if (pause.dt_ns >= MAX(least_ns, 2 * search->usual_pause_ns) &&
	    (double)pause.dt_ns >= 2 * history->longest_job_ns && pause.value >= WORKING_LEAST &&
	    pause.t_ns - steady_ns >= least_ns &&
	    was_steady(history, pause.t_ns - least_ns, pause.t_ns))
		series_add(&search->stops, pause);
	else
		search->usual_pause_ns = MAX(search->usual_pause_ns, pause.dt_ns);
}

/* Unknown time ends a pause, but not a stretch of steady work. */
static void find_pauses(struct pause_search *search)
{
	const struct series *work = &search->work;
	int64_t steady_ns = UNKNOWN;

	for (size_t i = 0; i < work->count; i++)
		if (work->items[i].value > 0)
			search->last_work_ns = work->items[i].t_ns;
	for (size_t i = 0; i < work->count;) {
		struct point pause = { work->items[i].t_ns };

		for (; i < work->count && work->items[i].value == 0 &&
		       work->items[i].t_ns <= end_of(&pause);
		     i++)
			pause.dt_ns = end_of(&work->items[i]) - pause.t_ns;
		if (!pause.dt_ns) {
			search->first_work_ns = MIN(search->first_work_ns, pause.t_ns);
			steady_ns = steady_ns == UNKNOWN ? pause.t_ns : steady_ns;
			i++;
		} else if (pause.dt_ns >= STEADY_PAUSE_NS) {
			if (!find_stalls(search, pause) && steady_ns != UNKNOWN)
				find_stop(search, pause, steady_ns,
					  search->last_work_ns > pause.t_ns);
			steady_ns = UNKNOWN;
		}
	}
}

static void show_work(const struct pause_search *search, struct finding *verdict)
{
	struct series *evidence = verdict_show(search->history, verdict, "busy", AS_SHARE);

	if (evidence)
		series_add_all(evidence, &search->work);
}

static const char *outcome_text(const struct pause_search *search, struct point when)
{
	if (search->last_work_ns > when.t_ns)
		return "It worked again later.";
	return search->history->ended ? "It did not work again before it left the GPU."
				      : "It did not work again.";
}

static void tell_stalls(const struct pause_search *search, bool may_be_more)
{
	const struct process_history *history = search->history;
	struct finding *verdict = verdict_add(history, RULE_GPU_STALLED, &search->stalls);
	struct point when = longest_of(&search->stalls);
	struct report *report = history->g->report;
	bool may_be_one_job = search->last_work_ns < when.t_ns &&
			      driver_quirks_find(span_of(history->driver))->credits_jobs_late;

	verdict->title = report_text(report, "The GPU work of %s stalled", process_text(history));
	verdict->detail = report_text(
		report, "It had work pending on %s, and made no progress for %s. %s%s%s",
		history->device, units_time(when.dt_ns).text, outcome_text(search, when),
		may_be_one_job ? " On this driver, one very long job looks the same." : "",
		times_text(history, &search->stalls, may_be_more));
	show_work(search, verdict);
}

static void tell_stops(const struct pause_search *search)
{
	const struct process_history *history = search->history;
	struct finding *verdict = verdict_add(history, RULE_WORK_STOPPED, &search->stops);
	struct point when = longest_of(&search->stops);
	struct report *report = history->g->report;

	verdict->title = report_text(report, "The GPU work of %s stopped", process_text(history));
	verdict->detail = report_text(
		report, "It had kept %s busy %s of the time, and then lived on idle for %s. %s%s",
		history->device, share_text(when.value), units_time(when.dt_ns).text,
		outcome_text(search, when), times_text(history, &search->stops, true));
	show_work(search, verdict);
}

struct point judge_pauses(const struct process_history *history)
{
	struct pause_search search = { history, .first_work_ns = history->to_ns,
				       .last_work_ns = UNKNOWN };
	bool may_hide_stalls = read_work(history, &search.work);
	struct point halt;

	add_unfinished_job(history, &search.work);
	find_pauses(&search);
	if (search.stalls.count)
		tell_stalls(&search, may_hide_stalls);
	if (search.stops.count)
		tell_stops(&search);
	series_add_all(&search.stops, &search.stalls);
	halt = longest_of(&search.stops);
	series_free(&search.work);
	series_free(&search.stalls);
	series_free(&search.stops);
	return halt;
}
