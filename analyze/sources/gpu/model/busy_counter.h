/*
 * One busy counter of a driver, in nanoseconds or cycles. It should only rise, but it can fall in
 * two ways:
 *
 * - A *dip*: the driver prints a lower value for a while and then catches up, which the fdinfo
 *   specification allows. The work is the rise of the highest value so far.
 * - A *restart*: the counter wraps or is reset, and goes on from the lower value. The work across
 *   the fall is unknown, and after it the work is the rise of the value itself.
 *
 * A large fall is a restart at once. After a small one, only later readings tell which it was, so
 * both rises are kept:
 *
 *    reading             100    90    95    130
 *    rise_of_highest             0     0     30     right if this is a dip
 *    rise_of_value         UNKNOWN     5     35     right if it is a restart
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A counter that stays below its highest value for this long has restarted. */
#define DIP_LIMIT_NS INT64_C(10000000000)

/* Any of the numbers may be UNKNOWN. */
struct busy_counter {
	int64_t value, highest;
	int64_t dip_since_ns; /* when @value fell below @highest; UNKNOWN if it is not below */
	/* Both are since the last busy_counter_clear_rise(). */
	int64_t rise_of_highest, rise_of_value;
	bool was_reset; /* the rises are unknown because of a large fall */
	/* The last value that was compared with @highest was more than 10 ms of work below it. */
	bool is_far_below;
};

/* Takes @value as the starting point. */
void busy_counter_start(struct busy_counter *counter, int64_t value);
/*
 * Takes a reading, and returns how far it raised the highest value. @per_s is how far a second of
 * work raises the counter.
 */
int64_t busy_counter_read(struct busy_counter *counter, int64_t value, int64_t time_ns,
			  int64_t per_s);
/* Takes the last reading to have come after a restart, although it did not fall. */
void busy_counter_restart(struct busy_counter *counter);
/* Adds @amount to both rises, unless it is UNKNOWN. */
void busy_counter_add(struct busy_counter *counter, int64_t amount);
/*
 * If a dip has lasted too long by @time_ns, takes it for a restart: lowers the highest value to the
 * present one, and returns true.
 */
bool busy_counter_expire_dip(struct busy_counter *counter, int64_t time_ns);
/* Counts both rises from 0 again. */
void busy_counter_clear_rise(struct busy_counter *counter);
