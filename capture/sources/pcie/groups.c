#include "capture/sources/pcie/groups.h"

#include "format/pcie/events.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/*
 * What identifies a group. The CPU is left out, since a counter keeps counting when the kernel
 * moves its die's events to another CPU.
 */
struct group_key {
	char pmu[PMU_NAME_SIZE];
	int64_t die, device, count;
	uint64_t config[PCIE_WAYS][PMU_WORDS], type;
};

struct planned_group {
	struct group_key key;
	int cpu;
	size_t name; /* a number that is never used again; 0 until it is opened */
};

struct planning {
	struct pcie_groups *groups;
	const struct pcie_machine *machine;
	const struct pcie_unit *unit;
	enum pcie_len_mode len_mode;
};

static void count_failure(struct pcie_groups *groups, int code, const struct error *error)
{
	if (groups->failed++)
		return;
	groups->code = code;
	groups->error = *error;
}

static int add_planned(const struct pcie_target *target, void *arg)
{
	const struct planning *planning = arg;
	const struct pcie_unit *unit = planning->unit;
	struct pcie_groups *groups = planning->groups;
	struct group_event events[PCIE_WAYS];
	struct error error;
	struct planned_group *planned;
	int count =
		pcie_encode(planning->machine, unit, target, planning->len_mode, events, &error);

	if (count >= 0 && unit->cpu < 0)
		count = error_set(&error, -ENXIO, "%s has no online CPU on die%d", unit->pmu,
				  unit->die);
	if (count < 0) {
		count_failure(groups, count, &error);
		return count == -ENOMEM ? count : 0;
	}
	if (ARRAY_RESERVE(groups->plan, groups->plan.count + 1) < 0)
		return -ENOMEM;
	planned = &groups->plan.items[groups->plan.count++];
	*planned = (struct planned_group){ { "", unit->die, target->device, count }, unit->cpu };
	span_copy(span_of(unit->sysfs_name), planned->key.pmu, sizeof(planned->key.pmu));
	planned->key.type = events[0].attr.type;
	for (int i = 0; i < count; i++)
		memcpy(planned->key.config[i], events[i].attr.config,
		       sizeof(planned->key.config[i]));
	return 0;
}

static int make_plan(struct pcie_groups *groups, const struct options *options,
		     const struct pcie_machine *machine)
{
	static const enum pcie_level levels[] = {
		[PCIE_BY_STACK] = PCIE_LEVEL_STACK,
		[PCIE_BY_PORT] = PCIE_LEVEL_PORT,
		[PCIE_BY_DEVICE] = PCIE_LEVEL_DEVICE,
	};
	struct planning planning = { groups, machine, NULL, (enum pcie_len_mode)options->len_mode };
	int r = 0;

	for (size_t i = 0; !r && i < machine->units.count; i++) {
		planning.unit = &machine->units.items[i];
		if (!pcie_unit_sleeps(machine->snapshot, planning.unit))
			r = pcie_plan(machine, planning.unit, levels[options->pcie_by],
				      options->pcie_peer, add_planned, &planning);
	}
	return r;
}

struct name {
	char text[24];
};

static struct name name_of(const struct planned_group *planned)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%zu", planned->name);
	return name;
}

/*
 * An open group's tag is its index in the old plan. That entry has lost its name if the new plan
 * took the group over.
 */
static bool is_unwanted(const struct counter_group *group, void *old)
{
	return ((const struct planned_group *)old)[group->tag].name;
}

/* Moves each open group that still works to its equal in the new plan, and closes the others. */
static int reuse_open_groups(struct pcie_groups *groups, struct source *source,
			     struct planned_group *old, size_t old_count)
{
	struct counters *counters = &groups->counters;
	struct map wanted = { 0 };
	int r = 0;

	for (size_t i = 0; !r && i < groups->plan.count; i++)
		r = map_put(&wanted, MAP_KEY(groups->plan.items[i].key), &groups->plan.items[i]);
	for (size_t i = 0; i < counters->groups.count; i++) {
		struct planned_group *was = &old[counters->groups.items[i]->tag];
		struct planned_group *successor = map_get(&wanted, MAP_KEY(was->key));

		if (successor && !successor->name && !counters->groups.items[i]->stalled) {
			successor->name = was->name;
			was->name = 0;
		}
	}
	counters_close(counters, source, is_unwanted, old);
	for (size_t i = 0; i < counters->groups.count; i++) {
		struct planned_group *successor =
			map_get(&wanted, MAP_KEY(old[counters->groups.items[i]->tag].key));

		counters->groups.items[i]->tag = successor - groups->plan.items;
	}
	/* A group that failed to open left an error in the snapshot. Remove that too. */
	for (size_t i = 0; i < old_count; i++)
		if (old[i].name)
			counters_forget(source, name_of(&old[i]).text);
	map_free(&wanted, NULL);
	return r;
}

static void open_planned(struct pcie_groups *groups, struct source *source,
			 struct planned_group *planned)
{
	struct counters *counters = &groups->counters;
	struct group_event events[PCIE_WAYS] = { 0 };
	struct error error;
	int r;

	for (int i = 0; i < planned->key.count; i++) {
		memcpy(events[i].pmu, planned->key.pmu, sizeof(events[i].pmu));
		memcpy(events[i].attr.config, planned->key.config[i],
		       sizeof(events[i].attr.config));
		events[i].attr.type = planned->key.type;
	}
	planned->name = ++groups->serial;
	r = counters_open(counters, source, name_of(planned).text, planned->cpu, events,
			  planned->key.count, &error);
	if (r < 0)
		count_failure(groups, r, &error);
	else
		counters->groups.items[counters->groups.count - 1]->tag =
			planned - groups->plan.items;
}

int groups_update(struct pcie_groups *groups, struct source *source,
		  const struct pcie_machine *machine)
{
	struct planned_group *old = groups->plan.items;
	size_t old_count = groups->plan.count, kept;
	int r;

	groups->plan.items = NULL;
	groups->plan.count = groups->plan.capacity = groups->failed = 0;
	r = make_plan(groups, source->options, machine);
	if (!r)
		r = reuse_open_groups(groups, source, old, old_count);
	free(old);
	kept = groups->counters.groups.count;
	for (size_t i = 0; !r && i < groups->plan.count; i++)
		if (!groups->plan.items[i].name)
			open_planned(groups, source, &groups->plan.items[i]);
	return r < 0 ? r : (int)kept;
}

void groups_free(struct pcie_groups *groups)
{
	counters_free(&groups->counters);
	free(groups->plan.items);
}
