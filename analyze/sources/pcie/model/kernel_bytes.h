/*
 * The view pcie_kernel_bytes: the bytes that disks and network interfaces moved according to the
 * kernel's own statistics, added up for each root bus. `pcap-an map` compares them with the PMUs.
 */
#pragma once

#include "analyze/replay/model.h"
#include "format/pcie/device.h"

/*
 * Starts as { 0 }. The recorder reads all these counters together, but not at every sample. A frame
 * in which it read them is called a round.
 */
struct pcie_kernel_bytes {
	struct map by_name;
	int64_t round_ns, previous_round_ns;
};

/*
 * If @record is a reading of such a counter, stores its rise since the previous round and returns
 * true. For a RECORD_GONE it forgets the counter, and returns false as for any other record.
 */
bool pcie_kernel_bytes_read(struct pcie_kernel_bytes *bytes, const struct pci_tree *tree,
			    struct import *import, const struct step *step,
			    const struct record *record);
void pcie_kernel_bytes_free(struct pcie_kernel_bytes *bytes);
