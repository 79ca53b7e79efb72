/*
 * Adds up the counts of each target, link and die. The sums go to the views by minute and to
 * `summary`. This also stores each link's capacity whenever it changes.
 */
#pragma once

#include "analyze/sources/pcie/model/devices.h"

/* Starts as { 0 }. */
struct pcie_totals {
	ARRAY(struct pcie_link_total) links;	 /* one for each link of the present layout */
	ARRAY(struct pcie_target_total) targets; /* likewise for each of its counters */
	ARRAY(struct pcie_die_total) dies;	 /* every die that was seen in the run */
	int64_t minute; /* the one that is being summed, counted from the start of the run */
};

/*
 * Call this after each load of the layout. @same says that it stores the same rows as the previous
 * one, in which case the links' sums for the minute go on.
 */
void pcie_totals_set_layout(struct pcie_totals *totals, const struct pcie_layout *layout,
			    const struct pcie_machine *machine, bool same, struct import *import);
/* Reads the links' capacities again. Call it when a link's files have changed. */
void pcie_totals_update_links(struct pcie_totals *totals, const struct snapshot *snapshot);
/* Adds the interval whose figures the layout's counters hold. */
void pcie_totals_add(struct pcie_totals *totals, const struct pcie_layout *layout,
		     struct pcie_devices *devices, struct import *import, const struct step *step);
void pcie_totals_finish(struct pcie_totals *totals, struct import *import);
void pcie_totals_free(struct pcie_totals *totals);
