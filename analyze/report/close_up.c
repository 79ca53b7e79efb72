#include "analyze/report/close_up.h"

#include <math.h>
#include <stdlib.h>

#define CLOSE_UPS_MOST 12
#define TIMELINES_MOST 6
#define TIMELINES_BRIEF 3
#define MARGIN_NS (30 * NS_PER_S)
/* A timeline is of interest if it changed by this share of its scale. */
#define LEAST_CHANGE 0.1

struct candidate {
	struct timeline timeline;
	double change;
	size_t place;
};

static struct window window_around(const struct report *report, const struct finding *finding)
{
	struct window window = report->window;
	int64_t margin_ns =
		MAX(finding->dt_ns / 4, MIN(MARGIN_NS, (window.to_ns - window.from_ns) / 4));

	margin_ns = MAX(margin_ns, 5 * MAX(report->interval_ns, 0));
	/* Whole seconds make a tidier axis. */
	window.from_ns = MAX(window.from_ns, (finding->t_ns - margin_ns) / NS_PER_S * NS_PER_S);
	window.to_ns = MIN(window.to_ns, ((finding->t_ns + finding->dt_ns + margin_ns) / NS_PER_S +
					  1) * NS_PER_S);
	window.whole &=
		window.from_ns == report->window.from_ns && window.to_ns == report->window.to_ns;
	return window;
}

/* How far apart a timeline's means before, during and after the finding are, from 0 to 1. */
static double change_around(const struct timeline *timeline, const struct finding *finding,
			    const struct window *window)
{
	int64_t ends_ns[] = { window->from_ns, finding->t_ns, finding->t_ns + finding->dt_ns,
			      window->to_ns };
	double low = NAN, high = NAN;

	for (size_t i = 0; i + 1 < COUNT_OF(ends_ns); i++) {
		double mean = series_between(timeline->series, ends_ns[i], ends_ns[i + 1]).value;

		/* The memory of a process that has ended is not unknown, but gone. */
		if (isnan(mean) && timeline->series->transient && ends_ns[i] < ends_ns[i + 1])
			mean = 0;
		low = fmin(low, mean);
		high = fmax(high, mean);
	}
	return high > 0 ? (high - low) / (timeline->quantity == AS_SHARE ? 1 : high) : 0;
}

static int compare_changes(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->change != b->change)
		return a->change > b->change ? -1 : 1;
	return a->place < b->place ? -1 : 1;
}

/*
 * The finding's evidence as the whole report draws it, which is how the close-up names it too. A
 * finding about a device that has no evidence, such as a hang, gets that device's first timeline.
 */
static struct timeline evidence_of(const struct report *report, const struct finding *finding)
{
	for (size_t i = 0; i < report->timelines.count; i++) {
		struct timeline timeline = report->timelines.items[i];

		timeline.device = timeline.device ?: finding->evidence.device;
		if (finding->evidence.series
			    ? timeline.series == finding->evidence.series
			    : timeline.device && !strcmp(timeline.device, finding->subject))
			return timeline;
	}
	return finding->evidence;
}

/*
 * Keeps the evidence and the timelines that changed most, except another device's. If none changed,
 * it keeps the first.
 */
static void choose_timelines(struct report *close_up, const struct finding *finding,
			     struct timeline evidence)
{
	ARRAY(struct candidate) candidates = { 0 };

	for (size_t i = 0; i < close_up->timelines.count; i++) {
		struct timeline timeline = close_up->timelines.items[i];
		double change = change_around(&timeline, finding, &close_up->window);

		if (evidence.series && !strcmp(timeline.name, evidence.name) &&
		    timeline.quantity == evidence.quantity)
			evidence.series = timeline.series;
		else if (!evidence.device || !timeline.device ||
			 !strcmp(evidence.device, timeline.device))
			*APPEND(candidates) =
				(struct candidate){ timeline, change >= LEAST_CHANGE ? change : 0,
						    i };
	}
	close_up->timelines.count = 0;
	if (evidence.series) {
		evidence.mean = series_between(evidence.series, close_up->window.from_ns,
					       close_up->window.to_ns)
					.value;
		evidence.minor = false;
		report_timeline(close_up, evidence);
	}
	if (candidates.count)
		qsort(candidates.items, candidates.count, sizeof(*candidates.items),
		      compare_changes);
	for (size_t i = 0; i < candidates.count && close_up->timelines.count < TIMELINES_MOST;
	     i++) {
		if (!candidates.items[i].change && close_up->timelines.count)
			break;
		candidates.items[i].timeline.minor = close_up->timelines.count >= TIMELINES_BRIEF;
		report_timeline(close_up, candidates.items[i].timeline);
	}
	free(candidates.items);
	/* The finding's time is marked on the first timeline, which is its evidence if it has any.
	 */
	*APPEND(close_up->findings) = *finding;
	if (close_up->timelines.count)
		close_up->findings.items[0].evidence = close_up->timelines.items[0];
}

int close_ups_gather(struct report *report, struct db *db)
{
	size_t made = 0;

	for (size_t i = 0; i < report->findings.count && made < CLOSE_UPS_MOST; i++) {
		struct finding *finding = &report->findings.items[i];
		struct window window = window_around(report, finding);
		struct report *close_up;
		int r;

		if (finding->severity > SEVERITY_LIMIT || finding->minor ||
		    window.from_ns >= window.to_ns)
			continue;
		close_up = arena_alloc(&report->arena, sizeof(*close_up));
		r = report_gather(close_up, db, &window, GATHER_TIMELINES);
		choose_timelines(close_up, finding, evidence_of(report, finding));
		finding->close_up = close_up;
		if (r < 0)
			return r;
		made++;
	}
	return 0;
}
