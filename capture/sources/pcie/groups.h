/*
 * Keeps the right groups of perf events open while devices and CPUs come and go. The *plan* is the
 * list of groups that the machine needs at present. Each update makes a new plan, and leaves a
 * group open if it is in both the old plan and the new.
 */
#pragma once

#include "capture/perf/counters.h"
#include "format/pcie/machine.h"

/* Starts as { 0 }. */
struct pcie_groups {
	struct counters counters;
	ARRAY(struct planned_group) plan; /* one for each group of the last plan, open or not */
	size_t serial;
	/* Of the last plan: how many groups are not open, and why the first is not. */
	size_t failed;
	int code;
	struct error error;
};

/*
 * Closes the groups that are not needed or have stalled. Then opens the missing ones, and appends
 * them to groups->counters. Returns the index of the first new one, or -ENOMEM.
 */
int groups_update(struct pcie_groups *groups, struct source *source,
		  const struct pcie_machine *machine);
void groups_free(struct pcie_groups *groups);
