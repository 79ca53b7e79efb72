/*
 * Which socket and die a CPU is on. `die` is one numbering for the whole machine: the N of Intel's
 * uncore_iio dieN files, and the die's rank where none names it. The kernel does not export N,
 * so it is found by way of a root bus that dieN names, the NUMA node of a device on that bus, and
 * that node's CPUs. capture/perf/describe.h records all that this needs.
 */
#pragma once

#include "format/perf/cpus.h"

#define NODES_DIR "/sys/devices/system/node"

struct die {
	int socket; /* physical_package_id; -1 if the kernel does not know it */
	int id;	    /* die_id, which older kernels count within the package; 0 if absent */
	int number; /* the `die` of the views */
	bool named; /* by a dieN file; otherwise the number is assumed from the rank */
};

/* Starts as { 0 }. */
struct topology {
	ARRAY(struct die) dies;		 /* in order of socket and id */
	uint16_t die_of_cpu[CPUS_LIMIT]; /* an index into @dies plus 1, or 0 */
};

/* Takes in what the snapshot says now; known dies keep their numbers. 0 or -ENOMEM. */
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
