/* The user's -e events, counted on every CPU that their PMUs ask for, as CPUs come and go. */
#include "capture/core/source.h"

#include "capture/perf/counters.h"
#include "capture/perf/describe.h"
#include "capture/sources/pmu/list.h"
#include "capture/sources/pmu/plan.h"
#include "format/perf/free_running.h"
#include "format/perf/resolve.h"
#include "format/perf/topology.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * When a CPU goes offline, its counters show that at once. We have to poll for one that comes
 * online.
 */
#define HOTPLUG_POLL_NS (100 * NS_PER_MS)

/* Where one set of the plan is counted. */
struct placement {
	struct cpus wanted;
	struct cpus leading; /* of those, the ones that also count the per-package events */
	struct cpus open, opened_leading, failed;
	/*
	 * A group and its replacement are read in the same frame, so they need different names. On
	 * these CPUs the name ends in "b", and each replacement switches between the two.
	 */
	struct cpus second_name;
};

struct pmu_state {
	struct plan plan;
	struct placement *placements; /* one for each set */
	struct counters counters;     /* each group's tag is the index of its set */
	struct topology topology;
	int64_t poll_ns;
	bool needs_recheck; /* look again at the next poll, even if the same CPUs are online */
};

struct group_name {
	char text[48];
};

static struct group_name group_name(const struct pmu_state *state, size_t set, int cpu)
{
	struct group_name name;

	snprintf(name.text, sizeof(name.text), "%zu/cpu%d%s", set, cpu,
		 cpus_has(&state->placements[set].second_name, cpu) ? "b" : "");
	return name;
}

/*
 * Chooses one CPU of each die to count the per-package events. Like perf, this takes "per package"
 * to mean per die where a package has several.
 */
static void choose_leaders(struct placement *place, const struct topology *topology)
{
	struct cpus dies = { 0 };
	int cpu;

	place->leading = (struct cpus){ 0 };
	cpus_each(cpu, &place->wanted) {
		const struct die *die = topology_cpu(topology, cpu);
		int index = die ? die - topology->dies.items : 0;

		if (!cpus_has(&dies, index))
			cpus_add(&place->leading, cpu);
		cpus_add(&dies, index);
	}
}

static int choose_cpus(struct pmu_state *state, struct source *source)
{
	describe_topology(source);
	if (topology_load(&state->topology, &source->snapshot) < 0)
		return error_set(&source->status, -ENOMEM, "out of memory");
	for (size_t i = 0; i < state->plan.sets.count; i++) {
		const struct event_set *set = &state->plan.sets.items[i];
		struct placement *place = &state->placements[i];

		describe_pmu_cpus(source, set->events.items[0].pmu);
		if (pmu_cpus(&source->snapshot, set->events.items[0].pmu, &place->wanted) < 0)
			place->wanted = (struct cpus){ 0 };
		if (set->per_package)
			choose_leaders(place, &state->topology);
	}
	return 0;
}

static bool is_outdated(const struct counter_group *group, void *arg)
{
	struct placement *place = &((struct pmu_state *)arg)->placements[group->tag];
	int cpu = group->cpu;

	if (!group->stalled && cpus_has(&place->wanted, cpu) &&
	    cpus_has(&place->leading, cpu) == cpus_has(&place->opened_leading, cpu))
		return false;
	cpus_remove(&place->open, cpu);
	cpus_put(&place->second_name, cpu, !cpus_has(&place->second_name, cpu));
	return true;
}

static int open_group(struct pmu_state *state, struct source *source, size_t index, int cpu,
		      struct error *error)
{
	const struct event_set *set = &state->plan.sets.items[index];
	struct placement *place = &state->placements[index];
	struct counters *counters = &state->counters;
	bool leading = cpus_has(&place->leading, cpu);
	struct group_event events[GROUP_MAX_EVENTS];
	size_t count = 0;
	int r;

	for (size_t i = 0; i < set->events.count; i++)
		if (leading || !(set->per_package >> i & 1))
			events[count++] = set->events.items[i];
	if (!count)
		return 0;
	r = counters_open(counters, source, group_name(state, index, cpu).text, cpu, events, count,
			  error);
	cpus_put(&place->failed, cpu, r < 0);
	if (r < 0)
		return r;
	counters->groups.items[counters->groups.count - 1]->tag = index;
	cpus_add(&place->open, cpu);
	cpus_put(&place->opened_leading, cpu, leading);
	return 0;
}

