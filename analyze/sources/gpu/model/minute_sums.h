/*
 * Fills stored_gpu_minutes from the spans. A minute is summed as soon as its spans seem final, so
 * that the second thread does that while the replay goes on. If a span of a summed minute changes
 * after all, the sums from there on are made again at the end.
 */
#pragma once

#include "analyze/replay/model.h"

struct minute_sums {
	struct import *import;
	struct buffer insert;
	int64_t summed_ns; /* the minutes before this have been summed */
	int64_t stale_ns;  /* those from this on must be summed again; TIME_END if none */
};

/* The file of queries/ that a cut runs too. */
extern const char gpu_sum_minutes[];

void minute_sums_start(struct minute_sums *sums, struct import *import);
/* The spans of the minutes that end by @ns are unlikely to change. */
void minute_sums_settle(struct minute_sums *sums, int64_t ns);
/* Call whenever a span of the block @ns, or of a later one, is stored or changed. */
void minute_sums_touch(struct minute_sums *sums, int64_t ns);
void minute_sums_finish(struct minute_sums *sums);
void minute_sums_free(struct minute_sums *sums);
