/*
 * The rule memory_growing. It looks for a *rise*: a stretch of any length, anywhere in a process's
 * life, in which its memory grows steadily. Healthy programs have rises too, so a rise is a leak
 * only if none of these explains it:
 *
 *   a cache that warms up          grows ever more slowly             slows_down()
 *   a pool that fills and empties  gives about as much back           is_kept(), extremes_rise()
 *   buffers that come and go       wander up and down                 is_random_walk()
 *   a level that is being loaded   is soon over, and the work goes on lasted_too_long()
 *
 * Positions and lengths in this file count the steps of the history.
 */
#include "analyze/sources/gpu/report/processes/verdicts.h"

#include <math.h>
#include <stdlib.h>

#define RISE_LEAST_NS (20 * NS_PER_S)
#define RISE_LEAST_BYTES (16 << 20)
#define RISE_LEAST_SHARE 0.05
/* A rise is judged by the means of this many equal parts. One allocation moves two of them. */
#define RISE_PARTS 8

/* Loading may take this long. A cache that starts empty may take far longer to fill. */
#define LOADING_MOST_NS (3 * NS_PER_MINUTE)
#define FILLING_MOST_NS (30 * NS_PER_MINUTE)
/* A rise that ends by itself must have added this share to the memory. */
#define ENDED_LEAST_SHARE 0.5

struct growth {
	const struct process_history *history;
	double *sums; /* [i] is the sum of the first i steps */
	double count; /* of steps */
};

/* A rise, and the straight line that fits it best. */
struct rise {
	double from, to;
	double level, slope; /* in bytes, at position 0, and for each step */
};

static double sum_until(const struct growth *growth, double position)
{
	size_t step = (size_t)fmin(fmax(position, 0), growth->count - 1);

	return growth->sums[step] +
	       (position - (double)step) * growth->history->memory.items[step].held;
}

static double mean_of(const struct growth *growth, double from, double length)
{
	return (sum_until(growth, from + length) - sum_until(growth, from)) / length;
}

/* Cuts a stretch into @parts, and sets @gains to what each later part's mean adds. */
static void find_gains(const struct growth *growth, double from, double to, int parts,
		       double *gains)
{
	double part = (to - from) / parts, before = mean_of(growth, from, part);

	for (int i = 1; i < parts; i++) {
		double mean = mean_of(growth, from + i * part, part);

		gains[i - 1] = mean - before;
		before = mean;
	}
}

/* Whether the stretch rises by enough, with each part gaining at least a third of the mean gain. */
static bool is_steady(const struct growth *growth, double from, double to)
{
	double part = (to - from) / RISE_PARTS, first = mean_of(growth, from, part);
	double gain = (mean_of(growth, to - part, part) - first) / (RISE_PARTS - 1);
	double gains[RISE_PARTS - 1];

	if (gain * RISE_PARTS < fmax(RISE_LEAST_BYTES, RISE_LEAST_SHARE * first))
		return false;
	find_gains(growth, from, to, RISE_PARTS, gains);
	for (size_t i = 0; i < COUNT_OF(gains); i++)
		if (gains[i] < gain / 3)
			return false;
	return true;
}

static double line_at(const struct rise *rise, double position)
{
	return rise->level + rise->slope * position;
}

static double above_line(const struct growth *growth, const struct rise *rise, double step)
{
	return growth->history->memory.items[(size_t)step].held - line_at(rise, step + 0.5);
}

/*
 * Finds the exact ends of a steady stretch. It draws a line through the middle, and follows that
 * outwards until the memory has left it by more than it ever does in the middle.
 */
static struct rise fit_rise(const struct growth *growth, double from, double to)
{
	double third = (to - from) / 3, middle = (from + to) / 2, noise = 0;
	size_t first = (size_t)(middle - third), last = (size_t)(middle + third);
	struct rise rise = { (double)first, (double)last };

	rise.slope =
		(mean_of(growth, middle, third) - mean_of(growth, middle - third, third)) / third;
	rise.level = mean_of(growth, middle - third, 2 * third) - rise.slope * middle;
	for (size_t i = first; i < last; i++)
		noise = fmax(noise, fabs(above_line(growth, &rise, (double)i)));
	noise = 1.5 * noise + rise.slope / 2;
	while (rise.from > 0 && fabs(above_line(growth, &rise, rise.from - 1)) <= noise)
		rise.from--;
	/* A leak may speed up. */
	while (rise.to < growth->count && above_line(growth, &rise, rise.to) >= -noise)
		rise.to++;
	return rise;
}

static double length_of(const struct rise *rise)
{
	return rise->to - rise->from;
}

