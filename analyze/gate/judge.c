#include "analyze/gate/judge.h"

#include "analyze/gate/evidence.h"

#include <math.h>

/* The item that is being judged, and what its verdict depends on. */
struct judging {
	struct item *item;
	size_t runs;
	double threshold;
	/* These two are true of the whole comparison, not of the one item. */
	bool process_vanished;
	double most_busy_ns;
};

/* The values that the baselines have for some measure. */
struct range {
	double mean, low, high;
};

typedef double measure(const struct item *item, size_t run);

static struct range baseline_range(const struct judging *judging, measure *get)
{
	struct range range = { 0, INFINITY, -INFINITY };

	for (size_t run = 1; run < judging->runs; run++) {
		double value = get(judging->item, run);

		range.mean += value;
		range.low = fmin(range.low, value);
		range.high = fmax(range.high, value);
	}
	range.mean /= (double)(judging->runs - 1);
	return range;
}

static double duration_of(const struct item *item, size_t run)
{
	return item->section->runs[run].duration_ns;
}

static double load_of(const struct item *item, size_t run)
{
	return item->runs[run].load;
}

/* 1 if the engine did most of its work saturated, however long it also stood idle. */
static double is_saturated(const struct item *item, size_t run)
{
	return item->runs[run].load >= SATURATED || item->runs[run].saturated_share > 0.5;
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

static double cost_of(const struct item *item, size_t run)
{
	if (!item->runs[run].present)
		return NAN;
	if (!item->per_work)
		return item->runs[run].value;
	if (!*item->section->name)
		return per_unit_of_new_work(item, run);
	return item->runs[run].value / item->section->runs[run].work;
}

/* What the cost would be if the time that is not known had been like the rest. */
static double full_cost_of(const struct item *item, size_t run)
{
	bool adds_up = item->metric->traits & METRIC_AMOUNT;

	return cost_of(item, run) / (adds_up ? fmin(item->runs[run].coverage, 1) : 1);
}

static size_t runs_with_work(const struct judging *judging)
{
	size_t count = 0;

	for (size_t run = 0; run < judging->runs; run++)
		count += judging->item->section->runs[run].work > 0;
	return count;
}

static bool is_instant(const struct judging *judging)
{
	return *judging->item->section->name && duration_of(judging->item, 0) < LEAST_PHASE_NS &&
	       baseline_range(judging, duration_of).high < LEAST_PHASE_NS;
}

/* For a gated busy time of the whole run, its largest value in any run. For other items, 0. */
static double gated_busy_ns(const struct judging *judging)
{
	const struct item *item = judging->item;
	double most = 0;

	if (item->gated && !*item->section->name && item->metric->traits & METRIC_BUSY_TIME)
		for (size_t run = 0; run < judging->runs; run++)
			most = fmax(most, item->runs[run].value);
	return most;
}

static bool is_small(const struct judging *judging)
{
	const struct item *item = judging->item;

	/* The benchmark itself matters, however long the rest of the job leaves the GPU idle. */
	if (gated_busy_ns(judging) >= fmax(judging->most_busy_ns / 2, NS_PER_S))
		return false;
	for (size_t run = 0; run < judging->runs; run++) {
		const struct figure *figure = &item->runs[run];
		double least = item->metric->least;

		if (item->metric->traits & METRIC_AMOUNT)
			least *= fmax(duration_of(item, run) / NS_PER_S, 1) * figure->coverage;
		if (figure->present &&
		    (figure->coverage < 0.5 || (figure->value >= least && figure->value != 0)))
			return false;
	}
	return true;
}

static const char *why_phase_is_missing(const struct judging *judging)
{
	for (size_t run = 0; run < judging->runs; run++)
		if (!judging->item->section->runs[run].present)
			return run ? "phase missing in a baseline" : "phase missing in the new run";
	return NULL;
}

static bool is_vanished_process(const struct judging *judging)
{
	const struct item *item = judging->item;

	for (size_t run = 1; run < judging->runs; run++)
		if (!item->runs[run].present)
			return false;
	return item->metric->traits & METRIC_OF_PROCESS && !*item->section->name &&
	       !item->runs[0].present && !is_small(judging);
}

static bool is_new_process(const struct judging *judging)
{
	const struct item *item = judging->item;

	/* If a process of the baselines has vanished, this may be the same one, renamed. */
	if (judging->process_vanished)
		return false;
	for (size_t run = 1; run < judging->runs; run++)
		if (item->runs[run].present || !item->section->runs[run].has_processes)
			return false;
	return item->metric->traits & METRIC_OF_PROCESS && item->runs[0].coverage >= LEAST_COVERAGE;
}

static const char *why_unknown(const struct judging *judging)
{
	for (size_t run = 0; run < judging->runs; run++) {
		const struct figure *figure = &judging->item->runs[run];

		if (!figure->present)
			return run ? "missing in a baseline" : "missing in the new run";
		if (figure->coverage < LEAST_COVERAGE - ROUNDING)
			return run ? "known for under 95 % of a baseline"
				   : "known for under 95 % of the new run";
	}
	return NULL;
}

static bool rises(const struct judging *judging, measure *get)
{
	struct range base = baseline_range(judging, get);
	double allowed = fmax(base.mean * judging->threshold, base.high - base.low);

	return get(judging->item, 0) - base.mean > allowed + base.mean * ROUNDING;
}

static bool falls(const struct judging *judging, measure *get)
{
	return get(judging->item, 0) <
	       baseline_range(judging, get).mean * (1 - judging->threshold - ROUNDING);
}

/* A job that runs for a fixed time on a saturated engine does less when it gets slower, at equal
 * cost. */
static bool saturation_may_hide_rise(const struct judging *judging)
{
	if (!is_saturated(judging->item, 0) || rises(judging, cost_of) || falls(judging, cost_of))
		return false;
	/* An engine that had time to spare, and now finishes sooner, was only fed faster. */
	return baseline_range(judging, is_saturated).low || !falls(judging, duration_of);
}

/* The same load for a longer or a shorter time tells nothing about the cost of the work. */
static bool only_duration_differs(const struct judging *judging)
{
	const struct item *item = judging->item;
	struct range base = baseline_range(judging, duration_of);
	double duration = duration_of(item, 0), stretch = duration / base.mean;
	double growth = item->value / item->base;
	double rate_change = fabs(growth / stretch - 1);

	if (fabs(stretch - 1) <= judging->threshold + ROUNDING ||
	    (duration >= base.low && duration <= base.high))
		return false;
	return rate_change <= judging->threshold + ROUNDING && rate_change < fabs(growth - 1);
}

static const char *why_totals_mislead(const struct judging *judging)
{
	const struct item *item = judging->item;

	if (item->per_work)
		return NULL;
	if (!(item->metric->traits & METRIC_AMOUNT))
		return saturation_may_hide_rise(judging) ? "saturated; gate busy time, with --work"
							 : NULL;
	if (!(item->metric->traits & METRIC_COST))
		return NULL;
	if (load_of(item, 0) >= SATURATED && baseline_range(judging, load_of).low >= SATURATED)
		return "saturated in both runs; record with --work";
	if (saturation_may_hide_rise(judging))
		return "saturated while it worked; record with --work";
	return only_duration_differs(judging) ? "durations differ; record with --work" : NULL;
}

static const char *why_work_differs(const struct judging *judging)
{
	const struct item *item = judging->item;
	bool given = false;

	for (size_t run = 0; run < judging->runs; run++)
		given |= !isnan(item->section->runs[run].work);
	if (!given || item->per_work || !(item->metric->traits & METRIC_AMOUNT))
		return NULL;
	return item->section->runs[0].work > 0 ? "no --work in a baseline"
					       : "no --work in the new run";
}

static enum verdict decide(const struct judging *judging, const char **reason)
{
	*reason = why_phase_is_missing(judging);
	if (*reason)
		return judging->item->gated ? VERDICT_NOT_COMPARABLE : VERDICT_SHOWN;
	if (is_instant(judging) || is_small(judging))
		return VERDICT_SMALL;
	if (!judging->item->gated)
		return VERDICT_SHOWN;
	if (is_new_process(judging)) {
		*reason = "new";
		return VERDICT_FAILED;
	}
	*reason = why_unknown(judging) ?: why_work_differs(judging) ?: why_totals_mislead(judging);
	if (!*reason && rises(judging, cost_of) != rises(judging, full_cost_of))
		*reason = "the time that is not known would decide it";
	if (*reason)
		return VERDICT_NOT_COMPARABLE;
	return rises(judging, cost_of) ? VERDICT_FAILED : VERDICT_PASSED;
}

/*
 * A whole run's cost per unit of work includes the totals of its phases that have no work. If one
 * of those is not comparable, a rise of the whole proves nothing.
 */
static void inherit_not_comparable(struct item *item, bool idle_in_doubt)
{
	bool in_doubt = idle_in_doubt && item->metric->traits & METRIC_OF_PROCESS;

	if (*item->section->name || !item->per_work || item->verdict != VERDICT_FAILED)
		return;
	for (const struct item *part = item->next_phase; part; part = part->next_phase)
		in_doubt |= part->verdict == VERDICT_NOT_COMPARABLE;
	if (in_doubt) {
		item->verdict = VERDICT_NOT_COMPARABLE;
		item->reason = "nor is one of its phases";
	}
}

void judge(struct comparison *comparison, double threshold)
{
	struct judging judging = { NULL, comparison->run_count, threshold };
	bool idle_in_doubt = false;

	for (size_t i = 0; i < comparison->count; i++) {
		judging.item = comparison->items[i];
		judging.most_busy_ns = fmax(judging.most_busy_ns, gated_busy_ns(&judging));
	}
	for (size_t i = 0; i < comparison->count; i++) {
		judging.item = comparison->items[i];
		judging.process_vanished |= is_vanished_process(&judging);
	}
	for (size_t i = 0; i < comparison->count; i++) {
		struct item *item = judging.item = comparison->items[i];
		struct range base;

		item->per_work = item->metric->traits & METRIC_AMOUNT &&
				 runs_with_work(&judging) == judging.runs;
		base = baseline_range(&judging, cost_of);
		item->base = base.mean;
		item->spread = base.high - base.low;
		item->value = cost_of(item, 0);
		item->verdict = decide(&judging, &item->reason);
		idle_in_doubt |= item->stands_for_idle && item->verdict == VERDICT_NOT_COMPARABLE;
	}
	for (size_t i = 0; i < comparison->count; i++)
		inherit_not_comparable(comparison->items[i], idle_in_doubt);
}

bool judge_new_run_is_idle(const struct comparison *comparison)
{
	bool baselines_worked = false;

	for (size_t i = 0; i < comparison->count; i++) {
		const struct item *item = comparison->items[i];
		unsigned traits = item->metric->traits;

		if (!item->gated || !(traits & METRIC_COST) || !(traits & METRIC_AMOUNT))
			continue;
		if (item->value > 0)
			return false;
		baselines_worked |= item->verdict == VERDICT_PASSED;
	}
	return baselines_worked;
}
