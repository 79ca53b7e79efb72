#include "analyze/sources/gpu/model/busy_counter.h"

#include "analyze/db/sqlite.h"

void busy_counter_start(struct busy_counter *counter, int64_t value)
{
	counter->value = counter->highest = value;
	counter->dip_since_ns = UNKNOWN;
	busy_counter_clear_rise(counter);
}

/* The sum becomes UNKNOWN, and stays so, if @rise is a fall. */
static int64_t add_rise(int64_t sum, int64_t rise)
{
	if (sum == UNKNOWN || rise < 0)
		return UNKNOWN;
	return __builtin_add_overflow(sum, rise, &sum) ? INT64_MAX : sum;
}

/* Takes @value as the starting point, with an unknown rise up to it. */
static void start_over(struct busy_counter *counter, int64_t value, bool was_reset)
{
	was_reset |= counter->was_reset;
	busy_counter_start(counter, value);
	counter->rise_of_highest = counter->rise_of_value = UNKNOWN;
	counter->was_reset = was_reset;
}

int64_t busy_counter_read(struct busy_counter *counter, int64_t value, int64_t time_ns,
			  int64_t per_s)
{
	int64_t rise;

	if (value == UNKNOWN || counter->highest == UNKNOWN) {
		start_over(counter, value, false);
		return 0;
	}
	rise = value - counter->highest;
	/* A fall by over a second of work, to below half the highest value, is no dip. */
	if (-rise > per_s && value < -rise) {
		start_over(counter, value, true);
		return 0;
	}
	counter->rise_of_value = add_rise(counter->rise_of_value, value - counter->value);
	counter->value = value;
	counter->is_far_below = -rise > per_s / 100;
	if (rise < 0) {
		if (counter->dip_since_ns == UNKNOWN)
			counter->dip_since_ns = time_ns;
		return 0;
	}
	counter->rise_of_highest = add_rise(counter->rise_of_highest, rise);
	counter->highest = value;
	counter->dip_since_ns = UNKNOWN;
	return rise;
}

void busy_counter_restart(struct busy_counter *counter)
{
	start_over(counter, counter->value, true);
}

void busy_counter_add(struct busy_counter *counter, int64_t amount)
{
	counter->rise_of_highest = add_rise(counter->rise_of_highest, MAX(amount, 0));
	counter->rise_of_value = add_rise(counter->rise_of_value, MAX(amount, 0));
}

bool busy_counter_expire_dip(struct busy_counter *counter, int64_t time_ns)
{
	if (counter->dip_since_ns == UNKNOWN || time_ns - counter->dip_since_ns < DIP_LIMIT_NS)
		return false;
	counter->highest = counter->value;
	counter->dip_since_ns = UNKNOWN;
	return true;
}

void busy_counter_clear_rise(struct busy_counter *counter)
{
	counter->rise_of_highest = counter->rise_of_value =
		counter->highest == UNKNOWN ? UNKNOWN : 0;
	counter->was_reset = false;
}
