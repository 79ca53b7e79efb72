#include "analyze/sources/pcie/match.h"

#include "analyze/base/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/*
 * A bus with less traffic counts as idle. So little cannot be told from what else crosses a stack:
 * descriptors, doorbells, and the traffic of devices that count nothing.
 */
#define LEAST_BYTES_PER_S 100e3
#define LEAST_CORRELATION 0.8
/*
 * A correlation must be this many standard deviations above what chance gives. Chance then produces
 * about one wrong match in 30,000 pairs.
 */
#define LEAST_SIGNIFICANCE 4.0
#define LEAST_BINS 6
/* The best stack's correlation must be this far above the next best, or the match is ambiguous. */
#define CLEAR_LEAD 0.2
/*
 * The bounds on the bytes that a stack may count for each byte that the devices counted. Small
 * packets have more overhead, and so a higher ratio.
 */
#define LEAST_RATIO 0.7
#define MOST_RATIO 3.0
/*
 * Traffic is steady if it varies by less than this share of its mean. A stack matches it if their
 * bytes differ by no more than the same share.
 */
#define STEADY_SHARE 0.2

/*
 * The sums from which the correlation of one bus (x) with one stack (y) is computed. They cover the
 * bins in which both are known. Each term is a rate, or a product of rates, times the bin's time.
 */
struct match_moments {
	size_t bins;
	double seconds;
	struct {
		double x, y, xx, yy, xy;
	} flows[MATCH_FLOWS];
};

/*
 * The variances and covariance, times the time. Each flow is taken about its own mean, and the two
 * flows are added up.
 */
struct match_spread {
	double xx, yy, xy;
};

void match_init(struct stack_match *match, size_t buses, size_t stacks)
{
	*match = (struct stack_match){ buses, stacks };
	match->bins = allocate((MATCH_SCALES * (buses + stacks) + 1) * sizeof(*match->bins));
	match->moments = allocate((MATCH_SCALES * buses * stacks + 1) * sizeof(*match->moments));
}

void match_free(struct stack_match *match)
{
	free(match->bins);
	free(match->moments);
}

static struct match_moments *moments_of(const struct stack_match *match, size_t scale, size_t bus,
					size_t stack)
{
	return &match->moments[(scale * match->buses + bus) * match->stacks + stack];
}

static void add_pair(struct match_moments *sums, const struct match_flows *bus,
		     const struct match_flows *stack, double seconds)
{
	if (isnan(bus->bytes[0] + bus->bytes[1] + stack->bytes[0] + stack->bytes[1]))
		return;
	sums->bins++;
	sums->seconds += seconds;
	for (size_t i = 0; i < MATCH_FLOWS; i++) {
		double x = bus->bytes[i], y = stack->bytes[i];

		sums->flows[i].x += x;
		sums->flows[i].y += y;
		sums->flows[i].xx += x * x / seconds;
		sums->flows[i].yy += y * y / seconds;
		sums->flows[i].xy += x * y / seconds;
	}
}

void match_add(struct stack_match *match, const struct match_flows *span, double seconds)
{
	size_t width = match->buses + match->stacks;

	match->spans++;
	for (size_t scale = 0; scale < MATCH_SCALES; scale++) {
		struct match_flows *bin = &match->bins[scale * width];

		match->seconds[scale] += seconds;
		for (size_t i = 0; i < width; i++)
			for (size_t flow = 0; flow < MATCH_FLOWS; flow++)
				bin[i].bytes[flow] += span[i].bytes[flow];
		if (match->spans % (1U << scale))
			continue;
		for (size_t bus = 0; bus < match->buses; bus++)
			for (size_t stack = 0; stack < match->stacks; stack++)
				add_pair(moments_of(match, scale, bus, stack), &bin[bus],
					 &bin[match->buses + stack], match->seconds[scale]);
		memset(bin, 0, width * sizeof(*bin));
		match->seconds[scale] = 0;
	}
}

static struct match_spread spread_of(const struct match_moments *sums)
{
	struct match_spread spread = { 0 };

	for (size_t i = 0; sums->bins && i < MATCH_FLOWS; i++) {
		double x = sums->flows[i].x, y = sums->flows[i].y;

		spread.xx += sums->flows[i].xx - x * x / sums->seconds;
		spread.yy += sums->flows[i].yy - y * y / sums->seconds;
		spread.xy += sums->flows[i].xy - x * y / sums->seconds;
	}
	return spread;
}

static double bus_bytes(const struct match_moments *sums)
{
	return sums->flows[0].x + sums->flows[1].x;
}

static double stack_bytes(const struct match_moments *sums)
{
	return sums->flows[0].y + sums->flows[1].y;
}

/*
 * All of a bus's bytes cross its stack, so that stack must have counted about as many or more.
 * Returns whether this one did, and also true if nothing is known.
 */
static bool carried_enough(const struct match_moments *sums)
{
	double lacking = 0;

	for (size_t i = 0; i < MATCH_FLOWS; i++)
		lacking += fmax(sums->flows[i].x - sums->flows[i].y, 0);
	return lacking <= (1 - LEAST_RATIO) * bus_bytes(sums);
}

