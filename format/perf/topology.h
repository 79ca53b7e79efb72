/*
 * Which socket and die a CPU is on.
 *
 * Dies are numbered across the whole machine. On Intel, a die's number is the N of the uncore_iio
 * PMUs' dieN files. The kernel does not say which CPUs belong to N, so this follows a chain:
 *
 *     uncore_iio_1/die1                  0000:85   a root bus of die 1
 *     pci0000:85/0000:85:00.0/numa_node  1         the NUMA node of a device on that bus
 *     node1/cpulist                      28-55     so these CPUs are on die 1
 *
 * A die that no chain reaches takes the lowest free number, in order of package and die_id.
 * capture/perf/describe.h records all these files.
 */
#pragma once

#include "format/perf/cpus.h"

#define NODES_DIR "/sys/devices/system/node"

struct die {
	int socket; /* physical_package_id; -1 if the kernel does not know it */
	int id;	    /* die_id, which older kernels count within the package; 0 if absent */
	int number; /* the `die` of the views */
	bool named; /* a dieN file gave the number; otherwise it is assumed from the order */
};

/* Starts as { 0 }. */
struct topology {
	ARRAY(struct die) dies;		 /* in order of socket and id */
	uint16_t die_of_cpu[CPUS_LIMIT]; /* an index into @dies plus 1, or 0 */
	bool whole_sockets; /* set by the owner: ignore die_id, so a socket is one die */
};

/* Reads the dies from the snapshot. Known dies keep their numbers. 0 or -ENOMEM. */
int topology_load(struct topology *topology, const struct snapshot *snapshot);
void topology_free(struct topology *topology);

/* These give NULL if it is unknown. A CPU that went offline keeps its die. */
const struct die *topology_cpu(const struct topology *topology, int cpu);
/* The one die that holds all of a NUMA node's CPUs. */
const struct die *topology_node(const struct topology *topology, const struct snapshot *snapshot,
				int node);
const struct die *topology_numbered(const struct topology *topology, int number);

/* If @path is a dieN file of an IIO PMU, gives N; otherwise -1. */
int topology_die_file(const char *path);