/* Whether each fifth of the stretch gains less than the one before, with no sudden end. */
static bool is_curved(const struct growth *growth, double from, double to)
{
	double gains[4];

	find_gains(growth, from, to, COUNT_OF(gains) + 1, gains);
	for (size_t i = 1; i < COUNT_OF(gains); i++)
		if (!(gains[i] > 0.25 * gains[i - 1] && gains[i] < 0.92 * gains[i - 1]))
			return false;
	return gains[COUNT_OF(gains) - 1] < 0.6 * gains[0];
}

/* A short piece of a curve looks straight, so this tries longer stretches around the rise too. */
static bool slows_down(const struct growth *growth, const struct rise *rise)
{
	for (double from = rise->from;; from = fmax(2 * from - rise->to, 0)) {
		for (double to = rise->to;; to = fmin(2 * to - rise->from, growth->count)) {
			if (is_curved(growth, from, to))
				return true;
			if (to == growth->count)
				break;
		}
		if (from == 0)
			return false;
	}
}

/* Whether the rise is at least twice as large as any lasting fall within @reach of it. */
static bool is_kept(const struct growth *growth, const struct rise *rise, double reach)
{
	double length = length_of(rise), part = length / RISE_PARTS, top = 0, fall = 0;
	double from = fmax(rise->from - reach, 0);
	/* A process frees its buffers as it exits. */
	double to = fmin(rise->to + reach, growth->count - growth->history->ended * part);

	for (int i = 0; from + (i + 2) * part / 2 <= to; i++) {
		double mean = mean_of(growth, from + i * part / 2, part);

		top = fmax(top, mean);
		fall = fmax(fall, top - mean);
	}
	return rise->slope * length >= 2 * fall;
}

struct extremes {
	double low, high;
};

static struct extremes extremes_of(const struct growth *growth, double from, double to)
{
	struct extremes found = { INFINITY, 0 };

	for (size_t i = (size_t)from; i < (size_t)to; i++) {
		found.low = fmin(found.low, growth->history->memory.items[i].held);
		found.high = fmax(found.high, growth->history->memory.items[i].held);
	}
	return found;
}

/* The means of a sawtooth can rise by the chance of where the parts are cut. Its extremes cannot.
 */
static bool extremes_rise(const struct growth *growth, const struct rise *rise)
{
	double quarter = length_of(rise) / 4;
	struct extremes first = extremes_of(growth, rise->from, rise->from + quarter);
	struct extremes last = extremes_of(growth, rise->to - quarter, rise->to);

	return fmax(last.low - first.low, last.high - first.high) >= 1.5 * rise->slope * quarter;
}

/*
 * Whether the rise may be the chance sum of random steps up and down. Such a walk strays from its
 * line by about the root of its summed squared steps, and seldom goes five times as far. Noise
 * around a line strays far less, and the steps of a sawtooth or of stairs go mostly one way.
 */
static bool is_random_walk(const struct growth *growth, const struct rise *rise)
{
	double before = above_line(growth, rise, rise->from), low = before, high = before;
	double squares = 0, falling_squares = 0;

	for (size_t i = (size_t)rise->from + 1; i < (size_t)rise->to; i++) {
		double now = above_line(growth, rise, (double)i), step = now - before;

		squares += step * step;
		falling_squares += step < 0 ? step * step : 0;
		low = fmin(low, now);
		high = fmax(high, now);
		before = now;
	}
	return fabs(falling_squares - squares / 2) < squares / 4 &&
	       sqrt(squares) < 2 * (high - low) &&
	       rise->slope * length_of(rise) < 5 * sqrt(squares);
}

/* Whether the memory was still growing when the process or the window ended. */
static bool goes_on(const struct growth *growth, const struct rise *rise)
{
	double rest = growth->count - rise->to;

	if (rest <= fmax(length_of(rise) / 20, 2))
		return true;
	return rest < length_of(rise) && mean_of(growth, rise->to + rest / 2, rest / 2) -
							 mean_of(growth, rise->to, rest / 2) >=
						 rise->slope * rest / 4;
}

static struct point time_of(const struct growth *growth, const struct rise *rise)
{
	int64_t t_ns = history_time_of(growth->history, (size_t)rise->from);

	return (struct point){ t_ns, history_time_of(growth->history, (size_t)rise->to) - t_ns };
}

static bool ends_in_halt(const struct growth *growth, struct point when, struct point halt)
{
	return halt.dt_ns && llabs(halt.t_ns - when.t_ns - when.dt_ns) <=
				     when.dt_ns / 4 + 2 * growth->history->step_ns;
}

