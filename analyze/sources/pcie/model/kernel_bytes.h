/*
 * Turns the kernel's byte counts of disks, network interfaces and RDMA ports into rows of
 * pcie_device_bytes. The counts of one function's children of one kind are added up.
 *
 * The recorder reads all these counters together, but not at every sample. A frame in which it read
 * them is called a *round*, and each row spans the time from one round to the next.
 */
#pragma once

#include "analyze/sources/pcie/device_bytes.h"
#include "analyze/sources/pcie/model/links.h"

/* Starts as { 0 }. */
struct pcie_kernel_bytes {
	struct device_bytes *output;
	struct map files;			 /* the counters' files, by name */
	ARRAY(struct pcie_kernel_file *) sorted; /* those that count, by function and kind */
	ARRAY(struct pcie_kernel_sum) sums;
	bool outdated;	  /* a file came or went, so @sorted and @sums must be made again */
	bool in_round;	  /* the present frame is a round */
	bool unbroken;	  /* there was an earlier round, and no gap since */
	int64_t round_ns; /* the time of that round */
};

/*
 * Call this with each record of a frame. It returns true for a reading of such a counter, which
 * nothing else needs to look at.
 */
bool pcie_kernel_bytes_read(struct pcie_kernel_bytes *bytes, const struct record *record);
/* Then call this. @changed says that the machine, a link or a power state changed in the frame. */
void pcie_kernel_bytes_step(struct pcie_kernel_bytes *bytes, const struct pci_tree *tree,
			    struct pcie_links *links, bool changed, struct import *import,
			    const struct step *step);
void pcie_kernel_bytes_finish(struct pcie_kernel_bytes *bytes);
void pcie_kernel_bytes_free(struct pcie_kernel_bytes *bytes);
