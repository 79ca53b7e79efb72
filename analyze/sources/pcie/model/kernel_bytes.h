/* pcie_kernel_bytes: what disks and interfaces moved, by the kernel's own count. */
#pragma once

#include "analyze/replay/model.h"
#include "format/pcie/device.h"

/* Starts as { 0 }. The recorder reads all these counters in one frame, a round. */
struct kernel_bytes {
	struct map by_name;
	int64_t round_ns, last_round_ns;
};

/* Takes in a reading of such a counter, or its end. Returns 1, 0 for other records, or -ENOMEM. */
int kernel_bytes_read(struct kernel_bytes *bytes, const struct pci_tree *tree,
		      struct import *import, const struct step *step, const struct record *record);
void kernel_bytes_free(struct kernel_bytes *bytes);
