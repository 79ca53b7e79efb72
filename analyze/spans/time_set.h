/* Spans of a run's time, and sets of them. */
#pragma once

#include "analyze/base/memory.h"
#include "format/record.h"

/* From @from_ns to just before @to_ns. An open end is TIME_START or TIME_END. */
struct time_span {
	int64_t from_ns, to_ns;
};

/* Both are whole minutes, and beyond any time in a recording. */
#define TIME_END ((TIME_LIMIT_NS / NS_PER_MINUTE + 2) * NS_PER_MINUTE)
#define TIME_START (-TIME_END)
#define ALL_TIME ((struct time_span){ TIME_START, TIME_END })

static inline bool span_is_empty(struct time_span span)
{
	return span.from_ns >= span.to_ns;
}

static inline bool span_is_all_time(struct time_span span)
{
	return span.from_ns == TIME_START && span.to_ns == TIME_END;
}

static inline struct time_span span_overlap(struct time_span a, struct time_span b)
{
	return (struct time_span){ MAX(a.from_ns, b.from_ns), MIN(a.to_ns, b.to_ns) };
}

/* The start of the minute that holds @t_ns. */
int64_t minute_of(int64_t t_ns);
/* @span with @ns more at each end. */
struct time_span span_widened(struct time_span span, int64_t ns);
/* The whole minutes that @span touches. */
struct time_span span_in_minutes(struct time_span span);

/* Spans in order of time, none of which touches another. Starts as { 0 }; free .items. */
struct time_set {
	ARRAY(struct time_span);
};

/* Adding in order of time is fastest. */
void time_set_add(struct time_set *set, struct time_span span);
void time_set_remove(struct time_set *set, struct time_span span);
void time_set_remove_all(struct time_set *set, const struct time_set *other);
/* Whether one span of @set holds all of @span. */
bool time_set_covers(const struct time_set *set, struct time_span span);
/* The time before span number @index and after the one before. @index may be set->count. */
struct time_span time_set_hole(const struct time_set *set, size_t index);
