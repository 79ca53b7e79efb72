/* Records disks, network interfaces and RDMA ports, which format/pcie/children.h calls children. */
#pragma once

#include "capture/core/source.h"
#include "format/pcie/machine.h"

/* Records the children that a function has. The caller has forgotten those that are gone. */
void children_find(struct source *source, int64_t address);

/* Records every child's byte counters. The analyzer relies on their being read together. */
void children_read_bytes(struct source *source, const struct pci_tree *tree);
/* Whether some bus's stack is uncertain, so that `pcap-an map` has use for frequent readings. */
bool children_help_to_map(const struct pcie_machine *machine);
