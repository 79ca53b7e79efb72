/*
 * Amounts lie between reads, but are booked between deadlines. That evens out, except where sums
 * are split: at a mark, and at either end of a source's unbroken intervals.
 */
#pragma once

#include "format/record.h"

/* One source's. Starts as { 0 }. */
struct lateness {
	int64_t lag_ns;	      /* of the last sample's counters */
	int64_t start_lag_ns; /* of the last sample that closed no known interval */
	bool was_beyond;      /* the last sample was read well after a split */
};

struct splits {
	int64_t inner_mark_ns; /* the first after the last sample, or INT64_MAX */
	int64_t next_mark_ns;  /* the first at or after this sample, or INT64_MAX */
	int64_t end_ns;
};

/* Takes each sample. Returns whether its interval, if it @closes one, cannot be trusted. */
bool lateness_take(struct lateness *lateness, const struct frame *sample, struct splits splits,
		   bool closes);
