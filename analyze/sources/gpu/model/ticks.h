/*
 * xe counts busy time in *ticks* of the GPU's timestamp (drm-cycles-E), and prints the timestamp
 * itself beside it (drm-total-cycles-E). Dividing one rise by the other would give the utilization,
 * but the timestamp stops or restarts while the device is suspended. So we learn how fast it runs
 * while the device is awake, the *tick rate*, and turn ticks into time with that.
 *
 * For example, if it rises by 1,920,000 in 100 ms, the rate is 19.2 MHz, and 192,000 busy cycles
 * are 10 ms of work.
 */
#pragma once

#include <stdint.h>

/* One device's. Starts as { 0 }. */
struct tick_rate {
	int64_t hz;	  /* 0 until it is learned */
	double ticks, ns; /* sums over the pairs of readings that were at most a second apart */
	int64_t until_ns; /* the end of the last pair, so that no time counts twice */
};

struct tick_reading {
	int64_t ticks, time_ns;
};

/*
 * Learns from two readings of one client, between which the device was not seen suspended.
 * @error_ns is how far off the time of a reading may be.
 */
void ticks_learn(struct tick_rate *rate, struct tick_reading before, struct tick_reading after,
		 int64_t error_ns);
/*
 * The time that a rise of @step ticks stands for, if the counter stood at @end after it. Rounding
 * goes by the counter's value, so the times of consecutive steps add up exactly.
 */
int64_t ticks_to_ns(const struct tick_rate *rate, int64_t end, int64_t step);
