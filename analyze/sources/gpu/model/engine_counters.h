/*
 * The counters of one client for one engine. This file turns their rise into an amount of work, or
 * into the reason why the amount is unknown, and passes that to usage.c.
 *
 * An engine has up to two counters: busy time and busy cycles. xe prints only cycles, which are
 * ticks of a fixed clock, so its busy time is computed from them (see ticks.h).
 *
 * Work is normally passed on at once. It *waits* in a queue while a counter is below its highest
 * value, until later readings tell a dip from a restart (see busy_counter.h), and while the tick
 * rate is not known yet.
 */
#pragma once

#include "analyze/sources/gpu/model/busy_counter.h"
#include "analyze/sources/gpu/model/usage.h"
#include "format/gpu/fdinfo.h"

enum {
	COUNTER_NS,
	COUNTER_CYCLES,
	COUNTER_KINDS,
};

/* The intervals that the rise between two readings belongs to. */
struct work_period {
	int64_t from_ns, to_ns;
	int64_t elapsed_ns; /* between the two reads, which can come later than their samples */
};

struct engine_counters {
	const char *name;
	/* The input: what the latest reading gave for this engine, or UNKNOWN. */
	int64_t values[FDINFO_ENGINE_KINDS];
	int64_t capacity;      /* how many identical engines the name stands for */
	bool time_from_cycles; /* as on xe */

	struct busy_counter busy[COUNTER_KINDS];
	int64_t first_reading[COUNTER_KINDS];
	bool changed; /* a counter has changed since work was last assigned */
	/*
	 * A shortcut for idle engines. The last period was assigned without any change of a
	 * counter, and there has been none since. Until the block ends, further periods need not be
	 * assigned: the open span is taken to reach up to the account's @accounted_ns.
	 */
	bool steady;
	int64_t steady_read_ns; /* the time of the reading for that period */

	ARRAY(struct waiting_work) waiting; /* in order of time */
	bool restarted[COUNTER_KINDS];	    /* the fall that the work waits for was no dip */

	struct usage_writer usage;
};

/* Adds an engine to @account. Its values are UNKNOWN. */
struct engine_counters *engine_counters_new(struct gpu *gpu, struct account *account,
					    struct span name);
/* For named_free(). */
void engine_counters_release(void *item);

/* Makes all @values UNKNOWN. */
void engine_counters_clear_values(struct engine_counters *counters);
/* Takes @values as the first reading. With @keep_higher, a higher earlier first reading stays. */
void engine_counters_start(struct engine_counters *counters, bool keep_higher);
/* Takes @values as a later reading. Returns the rise of the busy time, or else of the cycles. */
double engine_counters_read(struct engine_counters *counters, int64_t time_ns);
/*
 * For an engine that the client shows for the first time: fills in the intervals that were already
 * accounted for, as idle or as unknown. Call it before engine_counters_read().
 */
void engine_counters_fill_past(struct gpu *gpu, struct engine_counters *counters, bool was_idle);

/*
 * Whether there are cycles that cannot be turned into time until the tick rate is known. Those of
 * the first reading count only @with_first_reading.
 */
bool engine_counters_need_tick_rate(const struct engine_counters *counters,
				    bool with_first_reading);
/*
 * The least time in which the work in the first reading can have been done. It is 0 if that reading
 * has no counter, and INT64_MAX if it has only cycles of an unknown rate.
 */
int64_t engine_counters_first_reading_ns(const struct engine_counters *counters);
/* Adds the first reading to the rise that has yet to be assigned. */
void engine_counters_credit_first_reading(struct engine_counters *counters);

/* Assigns the rise since the last call to @period, at once or after it has waited. */
void engine_counters_assign(struct gpu *gpu, struct engine_counters *counters,
			    const struct work_period *period);
/* Drops that rise, and makes @period unknown. */
void engine_counters_mark_unread(struct gpu *gpu, struct engine_counters *counters,
				 const struct work_period *period);
/* Makes an earlier @period unknown, which has no rows and may have left the sample history. */
void engine_counters_mark_past_unread(struct gpu *gpu, struct engine_counters *counters,
				      const struct work_period *period);
/* Ends all waiting, and writes out the open span. */
void engine_counters_flush(struct gpu *gpu, struct engine_counters *counters);
/* The start of the oldest work that waits, or INT64_MAX. */
int64_t engine_counters_waiting_since_ns(const struct engine_counters *counters);
