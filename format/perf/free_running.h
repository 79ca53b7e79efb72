/* Intel's uncore_iio_free_running_N PMUs, whose counters wrap early and whose scales are wrong. */
#pragma once

#include "format/perf/group.h"
#include "format/perf/terms.h"

/*
 * The longest time between two reads. Skylake's byte counters have 36 bits, and wrap in 17 s on a
 * full link. Left alone, the kernel updates its 64-bit totals only once a minute and misses wraps.
 */
#define FREE_RUNNING_GAP_NS (2 * NS_PER_S)

bool free_running_is(const char *pmu);
/* Corrects the scale and unit that sysfs gives for an event, if they are known to be wrong. */
void free_running_correct(const struct snapshot *snapshot, const struct group_event *event,
			  struct event_traits *traits);
