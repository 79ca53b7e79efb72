#include "analyze/gate/estimate.h"

#include <math.h>

struct range baseline_range(const struct item *item, measure *get)
{
	struct range range = { 0, INFINITY, -INFINITY };
	double squares = 0;

	for (size_t run = 1; run < item->run_count; run++) {
		double value = get(item, run), step = value - range.mean;

		if (run == item->stray)
			continue;
		range.mean += step / (double)++range.count;
		squares += step * (value - range.mean);
		range.low = fmin(range.low, value);
		range.high = fmax(range.high, value);
	}
	range.deviation = range.count > 1 ? sqrt(squares / (double)(range.count - 1)) : 0;
	return range;
}

/*
 * A whole run mixes phases whose units of work cost different amounts, and phases with none. This
 * is what @run would have cost, per unit, had it done the new run's work in each phase.
 */
static double per_unit_of_new_work(const struct item *item, size_t run)
{
	const struct phase_of_run *whole = item->section->runs;
	double rest = item->runs[run].value, rest_work = whole[run].work;
	double new_rest_work = whole[0].work, cost = 0;

	for (const struct item *part = item->next_phase; part; part = part->next_phase) {
		const struct phase_of_run *phase = part->section->runs;
		double value = fmax(part->runs[run].value, 0);
		bool scales = phase[run].work > 0 && phase[0].work > 0;

		cost += scales ? value * phase[0].work / phase[run].work : value;
		rest -= value;
		rest_work -= fmax(phase[run].work, 0);
		new_rest_work -= fmax(phase[0].work, 0);
	}
	cost += rest_work > 0 && new_rest_work > 0 ? rest * new_rest_work / rest_work : rest;
	return cost / whole[0].work;
}

double cost_of(const struct item *item, size_t run)
{
	if (!item->runs[run].present)
		return NAN;
	if (!item->per_work)
		return item->runs[run].value;
	if (!*item->section->name)
		return per_unit_of_new_work(item, run);
	return item->runs[run].value / item->section->runs[run].work;
}

double clock_of(const struct item *item, size_t run)
{
	return item->runs[run].clock_hz;
}

double highest_cost_of(const struct item *item, size_t run)
{
	const struct figure *figure = &item->runs[run];

	if (!(item->metric->traits & METRIC_AMOUNT))
		return cost_of(item, run);
	/* Coverage may count the same lost time as @unread does, so the two are not added. */
	return cost_of(item, run) * fmax(1 / fmin(figure->coverage, 1), 1 + figure->unread);
}

double likely_cost_of(const struct item *item, size_t run)
{
	return (cost_of(item, run) + highest_cost_of(item, run)) / 2;
}

/* Student's t for two or three values would leave almost any gate without a verdict. */
#define HIGHEST_T 5

/* Student's t at 99 %, one-sided, for a deviation that was estimated from @count values. */
static double student_t(size_t count)
{
	static const double table[] = { 0,     0,     31.821, 6.965, 4.541, 3.747,
					3.365, 3.143, 2.998,  2.896, 2.821 };
	double freedom = (double)count - 1;

	if (count < COUNT_OF(table))
		return table[count];
	/* The start of its expansion around the normal distribution, which is good to 0.005 here.
	 */
	return 2.3263 + 3.729 / freedom + 5.72 / (freedom * freedom);
}

/* This is a prediction interval: the new run varies, and the baselines' mean is not exact either.
 */
static double margin_for(struct range baselines, double t)
{
	return t * baselines.deviation * sqrt(1 + 1 / (double)baselines.count);
}

double chance_margin(struct range baselines)
{
	return margin_for(baselines, fmin(student_t(baselines.count), HIGHEST_T));
}

double full_chance_margin(struct range baselines)
{
	return margin_for(baselines, student_t(baselines.count));
}

size_t find_stray(struct item *item, double least)
{
	double mean = baseline_range(item, likely_cost_of).mean, distance;
	size_t farthest = 1;
	struct range others;

	/* Of two baselines that differ, either could be the stray. */
	if (item->run_count < 4 || !isfinite(mean))
		return 0;
	for (size_t run = 2; run < item->run_count; run++)
		if (fabs(likely_cost_of(item, run) - mean) >
		    fabs(likely_cost_of(item, farthest) - mean))
			farthest = run;
	item->stray = farthest;
	others = baseline_range(item, likely_cost_of);
	item->stray = 0;
	distance = fabs(likely_cost_of(item, farthest) - others.mean);
	return distance > fmax(2 * chance_margin(others), least * others.mean) ? farthest : 0;
}
