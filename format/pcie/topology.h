/* The PCI tree, from a snapshot of /sys/bus/pci. */
#pragma once

#include "format/pcie/address.h"
#include "format/snapshot.h"

#define PCI_DEVICES "/sys/bus/pci/devices/"
#define PCI_SLOTS "/sys/bus/pci/slots/"

enum pci_role {
	PCI_ENDPOINT,  /* it can move data */
	PCI_BRIDGE,    /* a root port, a part of a switch, or Intel VMD */
	PCI_REGISTERS, /* the CPU's own registers, of which a Xeon shows hundreds */
};

struct pci_function {
	int64_t address;
	int64_t root_bus;  /* behind VMD, the bus that the VMD device itself is on */
	int64_t root_port; /* above it; PCI_NONE on a root bus */
	int64_t parent;	   /* the bridge right above it */
	int vendor, device, class, numa_node; /* -1 if not recorded */
	enum pci_role role;
	int depth; /* how many bridges are above it */

	/* The rest is set by pci_tree_load(). See link.h for what a link is. */
	int64_t link_port; /* the upper end of the nearest link above it, or PCI_NONE */
	bool ends_link;	   /* it is the lower end of that link */
	bool in_card;	   /* it is the upstream port of a graphics card's own switch */
};

/* Starts as { 0 }. */
struct pci_tree {
	/*
	 * Sorted by root bus, then root port, then address. The functions below one bus, or below
	 * one port, are therefore neighbours.
	 */
	ARRAY(struct pci_function) functions;
	struct map by_address;
};

/* A range of a tree's functions, from @begin up to but not including @end. */
struct pci_range {
	const struct pci_function *begin, *end;
};

/* Whether it is a graphics card (class 0x03) or an accelerator (0x12). */
static inline bool pci_is_gpu(const struct pci_function *function)
{
	return function->class / 0x10000 == 0x03 || function->class / 0x10000 == 0x12;
}

/* Returns false if the snapshot has no symlink that shows where the function is in the tree. */
bool pci_function_load(struct pci_function *function, const struct snapshot *snapshot,
		       int64_t address);
/* 0 or -ENOMEM. Free it in either case. */
int pci_tree_load(struct pci_tree *tree, const struct snapshot *snapshot);
void pci_tree_free(struct pci_tree *tree);

const struct pci_function *pci_find(const struct pci_tree *tree, int64_t address);
struct pci_range pci_all(const struct pci_tree *tree);
/* All that is on or below a root bus, and all that is below one root port. */
struct pci_range pci_below_bus(const struct pci_tree *tree, int64_t root_bus);
struct pci_range pci_below_port(const struct pci_tree *tree, int64_t root_port);
/*
 * Steps through the root ports of a bus that have something below them. @rest starts as the result
 * of pci_below_bus(), and @below gets the next port's functions. False at the end.
 */
bool pci_next_port(struct pci_range *rest, struct pci_range *below);

/* Counts the endpoints. If there is exactly one, @only gets its address, and else PCI_NONE. */
size_t pci_endpoints(struct pci_range run, int64_t *only);
/* The root port that all traffic of a root bus has to cross, or PCI_NONE. */
int64_t pci_only_port(struct pci_range bus);
/* Whether an endpoint sits on the root bus itself, as chipset devices and accelerators do. */
bool pci_has_integrated(struct pci_range bus);
/* The first NUMA node that any of them names, or -1. */
int pci_numa_node(struct pci_range run);
