/* Keeps the groups of events open that the machine, as it is now, calls for. */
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
 * Closes what is no longer needed or has stalled, then opens what is missing, at the end of
 * groups->counters. Returns the index of the first new one, or -ENOMEM.
 */
int groups_update(struct pcie_groups *groups, struct source *source,
		  const struct pcie_machine *machine);
void groups_free(struct pcie_groups *groups);
