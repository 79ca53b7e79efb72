/*
 * Decides when the gpu source needs a frame between samples, which is called a *look*.
 *
 * A client's counters vanish with it, so its work after the last reading is lost. To keep that loss
 * to a small share of the work, a client that is young or has not worked for long is read between
 * samples too. The time between two reads is a fiftieth of its age, or of the time for which it has
 * worked, and at least 2 ms. So a client that is 1 s old is read every 20 ms, and after 5 s the
 * default samples are enough. That makes about 250 looks in a client's life, and as many again if
 * it starts to work only later.
 *
 * Looks have a budget: a share of one CPU. When it is used up, they come later.
 */
#pragma once

#include "capture/core/source.h"

#define PACE_FASTEST_NS (2 * NS_PER_MS)

/* One for each client. Its times are those of frames. */
struct pace {
	int64_t found_ns;   /* 0 for a client that was there at the start */
	int64_t worked_ns;  /* when its counters were last seen to move; 0 if never */
	int64_t working_ns; /* for how long it has been working, in all */
	int64_t read_ns;
};

/* Call after each read of the client. @moved says that its busy counters have changed. */
void pace_note_read(struct pace *pace, const struct source *source, bool moved);
/* When the client should be read next, or FOREVER if the samples are enough. */
int64_t pace_next_ns(const struct pace *pace, const struct source *source);

/* Starts as { 0 }, which is a full budget. */
struct look_budget {
	int64_t paid_until_ns; /* the time by which the looks so far will have been earned */
};

/* Pays for a look that took @cost_ns of CPU. Returns the earliest time for the next. */
int64_t look_budget_spend(struct look_budget *budget, const struct source *source, int64_t cost_ns);
