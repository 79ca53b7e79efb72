/* perf's way of writing events: NAME, PMU/TERMS/ and {A,B}, with commas between them. */
#pragma once

#include "format/base/error.h"
#include "format/base/span.h"

#define EVENT_MAX_TEXT 1024

/* One event. The spans borrow from what was typed. */
struct event_text {
	struct span whole;
	struct span head;  /* a PMU, a pattern for PMUs, or an event's name */
	struct span terms; /* between the slashes */
	bool slashes;
	bool grouped; /* it stands between braces */
	bool joins;   /* the event before it stands between the same braces */
};

/* Starts as { TEXT }. */
struct event_reader {
	struct span rest;
	bool started, in_group;
};

/* 1 and the next event, 0 at the end, or -EINVAL. */
int syntax_next(struct event_reader *reader, struct event_text *event, struct error *error);
/*
 * Whether @head means this PMU. It may be the PMU's name or a glob, and may leave out "uncore_" and
 * a numbered suffix: "iio" matches uncore_iio_0.
 */
bool syntax_matches_pmu(struct span head, const char *pmu);
