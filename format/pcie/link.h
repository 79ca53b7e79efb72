/*
 * A *link* joins a port to what is plugged into it: a card or a switch. The port is a root port or
 * a switch's downstream port. The first function below it stands for the link's other end.
 *
 * The buses inside a switch are not links. Nor are those behind a graphics card's own switch, whose
 * files hold constants: such a card's link is the one at its edge connector.
 */
#pragma once

#include "format/pcie/children.h"

/* Below a function's folder: the record that holds the start of its PCI Express capability. */
#define PCI_EXPRESS_RECORD "config/express"
#define PCI_EXPRESS_RECORD_SIZE 10

struct pci_link {
	double gt_per_s; /* 0 if unknown */
	unsigned width;
};

/* @which is "current" or "max". */
struct pci_link pci_link_load(const struct snapshot *snapshot, int64_t address, const char *which);
/* The capacity in one direction, less the overhead of line coding; 0 if unknown. */
double pci_link_bytes_per_s(struct pci_link link);
/* The best link that two ends can make: the lower speed and width. An unknown @b sets no limit. */
struct pci_link pci_link_common(struct pci_link a, struct pci_link b);

/* "Gen3 x4", or "" if the link is unknown. */
struct pci_name pci_link_name(struct pci_link link);

/* Whether the function's link status read as all ones, which means that it did not answer. */
bool pci_link_is_silent(const struct snapshot *snapshot, int64_t address);
/* Whether a hypervisor made up the root port above a function, and with it every link's speed. */
bool pci_link_is_emulated(const struct pci_tree *tree, const struct pci_function *function);

/* The most payload that the function may put in one packet, or 0 if that was not recorded. */
unsigned pci_max_payload(const struct snapshot *snapshot, int64_t address);
/* What its network ports can carry in one direction, all together; 0 if unknown. */
double pci_line_bytes_per_s(const struct snapshot *snapshot, int64_t address);
/* The file in which a network interface or an RDMA port gives its speed. NULL for a disk. */
const char *pci_line_rate_file(const struct pci_child *child);
