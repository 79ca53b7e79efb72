/*
 * The view pcie_link_states: each link over time, and whether it was degraded.
 *
 * A link that runs below what both its ends can do may only be saving power. So it is judged by
 * what it lacks, and by what is plugged into it:
 *
 *                                     fewer lanes                    only a lower speed
 *     a GPU                           at any load, but at Gen1 or    while it is nearly full
 *                                     Gen2 only while nearly full
 *     a network or storage adapter    at any load                    at any load
 *     anything else                   at any load                    under load
 */
#pragma once

#include "analyze/replay/model.h"
#include "format/pcie/device.h"

/* What pcie_devices says of a link, for the whole run. */
struct pcie_link_summary {
	/* Its worst degraded reading, else its best under load, else its best of all. */
	struct pci_link shown;
	struct pci_link device_max, port_max;
	int64_t loaded_ns; /* when @shown was first seen under load, or UNKNOWN */
	int64_t degraded;  /* 1, 0, or UNKNOWN */
};

/* Starts as { 0 }. */
struct pcie_links {
	struct map by_port;
	struct import *import;
};

/* Brings the links up to date with the tree as it is from @now_ns on. */
void pcie_links_update(struct pcie_links *links, const struct pci_tree *tree,
		       const struct snapshot *snapshot, const struct pci_slots *slots,
		       struct import *import, int64_t now_ns);
/* The same, where only a link's files or a power state have changed. */
void pcie_links_read(struct pcie_links *links, const struct snapshot *snapshot, int64_t now_ns);
/* Ends every row, at a gap or at the end of the run. The next update starts new ones. */
void pcie_links_end(struct pcie_links *links, int64_t now_ns);

/* Traffic in its busier direction. */
struct pcie_load {
	int64_t t_ns, dt_ns;
	double bytes_per_s;
};

/* Notes what a PMU counted for @members together. */
void pcie_links_note_load(struct pcie_links *links, struct pci_range members,
			  struct pcie_load load);
/* Notes what one function counted for itself. */
void pcie_links_note_own_load(struct pcie_links *links, const struct pci_function *function,
			      struct pcie_load load);

/* For the link below @port. It is complete once the link has gone, or its rows have been ended. */
struct pcie_link_summary pcie_links_summary(const struct pcie_links *links, int64_t port);
void pcie_links_free(struct pcie_links *links);
