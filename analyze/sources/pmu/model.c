/*
 * The pmu model turns the readings of the events that -e asked for into pmu_counts.
 *
 *  - An event is one thing to count on one PMU, such as cycles on the PMU "cpu".
 *  - A series is one event on one CPU. It has a row for each interval.
 *  - A group is a set of events that the recorder opened together on one CPU, and reads in one go.
 *    A group that is closed and replaced continues the same series.
 *
 * A reading holds totals since the group was opened: each event's count, the time for which the
 * group was enabled, and the time for which it was running on hardware counters. An interval's
 * figures are the differences of two readings. If the count rose by 500 while the group ran for
 * 0.25 s of 1 s, the views show a count of 2000 with a coverage of 0.25.
 */
#include "analyze/replay/model.h"

#include "analyze/sources/pmu/events.h"
#include "format/perf/refusal.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

struct pmu_group {
	char *name;
	int cpu;
	struct pmu_attr leader;
	struct pmu_series *series[GROUP_MAX_EVENTS];
	size_t count;
	bool is_new; /* it was not there when this interval began */
	/*
	 * Its PMU has a cpumask: it counts for a whole die or package, and moves to another CPU
	 * when one goes offline. A new group of this kind may be taking over from another CPU's
	 * group.
	 */
	bool can_migrate;
	/* The reading that began this interval; empty if there is none. */
	struct buffer before;
	int64_t before_ns;
	const struct record *now; /* this frame's reading, or NULL */
	int error;		  /* the errno of a read that failed in this interval, or 0 */
	bool gone;		  /* the recorder closed it in this frame */
};

struct pmu_import {
	struct pmu_catalog catalog;
	struct map by_name;
	ARRAY(struct pmu_group *) groups; /* in the order in which they were opened */
	struct rows *rows;
};

static void group_free(struct pmu_group *group)
{
	buffer_free(&group->before);
	free(group->name);
	free(group);
}

static struct pmu_group *add_group(struct pmu_import *state, struct span name)
{
	struct pmu_group *group = allocate(sizeof(*group));

	group->name = copy_text(name);
	group->is_new = true;
	map_put(&state->by_name, span_of(group->name), group);
	*APPEND(state->groups) = group;
	return group;
}

/* Sets up a group from its note. If the note cannot be parsed, the group has no events. */
static void define_group(struct pmu_import *state, struct import *import, const struct step *step,
			 struct span name, struct span text)
{
	struct pmu_group *group = map_get(&state->by_name, name);
	struct group_note note;

	if (!group)
		group = add_group(state, name);
	group->count = 0;
	buffer_clear(&group->before);
	if (group_note_parse(text, &note) < 0)
		return;
	group->cpu = note.cpu;
	group->leader = note.events[0].attr;
	group->can_migrate = pmu_file(step->snapshot, note.events[0].pmu, "cpumask").data;
	for (; group->count < note.count; group->count++)
		group->series[group->count] =
			pmu_catalog_series(&state->catalog, import, step->snapshot,
					   &note.events[group->count], note.cpu);
}

static void define_new_groups(struct pmu_import *state, struct import *import,
			      const struct step *step)
{
	bool loaded = false;

	for (size_t i = 0; i < step->count; i++) {
		const struct record *record = &step->readings[i].record;
		struct span name;

		if (record->kind != RECORD_NOTE || !step->readings[i].changed)
			continue;
		name = span_of(record->name);
		if (!span_eat(&name, GROUP_NOTE))
			continue;
		if (!loaded)
			need_memory(topology_load(&state->catalog.topology, step->snapshot) >= 0);
		loaded = true;
		define_group(state, import, step, name, record->data);
	}
}

static void apply_reading(struct pmu_import *state, const struct step *step,
			  const struct record *record)
{
	struct span name = span_of(record->name);
	bool counts = span_eat(&name, GROUP_COUNTS);
	struct pmu_group *group;

	if (!counts && !span_eat(&name, GROUP_NOTE))
		return;
	group = map_get(&state->by_name, name);
	if (!group)
		return;
	if (!counts)
		group->gone = !snapshot_get(step->snapshot, record->name);
	else if (record->kind == RECORD_COUNTS)
		group->now = record;
	else if (record->kind == RECORD_ERROR)
		group->error = (int)MIN(words_get(record->data, 0), INT32_MAX);
}

/*
 * Whether the group stopped during the interval, as when its CPU goes offline. Its count then
 * covers only a part of the interval. The recorder closes such a group at once, so only a closed
 * group is tested. If an open group's enabled time seems too short, its read was stamped late.
 */
static bool stopped_midway(const struct pmu_group *group, const struct group_delta *delta)
{
	return group->gone &&
	       group_fell_behind(delta->enabled_ns, group->now->time_ns - group->before_ns);
}

/*
 * Returns 0 or an error of group_delta(). It also returns -ENODATA if a reading is missing, and
 * -ENOTSUP for a count of 0 from an event that the driver is known not to count.
 */
static int measure_event(const struct pmu_group *group, size_t index, struct group_delta *delta)
{
	const struct pmu_event *event = group->series[index]->event;
	int r;

	if (group->is_new || group->error == ENODEV)
		return -ENODEV;
	if (group->error || !group->now || !group->before.size)
		return -ENODATA;
	r = (event->level ? group_level : group_delta)(buffer_span(&group->before),
						       group->now->data, index, delta);
	if ((!r || r == -EAGAIN) && stopped_midway(group, delta))
		return -ENODEV;
	if (!r && MAX(delta->running_ns, delta->enabled_ns) > INT64_MAX)
		return -EINVAL;
	if (!r && delta->raw > INT64_MAX)
		return -ESTALE;
	return !r && !delta->raw && event->fault ? -ENOTSUP : r;
}

