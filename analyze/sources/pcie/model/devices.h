/*
 * The view pcie_devices: each endpoint that was seen, with the speed and width of its link.
 *
 * A link can change speed at any time. A GPU may idle at 2.5 GT/s and work at 16 GT/s, so a slow
 * link is a fault only if it is slow while it carries traffic. Each device therefore keeps its best
 * reading under load, and its best reading of all only until it is first seen under load.
 */
#pragma once

#include "analyze/sources/pcie/model/layout.h"

/* Starts as { 0 }. */
struct pcie_devices {
	struct map by_address;
	unsigned generation; /* counts the updates, to find the devices that have gone */
};

/* Brings the list up to date with the machine as it is from @now_ns on. */
void pcie_devices_update(struct pcie_devices *devices, const struct pcie_machine *machine,
			 const struct pci_slots *slots, struct import *import, int64_t now_ns);
/* Reads the links again. Call it when a link's files or a power state have changed. */
void pcie_devices_update_links(struct pcie_devices *devices, const struct snapshot *snapshot);
/*
 * Notes that the link above @members carried @bytes_per_s in its busier direction, in the interval
 * that starts at @t_ns.
 */
void pcie_devices_note_load(struct pcie_devices *devices, struct pci_range members,
			    double bytes_per_s, int64_t t_ns);
void pcie_devices_store(struct pcie_devices *devices, struct import *import, int64_t now_ns);
void pcie_devices_free(struct pcie_devices *devices);
