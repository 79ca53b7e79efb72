/* From the readings of the groups that -e opened to pmu_counts. */
#include "analyze/replay/model.h"

#include "analyze/sources/pmu/events.h"
#include "format/perf/refusal.h"

#include <errno.h>
#include <stdlib.h>

static const char schema[] = {
#include "analyze/sources/pmu/schema.sql.inc"
};

struct group {
	char *name;
	int cpu;
	struct pmu_attr leader;
	struct pmu_series *series[GROUP_MAX_EVENTS];
	size_t count;
	bool is_new; /* it was not there when this interval began */
	bool roams;  /* its PMU has a cpumask, so that it may take over from another CPU's group */
	/* The reading that began this interval; empty if there is none. */
	struct buffer before;
	int64_t before_ns;
	const struct record *now; /* this frame's reading, or NULL */
	int error;		  /* the errno that spoils this interval, or 0 */
	bool gone;
};

struct pmu_import {
	struct pmu_catalog catalog;
	struct map by_name;
	struct group **groups; /* in the order opened */
	size_t count, capacity;
	struct rows *rows;
};

static void group_free(struct group *group)
{
	if (!group)
		return;
	buffer_free(&group->before);
	free(group->name);
	free(group);
}

static struct group *add_group(struct pmu_import *state, struct span name)
{
	struct group *group = calloc(1, sizeof(*group));

	if (group)
		group->name = span_dup(name);
	if (!group || !group->name ||
	    array_reserve(state->groups, state->capacity, state->count + 1) < 0 ||
	    map_put(&state->by_name, span_of(group->name), group) < 0) {
		group_free(group);
		return NULL;
	}
	group->is_new = true;
	return state->groups[state->count++] = group;
}

/* A note that cannot be understood leaves a group without events. */
static int define_group(struct pmu_import *state, struct import *import, const struct step *step,
			struct span name, struct span text)
{
	struct group *group = map_get(&state->by_name, name);
	struct group_note note;

	if (!group)
		group = add_group(state, name);
	if (!group)
		return -ENOMEM;
	group->count = 0;
	buffer_clear(&group->before);
	if (group_note_parse(text, &note) < 0)
		return 0;
	group->cpu = note.cpu;
	group->leader = note.events[0].attr;
	group->roams = pmu_file(step->snapshot, note.events[0].pmu, "cpumask").data;
	for (; group->count < note.count; group->count++) {
		group->series[group->count] =
			pmu_catalog_series(&state->catalog, import, step->snapshot,
					   &note.events[group->count], note.cpu);
		if (!group->series[group->count])
			return -ENOMEM;
	}
	return 0;
}

static int take_descriptions(struct pmu_import *state, struct import *import,
			     const struct step *step)
{
	bool loaded = false;
	int r = 0;

	for (size_t i = 0; !r && i < step->count; i++) {
		const struct record *record = &step->readings[i].record;
		struct span name;

		if (record->kind != RECORD_NOTE || !step->readings[i].changed)
			continue;
		name = span_of(record->name);
		if (!span_eat(&name, GROUP_NOTE))
			continue;
		if (!loaded)
			r = topology_load(&state->catalog.topology, step->snapshot);
		loaded = true;
		if (!r)
			r = define_group(state, import, step, name, record->data);
	}
	return r;
}

