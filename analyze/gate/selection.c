/* Chooses what diff shows and gates. */
#include "analyze/gate/comparison.h"

#include <fnmatch.h>
#include <stdio.h>

/* The kernel keeps this many bytes of a process's name. */
#define COMM_LENGTH 15

static bool item_matches(const struct item *item, const char *glob)
{
	char both[1024];

	snprintf(both, sizeof(both), "%s:%s", item->subject, item->name);
	return !fnmatch(glob, item->name, 0) || !fnmatch(glob, item->subject, 0) ||
	       !fnmatch(glob, both, 0);
}

static bool always_has_work(const struct item *item)
{
	for (size_t run = 0; run < item->run_count; run++)
		if (!(item->section->runs[run].work > 0))
			return false;
	return true;
}

/*
 * Wall time is a cost where work was counted. If that was in phases, the whole run's is none, since
 * it also holds the time before and between them.
 */
static bool is_cost(const struct item *item, bool phases_have_work)
{
	if (item->metric->traits & METRIC_WALL_TIME)
		return always_has_work(item) && (*item->section->name || !phases_have_work);
	return item->metric->traits & METRIC_COST;
}

/*
 * A glob gates the costs that it matches. Only if there are none does it gate the rest: the same
 * work in less time raises a rate, which must not fail `--metric 'game/render'`.
 */
static bool select_glob(struct comparison *comparison, const char *glob, bool explicit)
{
	bool matches = false, costs_only = !explicit, phases_have_work = false;

	for (size_t i = 0; i < comparison->count; i++) {
		const struct item *item = comparison->items[i];

		costs_only |= item->metric->traits & METRIC_COST && item_matches(item, glob);
		phases_have_work |= *item->section->name && always_has_work(item);
	}
	for (size_t i = 0; i < comparison->count; i++) {
		struct item *item = comparison->items[i];
		unsigned traits = item->metric->traits;

		if (!item_matches(item, glob))
			continue;
		item->selected = matches = true;
		item->gated |= costs_only ? is_cost(item, phases_have_work)
					  : !(traits & METRIC_NEVER_GATED);
	}
	return matches;
}

/* Says so if @glob would match with the name at its start cut to the length of a process's. */
static void suggest_short_name(const struct comparison *comparison, struct outcome *outcome,
			       const char *glob)
{
	size_t length = strcspn(glob, "/");
	const char *shorter;

	if (length <= COMM_LENGTH)
		return;
	shorter = arena_printf(&outcome->texts, "%.*s%s", COMM_LENGTH, glob,
			       glob[length] ? glob + length : "/*");
	for (size_t i = 0; i < comparison->count; i++) {
		if (item_matches(comparison->items[i], shorter)) {
			outcome_note(
				outcome,
				"the kernel keeps only %d characters of a process's name; try --metric '%s'",
				COMM_LENGTH, shorter);
			return;
		}
	}
}

void comparison_select(struct comparison *comparison, struct outcome *outcome)
{
	const struct word_list *globs = &outcome->arguments->metrics;

	if (!globs->count)
		select_glob(comparison, "*", false);
	for (size_t i = 0; i < globs->count; i++) {
		const char *glob = globs->items[i];

		if (select_glob(comparison, glob, strcmp(glob, "*")))
			continue;
		outcome_refuse(outcome,
			       "--metric %s matches no metric, subject or "
			       "SUBJECT:METRIC in the view summary",
			       glob);
		suggest_short_name(comparison, outcome, glob);
	}
}
