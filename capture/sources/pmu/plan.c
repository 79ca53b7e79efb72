#include "capture/sources/pmu/plan.h"

#include "capture/perf/describe.h"
#include "format/gpu/kernel.h"
#include "format/perf/generic.h"
#include "format/perf/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NO_SET SIZE_MAX

/* An event under its name in the views. */
struct named_event {
	struct buffer name, text;
	unsigned uses;
};

struct planner {
	struct plan *plan;
	struct source *source;
	struct event_text event;
	struct span text;  /* of that event, as it will be recorded */
	size_t first_set;  /* those from here on belong to the present braces */
	size_t shared_set; /* for the events that need no counter */
	size_t events;
	int kernel; /* its kernel_version() */
	struct error error;
};

static int stop_at_event(struct source *source UNUSED, const char *path, void *name)
{
	return span_is_nocase(*(struct span *)name, span_basename(span_of(path)).data) ? -EEXIST
										       : 0;
}

static bool has_event(struct source *source, const char *pmu, struct span name)
{
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), PMU_DIR "/%s/events/*", pmu);
	return source_glob(source, pattern, stop_at_event, &name) == -EEXIST;
}

static bool is_core(const struct source *source, const char *pmu)
{
	int fd = source_open(source, O_PATH, PMU_DIR "/%s/cpus", pmu);

	if (fd >= 0)
		close(fd);
	return generic_is_core(pmu, fd >= 0);
}

/* A server has hundreds of PMUs. Only those that an event may mean are recorded. */
static int describe_if_candidate(struct source *source, const char *pmu, void *arg)
{
	const struct event_text *event = arg;
	struct pmu_attr attr;
	bool candidate;

	if (pmu_file(&source->snapshot, pmu, "type").data)
		return 0;
	if (event->slashes && syntax_matches_pmu(event->head, pmu))
		candidate = true;
	else if (generic_parse(event->head, &attr))
		candidate = attr.type != PERF_TYPE_SOFTWARE && is_core(source, pmu);
	else
		candidate = has_event(source, pmu, event->head);
	if (candidate)
		describe_pmu(source, pmu);
	return 0;
}

static void describe_candidates(struct source *source, struct event_text *event)
{
	if (!event->slashes || !snapshot_data(&source->snapshot, RECORD_FILE, PMU_DIR "/%.*s/type",
					      SPAN_ARGS(event->head))
					.data)
		find_pmus(source, "*", describe_if_candidate, event);
}

/*
 * Software and msr events use no hardware counter, and are never multiplexed. So putting them all
 * in one group does not change their counts. It saves a system call, and an interrupt of another
 * CPU, for each event.
 */
static bool needs_no_counter(const struct snapshot *snapshot, const char *pmu)
{
	return (!strcmp(pmu, PMU_SOFTWARE) || !strcmp(pmu, "msr")) &&
	       !pmu_file(snapshot, pmu, "cpumask").data;
}

/*
 * Before Linux 6.9, HiSilicon's PCIe driver gives the events of a group one counter if they have
 * the same code, which is bits 0 to 15 of config. It ignores the filters in the other two words.
 */
static bool would_share_counter(const struct planner *planner, const struct event_set *set,
				const struct group_event *event)
{
	const uint64_t *own = event->attr.config;

	if (!planner->kernel || planner->kernel >= LINUX(6, 9) ||
	    strncmp(event->pmu, "hisi_pcie", 9))
		return false;
	for (size_t i = 0; i < set->events.count; i++) {
		const uint64_t *other = set->events.items[i].attr.config;

		if (!((own[0] ^ other[0]) & 0xffff) && (own[1] != other[1] || own[2] != other[2]))
			return true;
	}
	return false;
}

/* The kernel lets a group have one PMU only, so braces make a set for each. */
static size_t find_set(struct planner *planner, const struct group_event *event)
{
	const char *pmu = event->pmu;
	const struct plan *plan = planner->plan;

	if (needs_no_counter(&planner->source->snapshot, pmu)) {
		if (planner->shared_set == NO_SET ||
		    plan->sets.items[planner->shared_set].events.count == GROUP_MAX_EVENTS)
			planner->shared_set = plan->sets.count;
		return planner->shared_set;
	}
	for (size_t i = planner->first_set; i < plan->sets.count; i++)
		if (!strcmp(plan->sets.items[i].events.items[0].pmu, pmu) &&
		    !would_share_counter(planner, &plan->sets.items[i], event))
			return i;
	return plan->sets.count;
}

