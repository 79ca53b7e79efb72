/* pcie_devices: each endpoint that was seen, and how its link was trained. */
#pragma once

#include "analyze/sources/pcie/model/layout.h"

/* Starts as { 0 }. */
struct devices {
	struct map by_address;
	unsigned generation;
};

/* Takes in the machine as it is from @now_ns on. 0 or -ENOMEM. */
int devices_update(struct devices *devices, const struct pcie_machine *machine,
		   const struct pci_slots *slots, struct import *import, int64_t now_ns);
/* After link files or a power state changed. */
void devices_update_links(struct devices *devices, const struct snapshot *snapshot);
/* The link above @members carried @bytes_per_s in its busier direction, from @t_ns on. */
void devices_note_load(struct devices *devices, struct pci_run members, double bytes_per_s,
		       int64_t t_ns);
int devices_store(struct devices *devices, struct import *import, int64_t now_ns);
void devices_forget(struct devices *devices);
