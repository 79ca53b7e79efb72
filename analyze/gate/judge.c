#include "analyze/gate/judge.h"

#include "analyze/gate/estimate.h"
#include "analyze/gate/evidence.h"

#include <math.h>

/* A pass has to rule out a rise of this many times the threshold. */
#define MUST_CATCH 1.5
/* Whatever the threshold, a baseline within this share of the others is no stray. */
#define LEAST_STRAY 0.01

/* The item that is being judged, and what its verdict depends on. */
struct judging {
	const struct item *item;
	size_t runs;
	double threshold;
	/* These two are true of the whole comparison, not of the one item. */
	bool process_vanished;
	double most_busy_ns;
};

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
	       baseline_range(judging->item, duration_of).high < LEAST_PHASE_NS;
}

/* For a gated busy time of the whole run, its largest value in any run. For other items, 0. */
static double gated_busy_ns(const struct judging *judging)
{
	const struct item *item = judging->item;
	double most = 0;

	if ((item->gated || item->is_replaced) && !*item->section->name &&
	    item->metric->traits & METRIC_BUSY_TIME)
		for (size_t run = 0; run < judging->runs; run++)
			most = fmax(most, item->runs[run].value);
	return most;
}

static bool is_small_by_itself(const struct judging *judging)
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

static bool is_small(const struct judging *judging)
{
	const struct item *item = judging->item;

	/* Cycles matter if the time that they took does, since no one count fits all clocks. */
	if (item->time && item->time->runs[0].coverage >= 0.5) {
		struct judging of_time = *judging;

		of_time.item = item->time;
		return is_small_by_itself(&of_time);
	}
	return is_small_by_itself(judging);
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
	       !item->metric->replaces && !item->runs[0].present && !is_small(judging);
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
		if (figure->overrun)
			return run ? "late reads inflate a baseline"
				   : "late reads inflate the new run";
	}
	return NULL;
}

static bool exceeds(const struct judging *judging, double value, double base)
{
	return value > base * (1 + judging->threshold + ROUNDING);
}

static bool rises(const struct judging *judging, measure *get)
{
	return exceeds(judging, get(judging->item, 0), baseline_range(judging->item, get).mean);
}

static bool falls(const struct judging *judging, measure *get)
{
	return get(judging->item, 0) <
	       baseline_range(judging->item, get).mean * (1 - judging->threshold - ROUNDING);
}

/* A job that runs for a fixed time on a saturated engine does less when it gets slower, at equal
 * cost. */
static bool saturation_may_hide_rise(const struct judging *judging)
{
	if (!is_saturated(judging->item, 0) || rises(judging, cost_of) || falls(judging, cost_of))
		return false;
	/* An engine that had time to spare, and now finishes sooner, was only fed faster. */
	return baseline_range(judging->item, is_saturated).low || !falls(judging, duration_of);
}

/* The same load for a longer or a shorter time tells nothing about the cost of the work. */
static bool only_duration_differs(const struct judging *judging)
{
	const struct item *item = judging->item;
	struct range base = baseline_range(judging->item, duration_of);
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
	if (load_of(item, 0) >= SATURATED &&
	    baseline_range(judging->item, load_of).low >= SATURATED)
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

/* A time multiplied by the clock stays the same if the clock alone changed it. */
static double cost_times_clock(const struct item *item, size_t run)
{
	return cost_of(item, run) * clock_of(item, run);
}

/* What the wall time would have been with the busiest engine at the new run's clock. */
static double wall_time_at_new_clock(const struct item *item, size_t run)
{
	const struct item *engine = item->section->busiest;
	double slowing = clock_of(engine, run) / clock_of(engine, 0) - 1;

	return cost_of(item, run) * (1 + fmin(load_of(engine, run), 1) * slowing);
}

static bool has_clocks(const struct item *item)
{
	return item && clock_of(item, 0) && baseline_range(item, clock_of).low;
}

/*
 * Work that waits for memory takes as long at any clock, so a time cannot be corrected for the
 * clock. It can only be doubted. A wall time that did not rise is good news at any clock.
 */
static bool clock_could_explain(const struct judging *judging, bool failed)
{
	const struct item *item = judging->item;

	if (item->metric->traits & METRIC_WALL_TIME)
		return failed && has_clocks(item->section->busiest) &&
		       !rises(judging, wall_time_at_new_clock);
	return !item->metric->replaces && has_clocks(item) &&
	       rises(judging, cost_times_clock) != failed;
}

static bool chance_could_explain(const struct judging *judging, bool failed,
				 double (*margin_of)(struct range))
{
	struct range likely = baseline_range(judging->item, likely_cost_of);
	double rise = likely_cost_of(judging->item, 0) - likely.mean, margin = margin_of(likely);
	double must_catch = MUST_CATCH * judging->threshold;

	/* A dearer build varies more, in proportion. */
	return margin &&
	       (failed ? rise <= margin
		       : rise + margin * (1 + must_catch) > likely.mean * (must_catch + ROUNDING));
}

/* Returns why neither a pass nor a failure is certain, or NULL. */
static const char *why_in_doubt(const struct judging *judging, bool failed)
{
	const struct item *item = judging->item;

	if (failed ? !exceeds(judging, item->value, baseline_range(item, highest_cost_of).mean)
		   : exceeds(judging, highest_cost_of(item, 0), item->base))
		return "the time that is not known would decide it";
	if (clock_could_explain(judging, failed))
		return "the change of the clock could explain it";
	if (chance_could_explain(judging, failed, chance_margin))
		return "the baselines vary too much";
	return NULL;
}

static double smallest_rise(const struct judging *judging)
{
	const struct item *item = judging->item;
	double over_threshold =
		baseline_range(item, highest_cost_of).mean * (1 + judging->threshold);
	double over_chance = item->base + chance_margin(baseline_range(item, likely_cost_of));
	double lost = item->value > 0 ? highest_cost_of(item, 0) / item->value : 1;

	return item->base > 0 ? fmax(over_threshold, over_chance) * lost / item->base - 1 : NAN;
}

static enum verdict decide(const struct judging *judging, const char **reason, double *smallest)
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
	if (*reason)
		return VERDICT_NOT_COMPARABLE;
	*smallest = smallest_rise(judging);
	*reason = why_in_doubt(judging, rises(judging, cost_of));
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

	comparison->threshold = threshold;
	for (size_t i = 0; i < comparison->count; i++) {
		judging.item = comparison->items[i];
		judging.most_busy_ns = fmax(judging.most_busy_ns, gated_busy_ns(&judging));
	}
	for (size_t i = 0; i < comparison->count; i++) {
		judging.item = comparison->items[i];
		judging.process_vanished |= is_vanished_process(&judging);
	}
	for (size_t i = 0; i < comparison->count; i++) {
		struct item *item = comparison->items[i];
		struct range base;

		judging.item = item;
		item->per_work = item->metric->traits & METRIC_AMOUNT &&
				 runs_with_work(&judging) == judging.runs;
		item->stray = find_stray(item, fmax(threshold, LEAST_STRAY));
		base = baseline_range(item, cost_of);
		item->stray_change = cost_of(item, item->stray) / base.mean - 1;
		item->smallest_rise = NAN;
		item->base = base.mean;
		item->spread = base.high - base.low;
		item->value = cost_of(item, 0);
		item->verdict = decide(&judging, &item->reason, &item->smallest_rise);
		item->is_tentative =
			(item->verdict == VERDICT_PASSED || item->verdict == VERDICT_FAILED) &&
			!item->reason &&
			chance_could_explain(&judging, item->verdict == VERDICT_FAILED,
					     full_chance_margin);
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
