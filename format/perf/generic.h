/* The events that perf names on every machine: hardware, cache and software. */
#pragma once

#include "format/perf/pmu.h"

struct generic_name {
	char text[32]; /* empty if there is none */
};

/* Takes any of perf's spellings, in any letter case, and rHEX for a raw core event. */
bool generic_parse(struct span name, struct pmu_attr *attr);
/* Gives generic event number @index, to list them all. Returns false past the last. */
bool generic_at(size_t index, struct pmu_attr *attr);
/*
 * The usual name of what an event counts, however it was asked for: "cycles" for cpu-cycles, and
 * also for the raw code that a core PMU gives that name.
 */
struct generic_name generic_name(const struct snapshot *snapshot, const char *pmu,
				 const struct pmu_attr *attr);
/* Whether this PMU is a processor's own, on which hardware and cache events are counted. */
bool generic_is_core(const char *pmu, bool has_cpus_file);
