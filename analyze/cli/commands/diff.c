#include "analyze/base/message.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/judge.h"
#include "analyze/gate/show.h"
#include "analyze/input/database.h"
#include "analyze/input/window.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>

struct diff {
	const struct arguments *arguments;
	struct comparison comparison;
	double percent;
	struct span runs;   /* what is left of --run */
	bool runs_used;	    /* its last name has chosen a run */
	struct buffer seen; /* the ids of the runs that --run chose */
	bool unsound;	    /* some input, or --metric, rules out a pass */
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

/*
 * --run takes a list of names, one for each input that holds several runs, baselines first. If the
 * list is too short, its last name is used again. If a name is left over, it must name the new run,
 * so that a mistyped name is never ignored.
 */
static int choose_recording(struct diff *diff, struct db *db, bool is_new, int64_t *recording)
{
	bool several = db_int(db, "SELECT count(*) FROM recordings") > 1;
	struct arguments arguments = *diff->arguments;
	struct span rest = diff->runs, name;
	sqlite3_stmt *row;
	char text[64];
	bool repeated;

	if (!several && (!is_new || diff->runs_used))
		arguments.run = NULL;
	if (several && is_new && !arguments.run && arguments.inputs.count > 1)
		return fail(-EINVAL,
			    "%s and the other inputs hold several runs; give each baseline "
			    "its own --base, or choose the new run with --run",
			    arguments.inputs.items[0]);
	if (!arguments.run)
		return window_recording(db, &arguments, recording);
	diff->runs_used = !span_cut(&rest, ',', &name);
	if (!diff->runs_used && is_new)
		return fail(-EINVAL,
			    "--run %s names too many runs: one is for each input that "
			    "holds several",
			    arguments.run);
	if (!diff->runs_used)
		diff->runs = rest;
	span_copy(span_trim(name), text, sizeof(text));
	arguments.run = text;
	if (window_recording(db, &arguments, recording) < 0)
		return -EINVAL;
	row = db_query(db, "SELECT run FROM recordings WHERE recording = ?", INT(*recording));
	if (!db_next(db, row))
		return -EIO;
	repeated = strstr(buffer_text(&diff->seen), column_text(row, 0));
	buffer_printf(&diff->seen, "%s ", column_text(row, 0));
	db_finish(db, row);
	if (repeated)
		return fail(-EINVAL, "that compares a run with itself; name one for each input, "
				     "baselines first, as in --run 1,2");
	return 0;
}

static int load_run(struct diff *diff, size_t run, const struct word_list *inputs)
{
	const char *name = inputs->items[0];
	struct db db = { 0 };
	int status = database_load(&db, inputs, diff->arguments);
	int64_t recording;
	int r = -EINVAL;

	if (status != STATUS_UNUSABLE && choose_recording(diff, &db, !run, &recording) == 0) {
		diff->unsound |= !recording_is_sound(&db, recording, name);
		diff->unsound |= status == STATUS_DAMAGED;
		recording_say_problems(&db, recording, name);
		comparison_load(&diff->comparison, run, &db, recording);
		r = 0;
	}
	r = db.failed ? -EIO : r;
	db_close(&db);
	return r;
}

static int load_runs(struct diff *diff)
{
	const struct word_list *bases = &diff->arguments->bases;

	for (size_t i = 0; i < bases->count; i++)
		if (load_run(diff, i + 1,
			     &(struct word_list){ .items = &bases->items[i], .count = 1 }) < 0)
			return -EINVAL;
	return load_run(diff, 0, &diff->arguments->inputs);
}

static bool is_partly_known(const struct diff *diff, const struct item *item)
{
	for (size_t run = 0; run < diff->comparison.run_count; run++)
		if (item->runs[run].present && item->runs[run].coverage < LEAST_COVERAGE)
			return true;
	return false;
}

/* Gives a metric's advice, if only that metric's unknown time stands in the way of a verdict. */
static void advise(const struct diff *diff)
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
		message("%s", advice);
}

static int conclude(struct diff *diff)
{
	size_t counts[VERDICTS] = { 0 }, gated = 0;

	for (size_t i = 0; i < diff->comparison.count; i++) {
		const struct item *item = diff->comparison.items[i];

		counts[item->verdict] += item->gated;
		gated += item->gated;
	}
	advise(diff);
	if (!gated && !diff->unsound)
		diff->unsound = fail(true, "there is no cost to gate %s",
				     diff->arguments->metrics.count ? "in what --metric matches"
								    : "in these recordings");
	if (judge_new_run_is_idle(&diff->comparison))
		diff->unsound =
			fail(true, "the new run did none of the gated work, so it cannot pass");

	bool failed = counts[VERDICT_FAILED] && !diff->unsound;
	bool passed = !failed && !diff->unsound && !counts[VERDICT_NOT_COMPARABLE];

	printf("%s at %g %%: %zu over, %zu within, %zu too small to matter",
	       failed ? "FAILED" : (passed ? "Passed" : "NOT COMPARABLE"), diff->percent,
	       counts[VERDICT_FAILED], counts[VERDICT_PASSED], counts[VERDICT_SMALL]);
	if (counts[VERDICT_NOT_COMPARABLE])
		printf(", %zu not comparable", counts[VERDICT_NOT_COMPARABLE]);
	putchar('\n');
	if (failed)
		return STATUS_FAILED;
	return passed ? STATUS_OK : STATUS_DAMAGED;
}

static int compare(struct diff *diff)
{
	const struct arguments *arguments = diff->arguments;

	diff->unsound |= !comparison_select(&diff->comparison, &arguments->metrics);
	comparison_finish(&diff->comparison);
	judge(&diff->comparison, diff->percent / 100);
	comparison_show(&diff->comparison, arguments->fail_over);
	if (arguments->fail_over)
		return conclude(diff);
	puts("Left out: what is too small to matter, and rates that changed by under 1 %.");
	return diff->unsound ? STATUS_DAMAGED : STATUS_OK;
}

int command_diff(const struct arguments *arguments)
{
	struct diff diff = { arguments, .comparison.run_count = arguments->bases.count + 1,
			     .runs = span_of(arguments->run ?: "") };
	int status;

	if (!arguments->bases.count)
		return fail(STATUS_UNUSABLE, "diff needs a baseline: --base INPUT");
	if (arguments->fail_over && parse_percent(arguments->fail_over, &diff.percent) < 0)
		return STATUS_UNUSABLE;
	status = load_runs(&diff) < 0 ? STATUS_UNUSABLE : compare(&diff);
	comparison_free(&diff.comparison);
	buffer_free(&diff.seen);
	return status;
}
