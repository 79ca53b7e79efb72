/*
 * Turns the -e options into a *plan*: a list of sets of events. On each CPU, a set is opened and
 * read as one perf group.
 */
#pragma once

#include "capture/core/source.h"
#include "format/perf/group.h"

#define PLAN_MAX_EVENTS 4096

struct event_set {
	ARRAY(struct group_event) events;
	uint64_t per_package; /* a bit for each event that is to be counted once on a die */
};

/* Starts as { 0 }. */
struct plan {
	ARRAY(struct event_set) sets;
	struct map names; /* owns the events' texts */
};

/* Records the PMUs that the events are on. A failure leaves its reason in the source's status. */
int plan_make(struct plan *plan, struct source *source);
void plan_free(struct plan *plan);
