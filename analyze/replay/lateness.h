/*
 * A counter's rise covers the time between two reads. Rows are labelled by sample deadlines, and a
 * read can come later than its deadline. That delay is the sample's *lag*.
 *
 * Mostly a lag does no harm: work that lands one interval early is missing from the next, and the
 * sum is right. It does harm where sums are *split*: at a mark, at a gap, and at either end of the
 * run. Suppose that the sample due at 10.0 s is read at 12.0 s, and a phase starts at 10.5 s. Then
 * 1.5 s of that phase's work would be counted in the phase before. Such an interval is dropped, and
 * so is the one after it.
 */
#pragma once

#include "analyze/replay/model.h"

/* One for each source. Starts as { 0 }. */
struct lateness {
	int64_t lag_ns;	      /* of the last sample */
	int64_t start_lag_ns; /* of the sample at which the present unbroken intervals start */
	bool was_beyond;      /* the last sample was read well after a split */
};

/* The splits around a sample. */
struct splits {
	int64_t inner_mark_ns; /* the first mark after the sample before, or INT64_MAX */
	int64_t next_mark_ns;  /* the first mark at or after this sample, or INT64_MAX */
	int64_t end_ns;	       /* of the run */
};

/*
 * Is called with each sample of a source. @closes says that the sample would close an interval.
 * Returns true if that interval cannot be trusted.
 */
bool lateness_spoils(struct lateness *lateness, const struct model *model,
		     const struct frame *sample, struct splits splits, bool closes);
/*
 * If the unbroken intervals end at the last sample, their sums hold this much more time than they
 * span, because the lag has grown since they began. It is 0 if that is too little to tell of.
 */
int64_t lateness_overrun_ns(const struct lateness *lateness);
