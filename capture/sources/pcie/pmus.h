/*
 * The PCIe PMUs: the part of the pcie source that only some machines have, and that needs
 * privileges. The rest of the source works without it.
 */
#pragma once

#include "capture/sources/pcie/groups.h"

/* Starts as { 0 }. */
struct pcie_pmus {
	struct pcie_groups groups;
	bool sleeps[PCIE_MAX_UNITS];
	bool refused; /* the kernel does not permit counting, so the run goes on without PMUs */
};

/* Records the processor's model, on which the meaning of a PMU's events depends. */
void pmus_describe_processor(struct source *source);
/* Records the PMUs that are new, changed or gone. Returns whether there were any. */
bool pmus_describe(struct pcie_pmus *pmus, struct source *source);
/*
 * Records the power state of each port that holds a PMU. Returns whether the set of sleeping ones
 * differs from that of the last call, in which case the groups must be updated.
 */
bool pmus_watch_ports(struct pcie_pmus *pmus, struct source *source,
		      const struct pcie_machine *machine);
/* Opens and closes groups to suit @machine. New groups get their first reading. 0 or -ENOMEM. */
int pmus_update(struct pcie_pmus *pmus, struct source *source, const struct pcie_machine *machine);
/*
 * Call it after the first pmus_update(). It writes to source->status what is counted, or why
 * nothing is. That is an error only if an option asks for what only a PMU can give. It returns 1 if
 * it has given the PMUs up, after which the machine must be loaded again.
 */
int pmus_report(struct pcie_pmus *pmus, struct source *source, const struct pcie_machine *machine);
/* Prints a line for each unit, for --list. */
void pmus_list(const struct pcie_machine *machine);
