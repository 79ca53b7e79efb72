/* Groups of system-wide perf events: opened, read and recorded as format/perf/group.h says. */
#pragma once

#include "capture/core/source.h"
#include "format/perf/group.h"

struct counter_group {
	char *record; /* GROUP_COUNTS and the name */
	int cpu;
	size_t tag; /* the caller's; starts as 0 */
	/*
	 * The last read failed, or the group's enabled time fell behind our clock, which means that
	 * its CPU has been offline. Core events never resume after that. Uncore drivers move their
	 * events to another CPU, where they go on counting.
	 */
	bool stalled;

	uint64_t enabled_ns;
	int64_t read_ns; /* CLOCK_MONOTONIC after the last read */
	size_t count;
	int fds[];
};

/* Starts as { 0 }. */
struct counters {
	ARRAY(struct counter_group *) groups; /* in the order opened */
	uint64_t serial;
};

/*
 * Opens up to GROUP_MAX_EVENTS events as one group on @cpu, appends it to the groups and records
 * its note. No open group may have this @name.
 *
 * On failure it returns the kernel's negative errno, and puts the event, the cause and the fix in
 * @error. It also records the failure, which stays in the snapshot until @name is opened again or
 * given to counters_forget().
 */
int counters_open(struct counters *counters, struct source *source, const char *name, int cpu,
		  const struct group_event *events, size_t count, struct error *error);
/* Whether the kernel would count this event: 0 or its negative errno. */
int counters_probe(const struct pmu_attr *attr, int cpu);
/* Reads and records each group from index @first on. Returns how many of them have stalled. */
size_t counters_read(struct counters *counters, struct source *source, size_t first);
/* Closes the groups for which @unwanted says so, and records that they are gone. */
void counters_close(struct counters *counters, struct source *source,
		    bool (*unwanted)(const struct counter_group *group, void *arg), void *arg);
void counters_forget(struct source *source, const char *name);
/* Closes all, recording nothing. */
void counters_free(struct counters *counters);
