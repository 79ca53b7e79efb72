/* The view pcie_errors: the rises of the AER counts of format/pcie/aer.h. */
#pragma once

#include "analyze/replay/model.h"
#include "format/pcie/topology.h"

/* Starts as { 0 }. */
struct pcie_errors {
	struct map files; /* each one's last text, by name */
};

/* Whether a record holds AER counts. */
bool pcie_errors_are_in(const struct record *record);
/* Stores the errors that are new in this frame. @before_ns is the time of the frame before. */
void pcie_errors_step(struct pcie_errors *errors, const struct pci_tree *tree,
		      struct import *import, const struct step *step, int64_t before_ns);
void pcie_errors_free(struct pcie_errors *errors);