static int add_event(const struct group_event *resolved, void *arg)
{
	struct planner *planner = arg;
	struct plan *plan = planner->plan;
	size_t index = find_set(planner, resolved);
	struct event_set *set;

	if (++planner->events > PLAN_MAX_EVENTS)
		return error_set(&planner->error, -E2BIG, "at most %d events can be counted",
				 PLAN_MAX_EVENTS);
	if (ARRAY_RESERVE(plan->sets, index + 1) < 0)
		return -ENOMEM;
	set = &plan->sets.items[index];
	if (set->events.count == GROUP_MAX_EVENTS)
		return error_set(&planner->error, -E2BIG, "a group may have %d events",
				 GROUP_MAX_EVENTS);
	if (ARRAY_RESERVE(set->events, set->events.count + 1) < 0)
		return -ENOMEM;
	plan->sets.count = MAX(plan->sets.count, index + 1);
	if (resolve_traits(&planner->source->snapshot, resolved).per_package)
		set->per_package |= UINT64_C(1) << set->events.count;
	set->events.items[set->events.count] = *resolved;
	set->events.items[set->events.count++].text = planner->text;
	return 0;
}

static void named_event_free(void *pointer)
{
	struct named_event *named = pointer;

	buffer_free(&named->name);
	buffer_free(&named->text);
	free(named);
}

/*
 * Registers the name of the present event. @use is 1, or N when the same event is given for the Nth
 * time, which adds "#N" to its name. If the name is taken, returns -EEXIST and sets @owner.
 */
static int claim_name(struct planner *planner, unsigned use, struct named_event **owner)
{
	struct named_event *named = calloc(1, sizeof(*named));
	struct map *names = &planner->plan->names;
	int r = -ENOMEM;

	if (!named)
		return r;
	named->uses = 1;
	buffer_add(&named->text, planner->event.whole.data, planner->event.whole.size);
	if (use > 1)
		buffer_printf(&named->text, "%c%u", REPEAT_MARK, use);
	resolve_name(&named->name, buffer_span(&named->text));
	if (!named->text.failed && !named->name.failed) {
		*owner = map_get(names, buffer_span(&named->name));
		r = *owner ? -EEXIST : map_put(names, buffer_span(&named->name), named);
	}
	if (r < 0)
		named_event_free(named);
	else
		planner->text = buffer_span(&named->text);
	return r;
}

/*
 * Gives the present event a name of its own, so that no view adds one count twice. Returns 1 if it
 * repeats an earlier event outside braces, and so need not be counted again.
 */
static int name_event(struct planner *planner)
{
	struct named_event *owner = NULL;
	int r = claim_name(planner, 1, &owner);

	if (r == -EEXIST && span_equal(buffer_span(&owner->text), planner->event.whole)) {
		if (!planner->event.grouped)
			return 1;
		r = claim_name(planner, ++owner->uses, &owner);
	}
	if (r == -EEXIST)
		return error_set(&planner->error, r, "two events have the name '%s'",
				 buffer_text(&owner->name));
	return r;
}

static int plan_option(struct planner *planner, const char *option)
{
	struct event_reader reader = { span_of(option) };
	struct event_text *event = &planner->event;
	int r;

	while ((r = syntax_next(&reader, event, &planner->error)) > 0) {
		if (!event->joins)
			planner->first_set = planner->plan->sets.count;
		r = name_event(planner);
		if (!r) {
			describe_candidates(planner->source, event);
			r = resolve_event(&planner->source->snapshot, event, add_event, planner,
					  &planner->error);
		}
		if (r < 0)
			break;
	}
	return r;
}

int plan_make(struct plan *plan, struct source *source)
{
	struct planner planner = { .plan = plan,
				   .source = source,
				   .shared_set = NO_SET,
				   .kernel = source_kernel(source) };
	const struct text_list *options = &source->options->events;

	for (size_t i = 0; i < options->count; i++) {
		const char *option = options->items[i];
		int r = plan_option(&planner, option);

		if (r < 0)
			return error_set(&source->status, r, "-e '%.120s%s': %s", option,
					 strlen(option) > 120 ? "..." : "",
					 r == -ENOMEM ? "out of memory" : planner.error.text);
	}
	return 0;
}

void plan_free(struct plan *plan)
{
	for (size_t i = 0; i < plan->sets.count; i++)
		free(plan->sets.items[i].events.items);
	free(plan->sets.items);
	map_free(&plan->names, named_event_free);
}
