/* Records the state of every link (see format/pcie/link.h), and wakes nothing to do so. */
#pragma once

#include "capture/core/source.h"
#include "format/pcie/topology.h"

/* Reads the speed and width of every link that is awake, at both its ends. */
void links_read(struct source *source, const struct pci_tree *tree);
/* The same for GPUs' links that ran below their best, since those speed up at any moment. */
void links_read_slow(struct source *source, const struct pci_tree *tree);
/* Records the speed of each network port whose card is awake. */
void links_read_line_rates(struct source *source, const struct pci_tree *tree);
