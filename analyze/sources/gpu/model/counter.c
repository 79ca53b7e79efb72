#include "analyze/sources/gpu/model/counter.h"

#include "analyze/db/sqlite.h"

void counter_start(struct counter *counter, int64_t value)
{
	counter->last = counter->mark = value;
	counter->dip_ns = UNKNOWN;
	counter_settle(counter);
}

static int64_t add(int64_t sum, int64_t rise)
{
	if (sum == UNKNOWN || rise < 0)
		return UNKNOWN;
	return __builtin_add_overflow(sum, rise, &sum) ? INT64_MAX : sum;
}

static void start_over(struct counter *counter, int64_t value, bool was_reset)
{
	was_reset |= counter->was_reset;
	counter_start(counter, value);
	counter->held = counter->raw = UNKNOWN;
	counter->was_reset = was_reset;
}

int64_t counter_read(struct counter *counter, int64_t value, int64_t time_ns, int64_t per_s)
{
	int64_t rise;

	if (value == UNKNOWN || counter->mark == UNKNOWN) {
		start_over(counter, value, false);
		return 0;
	}
	rise = value - counter->mark;
	/* Over a second of work, and to below half the mark. */
	if (-rise > per_s && value < -rise) {
		start_over(counter, value, true);
		return 0;
	}
	counter->raw = add(counter->raw, value - counter->last);
	counter->last = value;
	counter->is_far_below = -rise > per_s / 100;
	if (rise < 0) {
		if (counter->dip_ns == UNKNOWN)
			counter->dip_ns = time_ns;
		return 0;
	}
	counter->held = add(counter->held, rise);
	counter->mark = value;
	counter->dip_ns = UNKNOWN;
	return rise;
}

void counter_add(struct counter *counter, int64_t amount)
{
	counter->held = add(counter->held, MAX(amount, 0));
	counter->raw = add(counter->raw, MAX(amount, 0));
}

bool counter_give_up(struct counter *counter, int64_t time_ns)
{
	if (counter->dip_ns == UNKNOWN || time_ns - counter->dip_ns < DIP_LIMIT_NS)
		return false;
	counter->mark = counter->last;
	counter->dip_ns = UNKNOWN;
	return true;
}

void counter_settle(struct counter *counter)
{
	counter->held = counter->raw = counter->mark == UNKNOWN ? UNKNOWN : 0;
	counter->was_reset = false;
}
