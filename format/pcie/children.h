/*
 * A *child* of a PCI function is a disk, a network interface or an RDMA port that it provides. Each
 * is a folder below the function's own, with files in which the kernel counts its bytes:
 *
 *     0000:17:00.0/nvme/nvme0/nvme0n1                          stat
 *     0000:00:17.0/ata1/host0/target0:0:0/0:0:0:0/block/sda    stat
 *     0000:4b:00.0/net/eth0                                    statistics/{rx,tx}_bytes
 *     0000:4b:00.0/infiniband/mlx5_0/ports/1                   counters/port_{rcv,xmit}_data
 *
 * What the kernel builds on top of children (a multipath disk, a RAID array, a bond, a VLAN) has
 * its folder elsewhere, so those bytes are not counted a second time.
 *
 * In a snapshot, an empty note under a child's path says that it exists.
 */
#pragma once

#include "format/pcie/topology.h"

enum pci_basis {
	PCI_BLOCK,
	PCI_NET,
	PCI_RDMA,
	PCI_BASES,
};

struct pci_child_kind {
	const char *basis;	 /* as the views name it */
	const char *counters[2]; /* its files that count bytes, the one towards the host first */
	const char *traits[2];	 /* its files that pci_child_repeats() needs */
};

extern const struct pci_child_kind pci_child_kinds[PCI_BASES];

struct pci_child {
	int64_t address; /* of the function */
	enum pci_basis basis;
	struct span path, name; /* the name is "sda", "eth0" or "mlx5_0" */
};

/* Whether @path is a child's folder. @child then points into it. */
bool pci_child_parse(struct span path, struct pci_child *child);
/* Whether a folder below a function's can lead to a child, as "host0" does and "power" does not. */
bool pci_leads_to_child(const char *path);
/* Steps to a function's next child, in order of path. @child starts as { 0 }. False at the end. */
bool pci_next_child(const struct snapshot *snapshot, int64_t address, struct pci_child *child);
/* Whether another child counts this one's bytes too, so that this one has to be left out. */
bool pci_child_repeats(const struct snapshot *snapshot, const struct pci_child *child);

/* If @path is one of a child's counters, returns its index in the kind's list; otherwise -1. */
int pci_counter_parse(struct span path, struct pci_child *child);

struct pci_byte_count {
	uint64_t to_host, to_device;
};

/* Reads the totals from the text of such a file. Returns false if it holds none. */
bool pci_counter_read(enum pci_basis basis, int index, struct span text,
		      struct pci_byte_count *count);