/* Whether the rise took longer than loading does, given how it ended. */
static bool lasted_too_long(const struct growth *growth, const struct rise *rise, struct point halt)
{
	const struct process_history *history = growth->history;
	bool from_start = rise->from <= length_of(rise) / RISE_PARTS;
	struct point when = time_of(growth, rise);

	if (when.dt_ns < RISE_LEAST_NS)
		return false;
	/* A recording may end while a level is being loaded. */
	if (goes_on(growth, rise))
		return history->ended || length_of(rise) >= growth->count / 4 ||
		       when.dt_ns >= LOADING_MOST_NS;
	/* A server loads its data when it starts, and then waits. */
	if (ends_in_halt(growth, when, halt))
		return !(from_start && history->began) || when.dt_ns >= LOADING_MOST_NS;
	return when.dt_ns >= (from_start ? FILLING_MOST_NS : LOADING_MOST_NS) &&
	       rise->slope * length_of(rise) >= ENDED_LEAST_SHARE * line_at(rise, rise->from);
}

static bool is_leak(const struct growth *growth, const struct rise *rise, struct point halt)
{
	/* A long life has many places where chance can make a rise, but only one end. */
	bool is_last = goes_on(growth, rise) || ends_in_halt(growth, time_of(growth, rise), halt);
	double reach = is_last ? 6 * length_of(rise) : growth->count;

	return lasted_too_long(growth, rise, halt) && !slows_down(growth, rise) &&
	       is_kept(growth, rise, reach) && extremes_rise(growth, rise) &&
	       !is_random_walk(growth, rise);
}

/* Its value is the growth in bytes a second, and its peak the most memory. */
static struct point leak_of(const struct growth *growth, const struct rise *rise, struct point halt)
{
	struct point when = time_of(growth, rise);

	/* Under noise, the end of the work is known better than that of the rise. */
	if (!goes_on(growth, rise) && ends_in_halt(growth, when, halt))
		when.dt_ns = halt.t_ns - when.t_ns;
	when.peak = extremes_of(growth, rise->from, rise->to).high;
	when.value = rise->slope * NS_PER_S / (double)growth->history->step_ns;
	return when;
}

/* Cuts the rise to the steps around @middle that are not yet @judged, and marks those. */
static void claim_steps(struct rise *rise, size_t middle, bool *judged)
{
	size_t from = middle, to = middle;

	for (; from > (size_t)rise->from && !judged[from - 1]; from--)
		judged[from - 1] = true;
	for (; to < (size_t)rise->to && !judged[to]; to++)
		judged[to] = true;
	rise->from = (double)from;
	rise->to = (double)to;
}

/* Tries ever shorter stretches, so that a rise is judged whole and its parts are not judged again.
 */
static void find_leaks(const struct growth *growth, struct point halt, struct series *leaks)
{
	double least = fmax((double)RISE_LEAST_NS / (double)growth->history->step_ns, RISE_PARTS);
	double length = growth->count;
	bool *judged = allocate((size_t)growth->count);

	while (length >= least) {
		double part = length / RISE_PARTS;

		for (int i = 0; (i - 1) * part < growth->count - length; i++) {
			double from = fmax(growth->count - length - i * part, 0);
			size_t middle = (size_t)(from + length / 2);
			struct rise rise;

			if (judged[middle] || !is_steady(growth, from, from + length))
				continue;
			rise = fit_rise(growth, from, from + length);
			claim_steps(&rise, middle, judged);
			if (is_leak(growth, &rise, halt))
				series_add(leaks, leak_of(growth, &rise, halt));
		}
		length = length > least ? fmax(0.85 * length, least) : 0;
	}
	free(judged);
	series_sort(leaks, false);
}

static void tell_leaks(const struct process_history *history, const struct series *leaks)
{
	struct finding *verdict = verdict_add(history, RULE_MEMORY_GROWING, leaks);
	struct report *report = history->g->report;
	struct point when = longest_of(leaks);

	verdict->title =
		report_text(report, "The GPU memory of %s grew steadily", process_text(history));
	verdict->detail = report_text(report, "It rose by about %s a minute, to about %s on %s.%s",
				      units_size(60 * when.value).text, units_size(when.peak).text,
				      history->device, times_text(history, leaks, false));
	verdict_show_memory(history, verdict);
}

void judge_growth(const struct process_history *history, struct point halt)
{
	size_t count = history->memory.count;
	struct growth growth = { history, allocate((count + 1) * sizeof(double)), (double)count };
	double low = INFINITY, high = 0;
	struct series leaks = { 0 };

	for (size_t i = 0; i < count; i++) {
		double held = history->memory.items[i].held;

		growth.sums[i + 1] = growth.sums[i] + held;
		low = fmin(low, held);
		high = fmax(high, held);
	}
	if (high - low >= RISE_LEAST_BYTES)
		find_leaks(&growth, halt, &leaks);
	if (leaks.count)
		tell_leaks(history, &leaks);
	series_free(&leaks);
	free(growth.sums);
}
