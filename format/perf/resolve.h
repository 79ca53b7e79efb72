/* Finds the PMUs that a typed event means, and the perf attributes to open on each. */
#pragma once

#include "format/perf/group.h"
#include "format/perf/syntax.h"
#include "format/perf/terms.h"

/* Where the generic events go if sysfs shows no PMU for them. */
#define PMU_SOFTWARE "software"
#define PMU_CORE "cpu"

/*
 * Calls @found for each PMU that has the event, in order of name. The snapshot must describe the
 * core PMUs, every PMU whose name matches event->head, and every PMU with an event of that name.
 * Returns 0, the error of @found, or a negative errno with @error set.
 */
int resolve_event(const struct snapshot *snapshot, const struct event_text *event,
		  int (*found)(const struct group_event *resolved, void *arg), void *arg,
		  struct error *error);

/*
 * An event may be given in several groups. It is then recorded as "cycles", "cycles#2" and so on,
 * so that each has its own name. The two functions below take such a recorded text.
 */
#define REPEAT_MARK '#'

/* Appends the event's name in the views: the LABEL of its name=LABEL, or else its text. */
void resolve_name(struct buffer *out, struct span text);
struct event_traits resolve_traits(const struct snapshot *snapshot,
				   const struct group_event *event);