/*
 * The correlation of the stack with the bus. It is 0 if the stack carried too little, or if its
 * rises and falls are too small or too large to be the bus's.
 */
static double correlation(const struct match_moments *sums)
{
	struct match_spread spread = spread_of(sums);

	if (!(spread.xx > 0 && spread.yy > 0) || !carried_enough(sums) ||
	    spread.xy < LEAST_RATIO * spread.xx || spread.xy > MOST_RATIO * spread.xx)
		return 0;
	return fmin(spread.xy / sqrt(spread.xx * spread.yy), 1);
}

/* Fisher's transformation makes a correlation's error normal, with a variance of 1 / (n - 3). */
static bool is_convincing(const struct match_evidence *evidence)
{
	return evidence->bins >= LEAST_BINS && evidence->correlation >= LEAST_CORRELATION &&
	       atanh(fmin(evidence->correlation, 0.999)) * sqrt((double)evidence->bins - 3) >=
		       LEAST_SIGNIFICANCE;
}

static struct match_evidence match_by_correlation(const struct stack_match *match, size_t scale,
						  size_t bus, const bool *possible)
{
	struct match_evidence best = { VERDICT_NONE };

	for (size_t stack = 0; stack < match->stacks; stack++) {
		const struct match_moments *sums = moments_of(match, scale, bus, stack);
		double r = possible[stack] ? correlation(sums) : 0;

		if (r > best.correlation)
			best = (struct match_evidence){ VERDICT_NONE,	  stack,     best.stack, r,
							best.correlation, sums->bins };
		else if (r > best.next_correlation) {
			best.rival = stack;
			best.next_correlation = r;
		}
	}
	if (is_convincing(&best))
		best.verdict = best.correlation - best.next_correlation < CLEAR_LEAD
				       ? VERDICT_AMBIGUOUS
				       : VERDICT_CORRELATED;
	return best;
}

static bool is_steady_and_equal(const struct match_moments *sums)
{
	double bytes = bus_bytes(sums), apart = 0;

	for (size_t i = 0; i < MATCH_FLOWS; i++)
		apart += fabs(sums->flows[i].x - sums->flows[i].y);
	return sums->bins && apart <= STEADY_SHARE * bytes &&
	       spread_of(sums).xx * sums->seconds <= pow(STEADY_SHARE * bytes, 2);
}

/*
 * Steady traffic correlates with nothing. It matches a stack that carried the same amount, but only
 * if no other stack carried enough to hide that traffic within its own.
 */
static struct match_evidence match_steady_traffic(const struct stack_match *match, size_t scale,
						  size_t bus, const bool *possible)
{
	struct match_evidence evidence = { VERDICT_NONE };

	for (size_t stack = 0; stack < match->stacks; stack++)
		if (possible[stack] && is_steady_and_equal(moments_of(match, scale, bus, stack)))
			evidence = (struct match_evidence){ VERDICT_STEADY, stack };
	for (size_t stack = 0; evidence.verdict == VERDICT_STEADY && stack < match->stacks; stack++)
		if (possible[stack] && stack != evidence.stack &&
		    carried_enough(moments_of(match, scale, bus, stack))) {
			evidence.verdict = VERDICT_AMBIGUOUS;
			evidence.rival = stack;
		}
	return evidence;
}

static bool was_compared(const struct stack_match *match, size_t bus)
{
	for (size_t stack = 0; stack < match->stacks; stack++)
		if (moments_of(match, 0, bus, stack)->bins)
			return true;
	return false;
}

static bool is_idle(const struct stack_match *match, size_t bus)
{
	for (size_t stack = 0; stack < match->stacks; stack++) {
		const struct match_moments *sums = moments_of(match, 0, bus, stack);

		if (bus_bytes(sums) > LEAST_BYTES_PER_S * sums->seconds)
			return false;
	}
	return true;
}

struct match_evidence match_find_stack(const struct stack_match *match, size_t bus,
				       const bool *possible)
{
	struct match_evidence evidence = { VERDICT_IDLE };
	size_t scale;

	if (!was_compared(match, bus))
		return (struct match_evidence){ VERDICT_UNKNOWN };
	if (is_idle(match, bus))
		return evidence;
	evidence.verdict = VERDICT_NONE;
	/*
	 * Stop at the finest scale that gives a verdict: it has the most bins, and so tells the
	 * stacks apart best.
	 */
	for (scale = 0; evidence.verdict == VERDICT_NONE && scale < MATCH_SCALES; scale++)
		evidence = match_by_correlation(match, scale, bus, possible);
	for (scale = 0; evidence.verdict == VERDICT_NONE && scale < MATCH_SCALES &&
			match->spans >> scale >= LEAST_BINS;
	     scale++)
		evidence = match_steady_traffic(match, scale, bus, possible);
	evidence.bus_bytes = bus_bytes(moments_of(match, 0, bus, evidence.stack));
	evidence.stack_bytes = stack_bytes(moments_of(match, 0, bus, evidence.stack));
	return evidence;
}
