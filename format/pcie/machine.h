/*
 * A machine's PCIe PMUs, with the die that each is on and the part of the PCI tree that it counts.
 * The recorder uses this to decide what to open, and the analyzer to find what an event means.
 *
 *  - A family is one kind of PMU: Intel's, AMD's, HiSilicon's and so on.
 *  - A unit is one PMU on one die. On an Intel server with two dies, sysfs shows uncore_iio_1 once,
 *    but it is two units. The CPU that an event is opened on selects between them. AMD has
 *    one PMU for all the I/O blocks of a socket, and each block is a unit.
 *  - A way is one of four kinds of traffic. The device makes inbound requests and the CPU outbound
 *    ones, and each request reads or writes. The views call a way `direction`.
 *  - A target is the part of a unit's traffic that one group of events counts: a whole stack, one
 *    root port or one device, in some or all of the ways.
 */
#pragma once

#include "format/pcie/processor.h"
#include "format/pcie/topology.h"
#include "format/perf/pmu.h"
#include "format/perf/topology.h"

/* The name of the note that holds the lines of pcap-rec's --pcie-map. */
#define PCIE_STORED_MAP "map"
/* The name of the error that is recorded, in place of the PMUs, if the user may not use them. */
#define PCIE_PMU_REFUSED "pmu"
#define PCIE_MAX_UNITS 1024

/* Each comment says where the data flows. The database stores these numbers. */
enum pcie_way {
	PCIE_INBOUND_READ,   /* to the device */
	PCIE_INBOUND_WRITE,  /* to the host */
	PCIE_OUTBOUND_READ,  /* to the host */
	PCIE_OUTBOUND_WRITE, /* to the device */
	PCIE_WAYS,
};

#define PCIE_INBOUND (1U << PCIE_INBOUND_READ | 1U << PCIE_INBOUND_WRITE)
#define PCIE_OUTBOUND (1U << PCIE_OUTBOUND_READ | 1U << PCIE_OUTBOUND_WRITE)

enum pcie_level {
	PCIE_LEVEL_STACK,
	PCIE_LEVEL_PORT,
	PCIE_LEVEL_DEVICE,
};

/* The values are those of HiSilicon's len_mode field. */
enum pcie_len_mode {
	PCIE_PAYLOAD = 1,
	PCIE_HEADERS,
	PCIE_BOTH,
};

/* How a unit's root bus is known. */
enum pcie_mapping {
	PCIE_UNMAPPED,
	PCIE_MAPPED_BY_KERNEL,
	PCIE_MAPPED_BY_RANK, /* from a dieN file, assuming that dies are numbered in package order
			      */
	PCIE_MAPPED_BY_USER,
};

/* One PMU on one die. */
struct pcie_unit {
	const struct pcie_family *family;
	/* Its name in views and maps, and its PMU's. They differ for an I/O block: "amd_df/io3". */
	char pmu[PMU_NAME_SIZE], sysfs_name[PMU_NAME_SIZE];
	unsigned block;
	int cpu;	 /* where to open its events; -1 if its die has none online */
	int socket, die; /* socket is -1 if unknown */
	int64_t root_bus;
	int64_t first_port, last_port; /* the root ports that it sees, unless it is a stack */
	enum pcie_mapping mapping;
	unsigned peer_ways; /* the ways in which it can count traffic between devices */
	/* Its event for outbound reads may count the answers to inbound reads instead. */
	bool may_echo;
};

/* What one group of events counts. */
struct pcie_target {
	int64_t root_port; /* PCI_NONE: the whole stack */
	int64_t device;	   /* PCI_NONE: every device below the port or stack */
	unsigned ways;	   /* bits by enum pcie_way */
	bool peer;	   /* the traffic with other devices, and not that with memory or the CPU */
};

/* Starts as { 0 }. It borrows the snapshot, and is out of date once that changes. */
struct pcie_machine {
	const struct snapshot *snapshot;
	struct topology topology;
	struct pci_tree tree;
	ARRAY(struct pcie_unit) units; /* of one family; sorted by die and name */
	bool ignores_stored_map;       /* set by the owner, who has a map to apply in its place */
};

