/* Why perf_event_open() or a read of its counter failed, for the recorder and for `problems`. */
#pragma once

#include "format/perf/group.h"

/*
 * The cause and the fix for a positive errno. @joined says that the event can be opened alone, and
 * fails only as a member of its group.
 */
const char *refusal_reason(int error, const struct pmu_attr *attr, bool joined);