/* Opens what is wanted and not open. Once running, a refusal is recorded and tried again later. */
static int open_set(struct pmu_state *state, struct source *source, size_t index, bool running)
{
	struct placement *place = &state->placements[index];
	struct error error;
	int cpu;

	cpus_each(cpu, &place->failed) {
		counters_forget(source, group_name(state, index, cpu).text);
		cpus_remove(&place->failed, cpu);
	}
	cpus_each(cpu, &place->wanted) {
		int r = cpus_has(&place->open, cpu) ? 0
						    : open_group(state, source, index, cpu, &error);

		if (r == -ENOMEM || (r < 0 && !running))
			return error_set(&source->status, r, "%s", error.text);
		state->needs_recheck |= r < 0;
	}
	return 0;
}

/*
 * Reopens groups after CPUs came or went. Call it after reading the counters, so that a group which
 * is closed has delivered all that it counted.
 */
static int follow_cpus(struct pmu_state *state, struct source *source)
{
	int r = choose_cpus(state, source);
	size_t first_new;

	if (r < 0)
		return r;
	counters_close(&state->counters, source, is_outdated, state);
	first_new = state->counters.groups.count;
	for (size_t i = 0; !r && i < state->plan.sets.count; i++)
		r = open_set(state, source, i, true);
	counters_read(&state->counters, source, first_new);
	return r;
}

static int pmu_sample(struct source *source)
{
	struct pmu_state *state = source->state;
	bool changed = counters_read(&state->counters, source, 0), due = false;

	/* Open and close groups only at a sample, where an interval ends. */
	if (source->between)
		return 0;
	if (source->t_ns >= state->poll_ns) {
		state->poll_ns = source->t_ns + HOTPLUG_POLL_NS;
		changed |= describe_online(source);
		due = state->needs_recheck;
	}
	if (!changed && !due)
		return 0;
	/* Drivers update their cpumask some time after the list of online CPUs has changed. */
	state->needs_recheck = changed;
	return follow_cpus(state, source);
}

static int start_counting(struct pmu_state *state, struct source *source)
{
	int r = choose_cpus(state, source);

	for (size_t i = 0; !r && i < state->plan.sets.count; i++) {
		const struct group_event *event = &state->plan.sets.items[i].events.items[0];

		/* A core PMU may have all its CPUs offline. We count on it when they return. */
		if (cpus_next(&state->placements[i].wanted, -1) < 0 &&
		    !pmu_file(&source->snapshot, event->pmu, "cpus").data)
			return error_set(&source->status, -ENXIO,
					 "cannot count %.*s: sysfs names no online CPU for %s",
					 SPAN_ARGS(event->text), event->pmu);
		if (free_running_is(event->pmu))
			source->max_gap_ns = FREE_RUNNING_GAP_NS;
		r = open_set(state, source, i, false);
	}
	return r;
}

static int pmu_open(struct source *source)
{
	struct pmu_state *state = source->state = calloc(1, sizeof(*state));
	size_t events;
	int r;

	if (!state)
		return error_set(&source->status, -ENOMEM, "out of memory");
	r = plan_make(&state->plan, source);
	if (r < 0)
		return r;
	events = state->plan.names.count;
	if (!events)
		return list_status(source);
	state->placements = calloc(state->plan.sets.count, sizeof(*state->placements));
	if (!state->placements)
		return error_set(&source->status, -ENOMEM, "out of memory");
	r = start_counting(state, source);
	if (!r)
		error_print(&source->status, "%zu event%s", events, events == 1 ? "" : "s");
	return r;
}

static void pmu_close(struct source *source)
{
	struct pmu_state *state = source->state;

	if (!state)
		return;
	counters_free(&state->counters);
	topology_free(&state->topology);
	plan_free(&state->plan);
	free(state->placements);
	free(state);
	source->state = NULL;
}

static void pmu_list(struct source *source)
{
	if (source->options->list_events)
		list_events(source);
}

static bool pmu_is_requested(const struct options *options)
{
	return options->events.count > 0;
}

const struct source_type pmu_source = {
	.id = SOURCE_PMU,
	.is_requested = pmu_is_requested,
	.open = pmu_open,
	.sample = pmu_sample,
	.close = pmu_close,
	.list = pmu_list,
};
