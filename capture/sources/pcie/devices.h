/* Records the PCI tree, for the parsers in format/pcie/. A *function* is one PCI address. */
#pragma once

#include "capture/core/source.h"
#include "format/pcie/machine.h"

/* Starts as { 0 }. */
struct device_list {
	struct map known; /* every function seen, recorded or not */
	unsigned generation;
	uint64_t uevents; /* how many the kernel had sent at the last look */
};

/* Records the functions that came and went. Returns 1 if there were any, 0, or -ENOMEM. */
int devices_scan(struct device_list *list, struct source *source);
/*
 * Like devices_scan(), but only if the kernel has sent a uevent since. It is cheap to call often.
 */
int devices_poll(struct device_list *list, struct source *source);
void devices_free(struct device_list *list);

/* Records the slots, and each endpoint's driver, disks and network interfaces. */
void devices_record_names(struct source *source, const struct pci_tree *tree);
