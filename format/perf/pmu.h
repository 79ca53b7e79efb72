/*
 * A PMU as sysfs describes it, read from a snapshot; Documentation/ABI/testing/
 * sysfs-bus-event_source-devices-* in Linux. @pmu is always the name of its directory.
 */
#pragma once

#include "format/base/error.h"
#include "format/perf/cpus.h"

/* PMUs are recorded under this path, through its links. */
#define PMU_DIR "/sys/bus/event_source/devices"
#define PMU_NAME_SIZE 128
#define PMU_WORDS 4

/* What perf_event_open() is asked to count. */
struct pmu_attr {
	uint32_t type;
	uint64_t config[PMU_WORDS]; /* config, config1, config2, config3 */
};

/* A file in format/: some bits of one word. */
struct pmu_field {
	unsigned word;
	uint64_t mask;
};

extern const char *const pmu_word_names[PMU_WORDS];

/* The content of the PMU's file @name, without blanks around it; .data is NULL if it is absent. */
struct span pmu_file(const struct snapshot *snapshot, const char *pmu, const char *name);
/* Steps @pmu, which starts as "", to the next PMU that has a `type` file. False at the end. */
bool pmu_next(const struct snapshot *snapshot, char pmu[PMU_NAME_SIZE]);
/* These three return 0, -ENOENT if the file is absent, or another errno if it is malformed. */
int pmu_type(const struct snapshot *snapshot, const char *pmu, uint32_t *type);
/* The CPUs to open its events on: those of `cpumask`, else of `cpus`, else all online ones. */
int pmu_cpus(const struct snapshot *snapshot, const char *pmu, struct cpus *cpus);
/* Looks a field up in format/. Every PMU also has "config" to "config3", which are whole words. */
int pmu_field(const struct snapshot *snapshot, const char *pmu, struct span name,
	      struct pmu_field *field);

/* Parses the content of a format/ file, such as "config:0-7,32-35". */
int pmu_field_parse(struct span text, struct pmu_field *field);
uint64_t pmu_field_max(struct pmu_field field);
uint64_t pmu_field_get(struct pmu_field field, const struct pmu_attr *attr);
/* ORs the value in, as perf does. It must not exceed pmu_field_max(). */
void pmu_field_put(struct pmu_field field, struct pmu_attr *attr, uint64_t value);

/* The value of a field by its name, or @absent if the PMU has no such field. */
uint64_t pmu_get(const struct snapshot *snapshot, const char *pmu, const char *name,
		 const struct pmu_attr *attr, uint64_t absent);
