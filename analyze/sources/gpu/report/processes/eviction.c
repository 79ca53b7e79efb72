/*
 * The rule memory_evicted. When video memory is full, the kernel moves buffers to system memory,
 * where the GPU reaches them far more slowly. The process's video memory then falls, and its system
 * memory rises by as much. Buffers that the process frees make only the fall.
 */
#include "analyze/sources/gpu/report/processes/verdicts.h"

#include <math.h>

#define MOVED_LEAST_BYTES (128 << 20)
#define MOVED_LEAST_SHARE 0.15
/* The fall and the rise are of one move if the smaller is at least this share of the larger. */
#define MOVED_ALIKE 0.7
#define EVICTED_LEAST_NS (2 * NS_PER_S)
/* How much of an eviction is searched for work, sample by sample. */
#define WORK_SEARCHED_NS (20 * NS_PER_S)

static double moved_between(const struct memory_step *before, const struct memory_step *after)
{
	return fmin(before->video - after->video, after->system - before->system);
}

static bool is_move(const struct memory_step *before, const struct memory_step *after)
{
	double larger = fmax(before->video - after->video, after->system - before->system);

	return larger > 0 && moved_between(before, after) >= MOVED_ALIKE * larger;
}

/*
 * An idle process loses nothing by eviction, and a GPU that suspends evicts every process. Copying
 * does not count as work, since that is how a process parks its own buffers.
 */
static bool kept_working(const struct process_history *history, struct point when)
{
	/* The move may lie anywhere in its first step, and the work there may have come before. */
	int64_t from_ns = when.t_ns + history->step_ns, to_ns = when.t_ns + when.dt_ns;
	struct series samples = { 0 };
	bool worked;

	/* Minutes without enough work spare us the samples. */
	if (!(series_between(&history->minutes, from_ns, to_ns).peak >= WORKING_LEAST))
		return false;
	history_read_computing(history, from_ns, MIN(to_ns, from_ns + WORK_SEARCHED_NS), &samples);
	worked = series_mean(&samples) >= WORKING_LEAST;
	series_free(&samples);
	return worked;
}

/*
 * Adds each eviction to @times. Its value is the most bytes that were moved, and its peak the video
 * memory before. An eviction lasts until half of the least that counts is all that is still away.
 */
static void find_evictions(const struct process_history *history, struct series *times)
{
	const struct memory_step *steps = history->memory.items;
	size_t count = history->memory.count, before = 0;

	for (size_t i = 1; i < count; i++) {
		double least = fmax(MOVED_LEAST_BYTES, MOVED_LEAST_SHARE * steps[before].video);
		struct point when = { history_time_of(history, i), .peak = steps[before].video };

		if (!is_move(&steps[before], &steps[i])) {
			before = i;
			continue;
		}
		if (moved_between(&steps[before], &steps[i]) < least)
			continue;
		for (; i < count && moved_between(&steps[before], &steps[i]) >= least / 2; i++)
			when.value = fmax(when.value, moved_between(&steps[before], &steps[i]));
		when.dt_ns = history_time_of(history, i) - when.t_ns;
		if (when.dt_ns >= EVICTED_LEAST_NS && kept_working(history, when))
			series_add(times, when);
		before = i;
	}
}

static void tell_evictions(const struct process_history *history, const struct series *times)
{
	struct finding *verdict = verdict_add(history, RULE_MEMORY_EVICTED, times);
	struct series *evidence = verdict_show(history, verdict, "video memory", AS_SIZE);
	struct report *report = history->g->report;
	struct point when = longest_of(times);

	verdict->title =
		report_text(report, "The video memory of %s was evicted", process_text(history));
	verdict->detail = report_text(
		report, "%s of its %s on %s moved to system memory while it was working.%s",
		units_size(when.value).text, units_size(when.peak).text, history->device,
		times_text(history, times, false));
	for (size_t i = 0; evidence && i < history->memory.count; i++) {
		int64_t t_ns = history_time_of(history, i);

		series_add(evidence, (struct point){ t_ns, history_time_of(history, i + 1) - t_ns,
						     history->memory.items[i].video });
	}
}

void judge_eviction(const struct process_history *history)
{
	struct series times = { 0 };

	find_evictions(history, &times);
	if (times.count)
		tell_evictions(history, &times);
	series_free(&times);
}
