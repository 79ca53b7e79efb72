/*
 * The free-running timestamp behind drm-total-cycles, by whose rate cycles become time. It stops or
 * starts over while the device is off, so a step of it cannot serve as the divisor.
 */
#pragma once

#include <stdint.h>

/* Starts as { 0 }. */
struct tick_rate {
	int64_t hz; /* 0 until it is learned */
	double ticks, ns;
	int64_t until_ns; /* the end of the last pair that was counted */
};

struct tick_reading {
	int64_t ticks, time_ns;
};

/*
 * Learns from two readings of one client between which the device was not seen asleep. @error_ns is
 * how far off the time of a reading may be.
 */
void ticks_learn(struct tick_rate *rate, struct tick_reading before, struct tick_reading after,
		 int64_t error_ns);
/* The time for which a counter rose by @step to @end. Consecutive steps add up exactly. */
int64_t ticks_to_ns(const struct tick_rate *rate, int64_t end, int64_t step);