/* The events that count one way, as the values of the family's @fields. */
struct pcie_way_events {
	const char *direction; /* NULL if there are none */
	unsigned codes[2];
	unsigned remote_codes[2]; /* see @remote_apart */
};

/* One kind of PMU. */
struct pcie_family {
	const char *title;
	const char *glob;     /* matches its PMUs' names, and maybe others; see matches() */
	const char *files[4]; /* the files to record besides type, cpumask and format/ */
	/* Each PMU stands for one stack on every die, which is counted whole or split by port. */
	bool stacks;
	/* If not 0, it stands for this many stacks. Each adds @block_step to the first field. */
	unsigned blocks, block_step;
	enum processor_kind processor; /* if not 0, its events exist only on this processor */
	bool whole_socket;	       /* each PMU counts all root buses of a socket together */
	bool dma_only;		       /* nothing counts the outbound ways */
	bool remote_apart; /* a second event counts a way's traffic with another socket's memory */
	bool one_counter;  /* each event needs a group of its own */
	bool in_port;	   /* each PMU is a part of one root port, and is powered down with it */
	unsigned bytes_per_count;
	/* An event is recognized by the values of these fields, never by its name in events/. */
	const char *fields[2];
	struct pcie_way_events ways[PCIE_WAYS], peer_ways[PCIE_WAYS];

	bool (*matches)(const char *pmu);
	/*
	 * Optional, as are the rest. Finds each unit's root bus and ports. The caller has set its
	 * PMU, CPU and that CPU's die.
	 */
	void (*place)(const struct pcie_machine *machine, struct pcie_unit *units, size_t count);
	/* Whether the PMU can count a stack's ports, or a port's devices, separately. */
	bool (*can_split)(const struct pcie_machine *machine, const struct pcie_unit *unit,
			  const struct pcie_target *whole);
	/*
	 * Appends the perf terms that select a target, each after a comma. False if no filter can.
	 */
	bool (*select)(const struct pcie_machine *machine, const struct pcie_unit *unit,
		       const struct pcie_target *target, struct buffer *terms);
	/*
	 * The reverse of select(): sets the target's root_port and device from an event. False for
	 * a filter that select() would never produce.
	 */
	bool (*selected)(const struct pcie_machine *machine, const struct pcie_unit *unit,
			 const struct pmu_attr *attr, struct pcie_target *target);
};

#define PCIE_FAMILIES 6
extern const struct pcie_family pcie_intel, pcie_zen4, pcie_zen5, pcie_hisilicon, pcie_grace,
	pcie_designware;
extern const struct pcie_family *const pcie_families[PCIE_FAMILIES];

/* Replaces the content, and applies any stored map. 0, -ENOMEM, or -E2BIG past PCIE_MAX_UNITS. */
int pcie_machine_load(struct pcie_machine *machine, const struct snapshot *snapshot);
void pcie_machine_free(struct pcie_machine *machine);

/* Whether @name can be that of a stack, as "uncore_iio_2" and "amd_df/io3" can. */
bool pcie_names_stack(const char *name);
/* Whether an event of this PMU that is opened on @cpu counts on the unit's die. */
bool pcie_unit_counts_on(const struct pcie_machine *machine, const struct pcie_unit *unit,
			 const char *pmu, int cpu);
/* Whether the unit is suspended with its port. It then cannot be read, and has no traffic. */
bool pcie_unit_sleeps(const struct snapshot *snapshot, const struct pcie_unit *unit);
/* The unit that counts the traffic below a root port (which may be PCI_NONE) of a root bus, or
 * NULL. */
const struct pcie_unit *pcie_unit_above(const struct pcie_machine *machine, int64_t root_bus,
					int64_t root_port);
/* The die that a root bus is on, going by its devices' NUMA node, or NULL. */
const struct die *pcie_die_of_bus(const struct pcie_machine *machine, int64_t root_bus);
/* The PCI function whose sysfs directory holds the PMU, or PCI_NONE: not every kernel shows it. */
int64_t pcie_pmu_parent(const struct pcie_machine *machine, const char *pmu);
/* The functions whose traffic a target counts. */
struct pci_range pcie_members(const struct pcie_machine *machine, const struct pcie_unit *unit,
			      const struct pcie_target *target);
