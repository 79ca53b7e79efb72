#include "analyze/gate/evidence.h"
#include "analyze/gate/judge.h"
#include "analyze/gate/runs.h"
#include "analyze/gate/show.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

struct diff {
	struct outcome outcome;
	struct comparison comparison;
	double percent;
};

static int parse_percent(const char *text, double *percent)
{
	struct span number = span_trim(span_of(text));

	span_eat_suffix(&number, "%");
	if (span_to_double(number, percent) < 0 || !isfinite(*percent) || *percent < 0)
		return fail(-EINVAL, "--fail-over takes a percentage such as 10 or 2.5, not '%s'",
			    text);
	return 0;
}

static bool is_partly_known(const struct diff *diff, const struct item *item)
{
	for (size_t run = 0; run < diff->comparison.run_count; run++)
		if (item->runs[run].present && item->runs[run].coverage < LEAST_COVERAGE)
			return true;
	return false;
}

/* Gives a metric's advice, if only that metric's unknown time stands in the way of a verdict. */
static void advise(struct diff *diff)
{
	const char *advice = NULL;

	for (size_t i = 0; i < diff->comparison.count; i++) {
		const struct item *item = diff->comparison.items[i];

		if (!item->gated || item->verdict != VERDICT_NOT_COMPARABLE)
			continue;
		if (!item->metric->advice || !is_partly_known(diff, item) ||
		    (advice && advice != item->metric->advice))
			return;
		advice = item->metric->advice;
	}
	if (advice)
		outcome_note(&diff->outcome, "%s", advice);
}

/* Names each stray baseline once, with the first cost for which it was set aside. */
static void name_strays(struct diff *diff)
{
	const struct comparison *comparison = &diff->comparison;

	for (size_t run = 1; run < comparison->run_count; run++) {
		const struct item *first = NULL;
		size_t count = 0;

		for (size_t i = 0; i < comparison->count; i++) {
			const struct item *item = comparison->items[i];

			if (item->stray == run && item_is_judged(item) && !count++)
				first = item;
		}
		if (first)
			outcome_note(
				&diff->outcome,
				"%s is a stray baseline, and is set aside for %zu cost%s: its %s of %s "
				"differs from the others' by %+.1f %%",
				comparison->run_names[run], count, count == 1 ? "" : "s",
				first->name, first->subject, 100 * first->stray_change);
	}
}

static void note_tentative(struct diff *diff)
{
	size_t count = 0;

	for (size_t i = 0; i < diff->comparison.count; i++) {
		const struct item *item = diff->comparison.items[i];

		count += item->is_tentative && item->verdict != VERDICT_NOT_COMPARABLE;
	}
	if (count)
		outcome_note(
			&diff->outcome,
			"the verdict on %zu cost%s is tentative: so few baselines cannot rule out "
			"chance at 99 %%; give five or more",
			count, count == 1 ? "" : "s");
}

/* Wall time alone must not pass a run in which no hardware was measured, unless it was asked for.
 */
static bool gates_anything(const struct diff *diff)
{
	for (size_t i = 0; i < diff->comparison.count; i++) {
		const struct item *item = diff->comparison.items[i];

		if (item->gated && (diff->outcome.arguments->metrics.count ||
				    !(item->metric->traits & METRIC_WALL_TIME)))
			return true;
	}
	return false;
}

static void conclude(struct diff *diff)
{
	static const char *const words[] = { [STATUS_OK] = "Passed",
					     [STATUS_FAILED] = "FAILED",
					     [STATUS_DAMAGED] = "NOT COMPARABLE" };
	struct outcome *outcome = &diff->outcome;
	size_t counts[VERDICTS] = { 0 };
	struct buffer line = { 0 };

	for (size_t i = 0; i < diff->comparison.count; i++)
		counts[diff->comparison.items[i]->verdict] += diff->comparison.items[i]->gated;
	advise(diff);
	note_tentative(diff);
	if (!gates_anything(diff) && !outcome->unsound)
		outcome_refuse(outcome, "there is no cost to gate %s",
			       outcome->arguments->metrics.count ? "in what --metric matches"
								 : "in these recordings");
	if (judge_new_run_is_idle(&diff->comparison))
		outcome_refuse(outcome,
			       "the new run did none of the gated work, so it cannot pass");

	if (counts[VERDICT_FAILED] && !outcome->unsound)
		outcome->status = STATUS_FAILED;
	else if (counts[VERDICT_NOT_COMPARABLE] || outcome->unsound)
		outcome->status = STATUS_DAMAGED;
	buffer_printf(&line, "%s at %g %%: %zu over, %zu within, %zu too small to matter",
		      words[outcome->status], diff->percent, counts[VERDICT_FAILED],
		      counts[VERDICT_PASSED], counts[VERDICT_SMALL]);
	if (counts[VERDICT_NOT_COMPARABLE])
		buffer_printf(&line, ", %zu not comparable", counts[VERDICT_NOT_COMPARABLE]);
	outcome->conclusion = arena_printf(&outcome->texts, "%s", buffer_text(&line));
	buffer_free(&line);
}

static int compare(struct diff *diff)
{
	struct outcome *outcome = &diff->outcome;
	const struct arguments *arguments = outcome->arguments;

	comparison_select(&diff->comparison, outcome);
	comparison_finish(&diff->comparison);
	judge(&diff->comparison, diff->percent / 100);
	name_strays(diff);
	if (arguments->fail_over)
		conclude(diff);
	else if (outcome->unsound)
		outcome->status = STATUS_DAMAGED;
	if (arguments->json)
		comparison_print_json(&diff->comparison, outcome);
	else
		comparison_show(&diff->comparison, outcome);
	if (arguments->junit)
		comparison_add_cases(&diff->comparison, outcome);
	return outcome_finish(outcome);
}

int command_diff(const struct arguments *arguments)
{
	struct diff diff = { { "diff", arguments } };
	int status;

	if (!arguments->bases.count)
		return fail(STATUS_UNUSABLE, "diff needs a baseline: --base INPUT");
	if (arguments->junit && !arguments->fail_over)
		return fail(STATUS_UNUSABLE, "--junit needs verdicts, so it needs --fail-over");
	if (!outcome_options_fit(arguments) ||
	    (arguments->fail_over && parse_percent(arguments->fail_over, &diff.percent) < 0))
		return STATUS_UNUSABLE;
	status = runs_load(&diff.comparison, &diff.outcome) < 0 ? STATUS_UNUSABLE : compare(&diff);
	comparison_free(&diff.comparison);
	outcome_free(&diff.outcome);
	return status;
}
