/* Places one client's work on one engine in samples: the rows behind gpu_usage. */
#pragma once

#include "analyze/sources/gpu/model/device.h"

struct client;

/* Why an amount is unknown. */
enum doubt {
	DOUBT_NONE,
	DOUBT_ABSENT, /* the driver did not print it */
	DOUBT_ZEROS,  /* it printed 0, which it also does while it is not counting */
	DOUBT_RESET,
	DOUBT_FELL, /* the readings ended before they told a dip from a restart */
	DOUBT_UNREAD,
};

/* What was done in the intervals from @from_ns to @to_ns. An amount may be UNKNOWN. */
struct work {
	int64_t from_ns, to_ns;
	int64_t elapsed_ns; /* between the two reads */
	int64_t busy_ns, cycles;
	int64_t capacity, peak_hz;
	enum doubt doubt;
};

/* The row of stored_gpu_spans that is still growing. It is empty while its times are equal. */
struct usage {
	int64_t block_ns;
	struct work span;
	double peak;
	struct client *client;
	struct engine *engine;
};

/* Work must be given in order of time. */
void usage_place(struct gpu *gpu, struct usage *usage, const struct work *work);
/* Likewise for idle or unknown time that the timeline may no longer hold. */
void usage_place_past(struct gpu *gpu, struct usage *usage, const struct work *work);
void usage_flush(struct gpu *gpu, struct usage *usage);
/* Stores the rows of work that were placed since the last call. */
void usage_store_pending(struct gpu *gpu);
