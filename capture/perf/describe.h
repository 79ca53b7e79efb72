/*
 * Records what sysfs says about PMUs and CPUs, for the parsers in format/perf/. Each function
 * records only what differs from the snapshot, and returns whether anything did.
 */
#pragma once

#include "capture/core/source.h"

/* Records a PMU's type, cpumask, cpus, format/ and events/. */
bool describe_pmu(struct source *source, const char *pmu);
/* Records only a PMU's cpumask and cpus, which change when CPUs come and go. */
bool describe_pmu_cpus(struct source *source, const char *pmu);
/*
 * Records only the list of online CPUs. That is one small read, cheap enough to poll for hotplug.
 */
bool describe_online(struct source *source);
/*
 * All that topology_load() reads: the online list, each online CPU's package and die, the NUMA
 * nodes' CPUs, Intel's dieN files and one numa_node on each bus that they name.
 */
bool describe_topology(struct source *source);

/*
 * Calls @found with the name of each of the machine's PMUs that matches a glob, recording nothing.
 * Returns as source_glob() does.
 */
int find_pmus(struct source *source, const char *pattern,
	      int (*found)(struct source *source, const char *pmu, void *arg), void *arg);
