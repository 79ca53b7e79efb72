#include "analyze/report/stories.h"

#include <stdlib.h>

/* An effect starts while its cause lasts, or at most this much later. */
#define EFFECT_WITHIN_NS NS_PER_MINUTE
/* A cause is looked for among this many findings before it, so that a storm of them stays cheap. */
#define CAUSES_SEARCHED 200

struct told_finding {
	struct finding finding;
	size_t place;		/* among the findings in order of time */
	size_t story;		/* the place of its story's first finding */
	enum severity severity; /* the worst in its story */
};

/* At one instant, the order of the rules decides. Until now, that is the order of the findings. */
static int compare_times(const void *left, const void *right)
{
	const struct told_finding *a = left, *b = right;

	if (a->finding.t_ns != b->finding.t_ns)
		return a->finding.t_ns < b->finding.t_ns ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

static int compare_stories(const void *left, const void *right)
{
	const struct told_finding *a = left, *b = right;

	if (a->severity != b->severity)
		return a->severity < b->severity ? -1 : 1;
	if (a->story != b->story)
		return a->story < b->story ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

static bool is_within(const char *subject, const char *whole)
{
	struct span rest = span_of(subject);

	return span_eat(&rest, whole) && (!rest.size || span_eat(&rest, "/"));
}

static bool can_cause(const struct finding *cause, const struct finding *effect)
{
	struct span rules = span_of(effect->causes ?: ""), rule;

	if (effect->t_ns > cause->t_ns + cause->dt_ns + EFFECT_WITHIN_NS)
		return false;
	while (span_next_word(&rules, &rule)) {
		bool own = span_eat(&rule, "own:");

		if (span_is(rule, cause->rule) &&
		    (!own || is_within(effect->subject, cause->subject)))
			return true;
	}
	return false;
}

/* Returns the story of the latest finding before @place that can have caused it, or else @place. */
static size_t find_story(const struct told_finding *all, size_t place)
{
	for (size_t i = place; i-- && place - i <= CAUSES_SEARCHED;)
		if (can_cause(&all[i].finding, &all[place].finding))
			return all[i].story;
	return place;
}

void stories_arrange(struct report *report)
{
	size_t count = report->findings.count;
	struct told_finding *all = allocate((count + 1) * sizeof(*all));

	for (size_t i = 0; i < count; i++)
		all[i] = (struct told_finding){ report->findings.items[i], i };
	qsort(all, count, sizeof(*all), compare_times);
	for (size_t i = 0; i < count; i++) {
		struct told_finding *first;

		all[i].place = i;
		all[i].story = find_story(all, i);
		all[i].severity = all[i].finding.severity;
		first = &all[all[i].story];
		first->severity = MIN(first->severity, all[i].severity);
	}
	for (size_t i = 0; i < count; i++)
		all[i].severity = all[all[i].story].severity;
	qsort(all, count, sizeof(*all), compare_stories);
	for (size_t i = 0; i < count; i++) {
		report->findings.items[i] = all[i].finding;
		report->findings.items[i].follows = all[i].story != all[i].place;
	}
	free(all);
}
