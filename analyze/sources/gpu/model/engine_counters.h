/* One client's counters for one engine, from reading to reading. */
#pragma once

#include "analyze/sources/gpu/model/counter.h"
#include "analyze/sources/gpu/model/usage.h"
#include "format/gpu/fdinfo.h"

enum {
	COUNTER_NS,
	COUNTER_CYCLES,
	COUNTERS,
};

struct series {
	const char *name;
	int64_t values[FDINFO_ENGINE_KINDS]; /* in the latest text, or UNKNOWN */
	int64_t capacity;
	bool ticked; /* its busy time comes from cycles, as on xe */
	/*
	 * Nothing has changed since it was last settled as idle. Within a block it need not be
	 * settled again: its span stands for all the time that its client has settled.
	 */
	bool steady, changed;

	struct counter counters[COUNTERS];
	int64_t opening[COUNTERS]; /* the client's first reading */

	/* Intervals that wait: for a fall to prove a dip or a restart, or for the tick rate. */
	struct undecided *undecided;
	size_t undecided_count, undecided_capacity;
	bool no_dip[COUNTERS];

	struct usage usage;
};

/* NULL without memory. Its counters are unknown. */
struct series *gpu_series_new(struct gpu *gpu, struct client *client, struct span name);
void gpu_series_release(void *item);

/* Makes all @values UNKNOWN. */
void gpu_series_clear(struct series *series);
/* Takes @values as the client's first reading; @again, the higher of them and that reading. */
void gpu_series_open(struct series *series, bool again);
/* Takes them as a later one. Returns how far its main counter rose. */
double gpu_series_read(struct series *series, int64_t time_ns);
/*
 * Fills in the client's measured time for an engine that it has just shown for the first time,
 * before gpu_series_read(): as idle, or as unknown.
 */
void gpu_series_join(struct gpu *gpu, struct series *series, bool was_idle);

/* Whether it has cycles, with the opening ones if asked, that cannot yet be turned into time. */
bool gpu_series_needs_rate(const struct series *series, bool with_opening);
/* How long the engine must have run for the opening reading; 0 if that has no counter. */
int64_t gpu_series_opening_ns(const struct series *series);
/* Adds the opening reading to the work that is yet to be settled. */
void gpu_series_credit(struct series *series);

/* Places the work found so far in the times that @when gives. */
void gpu_series_settle(struct gpu *gpu, struct series *series, const struct work *when);
/* Drops that work, and makes those times unknown. */
void gpu_series_lose(struct gpu *gpu, struct series *series, const struct work *when);
/* Makes times unknown that have been passed over, and that the timeline may no longer hold. */
void gpu_series_lose_past(struct gpu *gpu, struct series *series, const struct work *when);
/* Writes out all that has been settled. */
void gpu_series_flush(struct gpu *gpu, struct series *series);
/* The earliest time that it has settled but not yet placed, or INT64_MAX. */
int64_t gpu_series_undecided_ns(const struct series *series);
