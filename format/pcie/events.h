/*
 * The recorder plans a unit's targets and encodes each as a group of perf events. The analyzer
 * decodes a recorded group back into its target. machine.h defines the terms.
 */
#pragma once

#include "format/pcie/machine.h"
#include "format/perf/group.h"

/*
 * Divides a unit's traffic into targets, so that each byte is in exactly one, and calls @found for
 * each. They are as fine as @level asks and the hardware allows. With @peer, each has a twin for
 * the traffic between devices, if the unit can count that. If @found returns anything but 0, this
 * stops and returns that.
 */
int pcie_plan(const struct pcie_machine *machine, const struct pcie_unit *unit,
	      enum pcie_level level, bool peer,
	      int (*found)(const struct pcie_target *target, void *arg), void *arg);

/*
 * Encodes the group of events that counts a target. Returns the number of events, or a negative
 * errno with @error set. That is -EOPNOTSUPP if the PMU cannot count @len_mode.
 */
int pcie_encode(const struct pcie_machine *machine, const struct pcie_unit *unit,
		const struct pcie_target *target, enum pcie_len_mode len_mode,
		struct group_event events[PCIE_WAYS], struct error *error);

/* A way's bytes are the sum of this many events. */
static inline unsigned pcie_events_per_way(const struct pcie_unit *unit)
{
	return unit->family->remote_apart ? 2 : 1;
}

static inline const struct pcie_way_events *pcie_way_events(const struct pcie_unit *unit, bool peer,
							    unsigned way)
{
	return peer ? &unit->family->peer_ways[way] : &unit->family->ways[way];
}

/* What a recorded group counts. */
struct pcie_meaning {
	const struct pcie_unit *unit;
	struct pcie_target target;
	enum pcie_len_mode len_mode;
	/* For each of the target's ways, its events' places in the group: see
	 * pcie_events_per_way(). */
	size_t index[PCIE_WAYS][2];
};

/* Returns false for a group that does not count bandwidth, or that a user opened with -e. */
bool pcie_decode(const struct pcie_machine *machine, const struct group_note *note,
		 struct pcie_meaning *meaning);

const char *pcie_len_mode_name(enum pcie_len_mode len_mode);
