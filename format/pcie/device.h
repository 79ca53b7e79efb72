/* What sysfs says about one PCI function: its names and its power state. */
#pragma once

#include "format/pcie/link.h"

/* False while the function is runtime-suspended. Reading its link files would then wake it. */
bool pci_is_awake(const struct snapshot *snapshot, int64_t address);

/* The name of its driver; .data is NULL if it has none. */
struct span pci_driver(const struct snapshot *snapshot, int64_t address);
/* The function that a virtual function belongs to. Any other function is its own. */
int64_t pci_physical_function(const struct snapshot *snapshot, int64_t address);
/*
 * Appends its interfaces and disks, else its RDMA name, else its driver, else its kind and address.
 * GPUs that share a driver get their addresses too.
 */
void pci_label(struct buffer *out, const struct snapshot *snapshot,
	       const struct pci_function *function);
/*
 * Fills an empty buffer with the endpoints' labels, separated by commas and without repeats. A long
 * list is cut short with "...".
 */
void pci_labels(struct buffer *out, const struct snapshot *snapshot, struct pci_range run);

/* Slot names, by the address of the device in each. They borrow the snapshot. Starts as { 0 }. */
struct pci_slots {
	struct map by_device;
};

/* 0 or -ENOMEM. */
int pci_slots_load(struct pci_slots *slots, const struct snapshot *snapshot);
/* The nearest slot at or above a function; .data is NULL if there is none. */
struct span pci_slot(const struct pci_slots *slots, const struct pci_tree *tree,
		     const struct pci_function *function);
void pci_slots_free(struct pci_slots *slots);