static void take_reading(struct pmu_import *state, const struct step *step,
			 const struct record *record)
{
	struct span name = span_of(record->name);
	bool counts = span_eat(&name, GROUP_COUNTS);
	struct group *group;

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
 * A counter that stopped within the interval holds only a part of it. The recorder closes such a
 * group at once; in any other, a clock that seems slow is a read that was stamped late.
 */
static bool stopped_midway(const struct group *group, const struct group_delta *delta)
{
	return group->gone &&
	       group_fell_behind(delta->enabled_ns, group->now->time_ns - group->before_ns);
}

/* As group_delta(), with -ENODATA for a missing reading. */
static int measure(const struct group *group, size_t index, struct group_delta *delta)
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

static void explain(struct import *import, const struct step *step, const struct group *group,
		    const struct pmu_event *event, int cause)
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

static int add_known(struct pmu_series *series, const struct step *step,
		     const struct group_delta *delta)
{
	const struct pmu_event *event = series->event;
	double amount = delta->amount * event->scale, dt_ns = step->dt_ns;
	int r = tally_add(&series->counted, step->phase, event->level ? amount * dt_ns : amount,
			  MAX(delta->enabled_ns, delta->running_ns), step->dt_ns);

	return r < 0 ? r
		     : tally_add(&series->open, step->phase, dt_ns * delta->coverage, 0,
				 step->dt_ns);
}

static int close_interval(struct pmu_import *state, struct import *import, const struct step *step,
			  const struct group *group, size_t index)
{
	struct pmu_series *series = group->series[index];
	int64_t row[] = { import->recording, step->t_ns, series->id, UNKNOWN, 0, 0 };
	struct group_delta delta;
	int r;

	/* The group that this one replaces has spoken for the interval. */
	if (series->stored_to_ns > step->t_ns)
		return 0;
	series->stored_to_ns = step->t_ns + step->dt_ns;
	r = measure(group, index, &delta);
	if (r < 0) {
		rows_add(state->rows, row);
		explain(import, step, group, series->event, r);
		/* How long the CPU was online is unknown, so no total makes up for it. */
		return tally_add(&series->open, step->phase, 0, r == -ENODEV ? 0 : step->dt_ns,
				 step->dt_ns);
	}
	row[3] = (int64_t)delta.raw;
	row[4] = (int64_t)delta.running_ns;
	row[5] = (int64_t)(delta.enabled_ns - MIN(delta.running_ns, delta.enabled_ns));
	rows_add(state->rows, row);
	return add_known(series, step, &delta);
}

static int advance_group(struct pmu_import *state, struct import *import, const struct step *step,
			 struct group *group)
{
	int r = 0;

	if (step->between && !group->is_new)
		return 0;
	if (step->dt_ns && !(group->is_new && group->roams)) {
		if (!group->count)
			import_problem(import, SOURCE_PMU, "reading", step->t_ns, step->dt_ns,
				       "The note " GROUP_NOTE "%s is malformed, so its events are "
				       "unknown.",
				       group->name);
		for (size_t i = 0; !r && i < group->count; i++)
			r = close_interval(state, import, step, group, i);
	}
	group->is_new = false;
	buffer_clear(&group->before);
	if (r < 0 || !group->now)
		return r;
	group->error = 0;
	group->before_ns = group->now->time_ns;
	return buffer_set(&group->before, group->now->data);
}

static void drop_gone_groups(struct pmu_import *state)
{
	size_t kept = 0;

	for (size_t i = 0; i < state->count; i++) {
		struct group *group = state->groups[i];

		group->now = NULL;
		if (group->gone) {
			map_remove(&state->by_name, span_of(group->name));
			group_free(group);
		} else {
			state->groups[kept++] = group;
		}
	}
	state->count = kept;
}

static int pmu_start(void *arg, struct import *import)
{
	struct pmu_import *state = arg;

	state->rows = rows_new(import->db, "stored_pmu_counts");
	return state->rows ? 0 : -EIO;
}

static int pmu_step(void *arg, struct import *import, const struct step *step)
{
	struct pmu_import *state = arg;
	int r = take_descriptions(state, import, step);

	if (r < 0)
		return r;
	for (size_t i = 0; i < step->count; i++)
		take_reading(state, step, &step->readings[i].record);
	if (step->dt_ns)
		r = tally_add(&state->catalog.sampled, step->phase, 0, 0, step->dt_ns);
	for (size_t i = 0; !r && i < state->count; i++)
		r = advance_group(state, import, step, state->groups[i]);
	drop_gone_groups(state);
	return r;
}

static int pmu_finish(void *arg, struct import *import)
{
	struct pmu_import *state = arg;

	rows_flush(state->rows);
	return pmu_catalog_finish(&state->catalog, import);
}

static void pmu_free(void *arg)
{
	struct pmu_import *state = arg;

	for (size_t i = 0; i < state->count; i++)
		group_free(state->groups[i]);
	free(state->groups);
	map_free(&state->by_name, NULL);
	rows_free(state->rows);
	pmu_catalog_free(&state->catalog);
}

const struct model pmu_model = {
	.source = SOURCE_PMU,
	.schema = schema,
	.size = sizeof(struct pmu_import),
	.start = pmu_start,
	.step = pmu_step,
	.finish = pmu_finish,
	.free = pmu_free,
};
