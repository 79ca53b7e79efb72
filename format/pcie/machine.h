/*
 * A machine's PCIe PMUs, tied to dies and to the PCI tree. The recorder asks what to open, and
 * the analyzer what an opened event means.
 */
#pragma once

#include "format/pcie/topology.h"
#include "format/perf/pmu.h"
#include "format/perf/topology.h"

/* A note: the lines of /proc/cpuinfo that name the processor. */
#define PCIE_CPUINFO "cpuinfo"
#define PCIE_MAX_UNITS 1024

/* Who asks, and for what. The schema stores these numbers. */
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

/* Who tied a unit to its root bus. */
enum pcie_mapping {
	PCIE_UNMAPPED,
	PCIE_MAPPED_BY_KERNEL,
	PCIE_MAPPED_BY_RANK, /* by a dieN file, where N had to be assumed from the die's rank */
	PCIE_MAPPED_BY_USER,
};

/* One PMU on one die. */
struct pcie_unit {
	const struct pcie_family *family;
	char pmu[PMU_NAME_SIZE];
	int cpu;	 /* where to open its events; -1 if its die has none online */
	int socket, die; /* socket is -1 if unknown */
	int64_t root_bus;
	int64_t first_port, last_port; /* the root ports that it sees, unless it is a stack */
	enum pcie_mapping mapping;
};

/* What one group of events counts. */
struct pcie_target {
	int64_t root_port; /* PCI_NONE: the whole stack */
	int64_t device;	   /* PCI_NONE: all that is below */
	unsigned ways;	   /* bits by enum pcie_way */
};

/* Starts as { 0 }. It borrows the snapshot, and is out of date once that changes. */
struct pcie_machine {
	const struct snapshot *snapshot;
	struct topology topology;
	struct pci_tree tree;
	ARRAY(struct pcie_unit) units; /* sorted by family, die and name */
};

/* One kind of PMU. */
struct pcie_family {
	const char *title;
	const char *glob;     /* finds its PMUs, and maybe others */
	const char *files[4]; /* to record, besides type, cpumask and format/ */
	/* A PMU is one stack on every die, counted as a whole unless it is split by port. */
	bool stacks;
	bool one_counter; /* each event needs a group of its own */
	unsigned bytes_per_count;
	/* An event is known by the values of these fields, never by its name in events/. */
	const char *fields[2];
	struct {
		const char *direction; /* NULL if it has no such event */
		unsigned codes[2];
	} ways[PCIE_WAYS];

	bool (*matches)(const char *pmu);
	/* Fills in where its units are, given their PMU, CPU and that CPU's die. */
	void (*place)(const struct pcie_machine *machine, struct pcie_unit *units, size_t count);
	/* Whether the hardware can tell apart the parts of @whole: a stack's ports, a port's
	 * devices. */
	bool (*can_split)(const struct pcie_machine *machine, const struct pcie_unit *unit,
			  const struct pcie_target *whole);
	/* Appends the terms that select a target, each after a comma. False if there are none. */
	bool (*select)(const struct pcie_machine *machine, const struct pcie_unit *unit,
		       const struct pcie_target *target, struct buffer *terms);
	/* The reverse: sets root_port and device. False for a filter that it would not choose. */
	bool (*selected)(const struct pcie_machine *machine, const struct pcie_unit *unit,
			 const struct pmu_attr *attr, struct pcie_target *target);
};

#define PCIE_FAMILIES 3
extern const struct pcie_family pcie_intel, pcie_hisilicon, pcie_designware;
extern const struct pcie_family *const pcie_families[PCIE_FAMILIES];

/* Replaces the content. 0, -ENOMEM, or -E2BIG past PCIE_MAX_UNITS. */
int pcie_machine_load(struct pcie_machine *machine, const struct snapshot *snapshot);
void pcie_machine_free(struct pcie_machine *machine);

/* These give NULL if there is none. The unit that counts an event opened on @cpu: */
const struct pcie_unit *pcie_unit_opened(const struct pcie_machine *machine, const char *pmu,
					 int cpu);
/* The unit that counts the traffic below a root port (which may be PCI_NONE) of a root bus. */
const struct pcie_unit *pcie_unit_above(const struct pcie_machine *machine, int64_t root_bus,
					int64_t root_port);
/* The die that a root bus is on, going by its devices' NUMA node. */
const struct die *pcie_die_of_bus(const struct pcie_machine *machine, int64_t root_bus);
/* The function that a PMU's folder is below, or PCI_NONE: not every kernel shows it. */
int64_t pcie_pmu_parent(const struct pcie_machine *machine, const char *pmu);
/* The functions whose traffic a target counts. */
struct pci_run pcie_members(const struct pcie_machine *machine, const struct pcie_unit *unit,
			    const struct pcie_target *target);