static void report_unknown(struct import *import, const struct step *step,
			   const struct pmu_group *group, const struct pmu_event *event, int cause)
{
	const char *name = pmu_event_name(event);

#define PROBLEM(kind, ...) \
	import_problem(import, SOURCE_PMU, kind, step->t_ns, step->dt_ns, __VA_ARGS__)
	if (cause == -ENODEV)
		PROBLEM("hotplug",
			"CPU %d went offline or came online, so what it counted in this interval is "
			"unknown. Keep the CPUs as they are for exact totals.",
			group->cpu);
	else if (group->error)
		PROBLEM("refused", "%s could not be counted on CPU %d: %s.", name, group->cpu,
			refusal_reason(group->error, &group->leader, false));
	else if (cause == -EAGAIN)
		PROBLEM("unscheduled",
			"%s got no counter in whole intervals, which are unknown. Count fewer "
			"events, lengthen -i, or free counters (the NMI watchdog holds one).",
			name);
	else if (cause == -ENOTSUP)
		PROBLEM("unfiltered", "The driver counts nothing for %s: %s.", name, event->fault);
	else
		PROBLEM("reading",
			"%s is unknown on CPU %d: a reading is missing, malformed, or lower than "
			"the one before.",
			name, group->cpu);
#undef PROBLEM
}

static void close_interval(struct pmu_import *state, struct import *import, const struct step *step,
			   const struct pmu_group *group, size_t index)
{
	struct pmu_series *series = group->series[index];
	int64_t row[] = { import->recording, step->t_ns, series->id, UNKNOWN, 0, 0 };
	struct group_delta delta;
	int r;

	/* If this group replaces another, that one has already stored the interval's row. */
	if (series->stored_to_ns > step->t_ns)
		return;
	series->stored_to_ns = step->t_ns + step->dt_ns;
	r = measure_event(group, index, &delta);
	if (r < 0) {
		row[5] = r == -ENODEV ? UNKNOWN : 0;
		report_unknown(import, step, group, series->event, r);
	} else {
		row[3] = (int64_t)delta.raw;
		row[4] = (int64_t)delta.running_ns;
		row[5] = (int64_t)(delta.enabled_ns - MIN(delta.running_ns, delta.enabled_ns));
	}
	rows_add(state->rows, row);
	series->event->has_interval = true;
	series->event->per_s +=
		r < 0 || series->event->level || !delta.running_ns
			? NAN
			: (double)delta.raw * series->event->scale * 1e9 / (double)delta.running_ns;
	pmu_series_sums_add(&series->minute, series->event->level, step->dt_ns, row + 3);
	pmu_series_sums_add(&series->block, series->event->level, step->dt_ns, row + 3);
}

/* Stores the interval that this frame closes, and starts the next from this frame's reading. */
static void advance_group(struct pmu_import *state, struct import *import, const struct step *step,
			  struct pmu_group *group)
{
	if (step->between && !group->is_new)
		return;
	if (step->dt_ns && !(group->is_new && group->can_migrate)) {
		if (!group->count)
			import_problem(import, SOURCE_PMU, "reading", step->t_ns, step->dt_ns,
				       "The note " GROUP_NOTE "%s is malformed, so its events are "
				       "unknown.",
				       group->name);
		for (size_t i = 0; i < group->count; i++)
			close_interval(state, import, step, group, i);
	}
	group->is_new = false;
	buffer_clear(&group->before);
	if (!group->now)
		return;
	group->error = 0;
	group->before_ns = group->now->time_ns;
	buffer_set(&group->before, group->now->data);
}

static void drop_gone_groups(struct pmu_import *state)
{
	size_t kept = 0;

	for (size_t i = 0; i < state->groups.count; i++) {
		struct pmu_group *group = state->groups.items[i];

		group->now = NULL;
		if (group->gone) {
			map_remove(&state->by_name, span_of(group->name));
			group_free(group);
		} else {
			state->groups.items[kept++] = group;
		}
	}
	state->groups.count = kept;
}

static int pmu_start(void *arg, struct import *import)
{
	struct pmu_import *state = arg;

	state->rows = rows_new(import->db, "stored_pmu_counts");
	return 0;
}

static int pmu_step(void *arg, struct import *import, const struct step *step)
{
	struct pmu_import *state = arg;

	define_new_groups(state, import, step);
	for (size_t i = 0; i < step->count; i++)
		apply_reading(state, step, &step->readings[i].record);
	if (step->dt_ns)
		pmu_catalog_start_interval(&state->catalog, import, step->t_ns);
	for (size_t i = 0; i < state->groups.count; i++)
		advance_group(state, import, step, state->groups.items[i]);
	pmu_catalog_end_interval(&state->catalog, import, step);
	drop_gone_groups(state);
	return 0;
}

static int pmu_finish(void *arg, struct import *import)
{
	struct pmu_import *state = arg;

	rows_flush(state->rows);
	pmu_catalog_start_interval(&state->catalog, import, TIME_END);
	return 0;
}

static void pmu_free(void *arg)
{
	struct pmu_import *state = arg;

	for (size_t i = 0; i < state->groups.count; i++)
		group_free(state->groups.items[i]);
	free(state->groups.items);
	map_free(&state->by_name, NULL);
	rows_free(state->rows);
	pmu_catalog_free(&state->catalog);
}

const struct model pmu_model = {
	.holds_amounts = record_holds_counts,
	.lookback_ns = SHORT_LOOKBACK_NS,
	.size = sizeof(struct pmu_import),
	.start = pmu_start,
	.step = pmu_step,
	.finish = pmu_finish,
	.free = pmu_free,
};
