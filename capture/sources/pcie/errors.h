/* Records the AER counts of format/pcie/aer.h. They are in the kernel's memory, so nothing wakes.
 */
#pragma once

#include "capture/core/source.h"
#include "format/pcie/topology.h"

/*
 * Records the counts that have changed. Unless @full, it looks for no new files, and passes over
 * the functions below a root port whose totals stand still.
 */
void errors_read(struct source *source, const struct pci_tree *tree, bool full);
