#include "analyze/sources/gpu/model/ticks.h"

#include "format/base/macros.h"

#include <math.h>
#include <stddef.h>

/* The timestamp has 36 bits before Xe2 (drm/xe/xe_query.c). */
#define WRAP (INT64_C(1) << 36)
/* A fall that would mean a faster clock than this is a restart, not a wrap. */
#define MAX_WRAPPING_HZ 1e8
#define MAX_HZ 1e10
/* A read keeps an xe device awake for this long, so it cannot suspend between two closer reads. */
#define AUTOSUSPEND_NS NS_PER_S
#define CRYSTAL_TOLERANCE 0.001

/* Intel's timestamp is one of these, divided by 1, 2, 4 or 8 (drm/xe/xe_gt_clock.c). */
static const int64_t crystals_hz[] = { 19200000, 24000000, 25000000, 38400000 };

/*
 * Returns the rate of the nearest crystal within @tolerance, or else @hz. A measured rate drifts as
 * readings come in, whereas the exact one gives the same answers in any cut of the recording.
 */
static int64_t nearest_crystal(double hz, double tolerance)
{
	int64_t best = llround(hz);

	for (size_t i = 0; i < COUNT_OF(crystals_hz); i++) {
		for (int shift = 0; shift <= 3; shift++) {
			int64_t candidate = crystals_hz[i] >> shift;
			double error = fabs(hz / (double)candidate - 1);

			if (error <= tolerance) {
				tolerance = error;
				best = candidate;
			}
		}
	}
	return best;
}

void ticks_learn(struct tick_rate *rate, struct tick_reading before, struct tick_reading after,
		 int64_t error_ns)
{
	double ticks = (double)(after.ticks - before.ticks);
	double ns = (double)(after.time_ns - before.time_ns);

	if (ns <= 0 || before.time_ns < rate->until_ns)
		return;
	if (ticks < 0) {
		ticks += (double)WRAP;
		if (before.ticks >= WRAP || ticks * 1e9 / ns > MAX_WRAPPING_HZ)
			return;
	}
	if (ticks <= 0 || ticks * 1e9 / ns > MAX_HZ)
		return;
	rate->until_ns = after.time_ns;

	if (ns <= (double)AUTOSUSPEND_NS) {
		ticks = rate->ticks += ticks;
		ns = rate->ns += ns;
	} else if (rate->ns > 0 || ticks * 1e9 / ns <= (double)rate->hz) {
		/*
		 * The device may have suspended unseen between readings this far apart, which
		 * lowers the rate. Use them only if there are no closer ones, and then the highest
		 * rate.
		 */
		return;
	}
	rate->hz = nearest_crystal(ticks * 1e9 / ns, CRYSTAL_TOLERANCE + (double)error_ns / ns);
}

/* This wraps for an absurdly large count, but the difference of two results is still right. */
static uint64_t count_to_ns(uint64_t count, uint64_t hz)
{
	return count / hz * NS_PER_S + count % hz * NS_PER_S / hz;
}

int64_t ticks_to_ns(const struct tick_rate *rate, int64_t end, int64_t step)
{
	if (!step)
		return 0;
	if ((double)step * 1e9 / (double)rate->hz > 0x1p62)
		return INT64_MAX;
	end = MAX(end, step);
	return (int64_t)(count_to_ns(end, rate->hz) - count_to_ns(end - step, rate->hz));
}
