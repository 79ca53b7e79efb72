/*
 * The export cuts every run into *spans*: span 0 is its first hour, span 1 its second, and so on.
 * Any piece of a run therefore names the same spans, and a span has the same files in any export.
 *
 * A span's rows also depend on the frames around it. Its *reach* is the span and all that time. A
 * span is *settled* once it has been replayed with all of its reach, and *open* until then.
 */
#pragma once

#include "analyze/replay/clock.h"
#include "analyze/spans/time_set.h"
#include "format/base/units.h"
#include "format/container/reader.h"

#define SPAN_NS (60 * NS_PER_MINUTE)

struct span_id {
	struct run_name run;
	int64_t number;
};

/* The start of the names of a span's files: the run's id, a hyphen and the span's number. */
struct span_name {
	char text[64];
};

struct span_name span_name(const struct span_id *id);
bool span_name_parse(struct span name, struct span_id *id);

/* What some input has of a run. */
struct holding {
	int64_t first_ns, last_ns;
	struct time_set covered; /* the caller frees .items */
};

struct holding holding_of_run(const struct reader *reader, const struct run_info *run);

/* The time whose rows belong to a span. A run's first and last spans also get what lies beyond. */
struct time_span grid_rows(const struct holding *holding, int64_t number);
/* The same with some minutes more on each side, so that a rule sees an incident at an end whole. */
struct time_span grid_judged(const struct holding *holding, int64_t number);
struct time_span grid_reach(int64_t number);
/* The first span from @number on whose reach has some of the holding, or -1. */
int64_t grid_next(const struct holding *holding, int64_t number);

/* What a holding has of one span. */
struct held {
	bool any;
	int64_t first_ns, last_ns;
	int64_t ns; /* the time between those, less any holes */
};

struct held grid_held(const struct holding *holding, int64_t number);
/* Whether nothing is missing in a span's reach. Nothing can follow a run that @is_finished. */
bool grid_has_reach(const struct holding *holding, int64_t number, bool is_finished);

/* The wall time at @t_ns in nanoseconds since 1970, or UNKNOWN if there is no clock. */
int64_t wall_time_at(const struct clock_rows *clock, int64_t t_ns);
/* Such as 2026-03-01T13:03:07.250000Z. An UNKNOWN time gives the start of 1970. */
struct label utc_text(int64_t unix_ns);
