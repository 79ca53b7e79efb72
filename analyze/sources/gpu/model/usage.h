/*
 * Assigns one client's work on one engine to intervals, and stores the rows behind gpu_usage.
 *
 * Most intervals are idle, so they get no row of their own. The result has two parts:
 *
 * - A *span*, in stored_gpu_spans, is a group of consecutive intervals of one block that are all
 *   known, or all unknown for one reason. It also has their sums.
 * - Each interval in which there was work has a row, or a place in a pack (work_rows.h).
 *
 * For example, five intervals with 0, 30, 0, unknown and 0 ms of work become three spans (known
 * with 30 ms, unknown, known with 0 ms) and one row of work.
 *
 * An unknown span can also be part of an interval, such as the 2 ms between a client's last reading
 * and its exit. It then overlaps the known span that has the rest of that interval's work.
 */
#pragma once

#include "analyze/sources/gpu/model/problems.h"

/* What an engine did for a client in the intervals from @from_ns to @to_ns. */
struct gpu_work {
	int64_t from_ns, to_ns;
	int64_t elapsed_ns;	 /* between the two reads */
	int64_t busy_ns, cycles; /* either may be UNKNOWN */
	int64_t capacity;
	/* The engine's highest clock, or UNKNOWN. It is 0 if cycles are ticks of a fixed clock. */
	int64_t peak_hz;
	enum unknown_reason unknown_reason;
};

struct usage_writer {
	struct account *account;
	struct gpu_engine *engine;
	size_t open_pack; /* for work_rows_add() */
	/* The span that is still growing. There is none while its two times are equal. */
	struct gpu_work span;
	int64_t block_ns;	 /* the block of that span */
	double peak_utilization; /* of any one interval in it */
	/* How much longer than the span the time between its first and last reads was. */
	double stretch_ns;

	int64_t worked_until_ns; /* the end of the last interval with work; 0 if there is none */
	/* If that work was far more than fits in its interval, the time that it took. Else 0. */
	int64_t long_job_ns;
};

/* Shares @work out among its intervals. Calls must come in order of time. */
void usage_assign(struct gpu *gpu, struct usage_writer *usage, const struct gpu_work *work);
/* Likewise for idle or unknown intervals that may be too old to be in the sample history. */
void usage_assign_past(struct gpu *gpu, struct usage_writer *usage, const struct gpu_work *work);
/* Stores the open span, with a `problems` row if it is unknown. */
void usage_flush(struct gpu *gpu, struct usage_writer *usage);

/* These two take the times, capacity and reason from @work. No span may be open. */
/* Adds unknown time that need not be whole intervals, beside any work that is known in them. */
void usage_add_unknown(struct gpu *gpu, const struct usage_writer *usage,
		       const struct gpu_work *work);
/* Makes the last intervals unknown, which were stored as idle. */
void usage_retract_idleness(struct gpu *gpu, const struct usage_writer *usage,
			    const struct gpu_work *work);
