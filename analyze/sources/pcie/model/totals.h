/* Sums over links and dies: capacities, the rows by minute, and `summary`. */
#pragma once

#include "analyze/sources/pcie/model/devices.h"

/* Starts as { 0 }. */
struct totals {
	struct link_total *links; /* one for each of the layout's */
	size_t link_count;
	struct die_total *dies; /* every one that was seen */
	size_t die_count, die_capacity;
	int64_t minute;
};

/* Follows a new layout, or with @same, one that stores the same rows. 0 or -ENOMEM. */
int totals_set_layout(struct totals *totals, const struct layout *layout,
		      const struct pcie_machine *machine, bool same, struct import *import);
/* After link files changed. */
void totals_update_links(struct totals *totals, const struct snapshot *snapshot);
/* Adds the interval that the layout's counters have just closed. 0 or -ENOMEM. */
int totals_add(struct totals *totals, const struct layout *layout, struct devices *devices,
	       struct import *import, const struct step *step);
void totals_finish(struct totals *totals, struct import *import);
void totals_free(struct totals *totals);
