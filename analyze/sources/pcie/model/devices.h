/* The views pcie_devices and pcie_device_changes: each endpoint, and when it came and went. */
#pragma once

#include "analyze/sources/pcie/model/layout.h"
#include "analyze/sources/pcie/model/links.h"

/* Starts as { 0 }. */
struct pcie_devices {
	struct map by_address;
	struct pcie_links links;
	unsigned generation; /* counts the updates, to find the devices that have gone */
};

/* Brings the devices and links up to date with the machine as it is from @now_ns on. */
void pcie_devices_update(struct pcie_devices *devices, const struct pcie_machine *machine,
			 const struct pci_slots *slots, struct import *import, int64_t now_ns);
void pcie_devices_store(struct pcie_devices *devices, struct import *import, int64_t now_ns);
void pcie_devices_free(struct pcie_devices *devices);
