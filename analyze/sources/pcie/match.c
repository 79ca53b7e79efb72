#include "analyze/sources/pcie/match.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Less is lost among descriptors, doorbells and devices that the kernel does not count. */
#define LEAST_BYTES_PER_S 100e3
#define LEAST_CORRELATION 0.8
/* In standard deviations of what chance gives: about one wrong match in 30,000 pairs. */
#define LEAST_SIGNIFICANCE 4.0
#define LEAST_WINDOWS 6
/* Another stack that correlates within this of the best cannot be told from it. */
#define CLEAR_LEAD 0.2
/* Bytes on the link for each byte that the kernel counted. Small packets cost more. */
#define LEAST_RATIO 0.7
#define MOST_RATIO 3.0
/* Steady traffic varies by less than this share, and its stack's is within as much of it. */
#define STEADY_SHARE 0.2

/* Sums over the windows in which both are known, of rates weighted by time; x is the bus. */
struct moments {
	size_t windows;
	double seconds;
	struct {
		double x, y, xx, yy, xy;
	} flows[MATCH_FLOWS];
};

/* Around each flow's own mean, and added up over the flows. */
struct spread {
	double xx, yy, xy;
};

int match_init(struct match *match, size_t buses, size_t stacks)
{
	*match = (struct match){ buses, stacks };
	match->windows = calloc(MATCH_SCALES * (buses + stacks) + 1, sizeof(*match->windows));
	match->moments = calloc(MATCH_SCALES * buses * stacks + 1, sizeof(*match->moments));
	return match->windows && match->moments ? 0 : -ENOMEM;
}

void match_free(struct match *match)
{
	free(match->windows);
	free(match->moments);
}

static struct moments *moments_of(const struct match *match, size_t scale, size_t bus, size_t stack)
{
	return &match->moments[(scale * match->buses + bus) * match->stacks + stack];
}

static void add_pair(struct moments *sums, const struct flows *bus, const struct flows *stack,
		     double seconds)
{
	if (isnan(bus->bytes[0] + bus->bytes[1] + stack->bytes[0] + stack->bytes[1]))
		return;
	sums->windows++;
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

void match_add(struct match *match, const struct flows *span, double seconds)
{
	size_t width = match->buses + match->stacks;

	match->spans++;
	for (size_t scale = 0; scale < MATCH_SCALES; scale++) {
		struct flows *window = &match->windows[scale * width];

		match->seconds[scale] += seconds;
		for (size_t i = 0; i < width; i++)
			for (size_t flow = 0; flow < MATCH_FLOWS; flow++)
				window[i].bytes[flow] += span[i].bytes[flow];
		if (match->spans % (1U << scale))
			continue;
		for (size_t bus = 0; bus < match->buses; bus++)
			for (size_t stack = 0; stack < match->stacks; stack++)
				add_pair(moments_of(match, scale, bus, stack), &window[bus],
					 &window[match->buses + stack], match->seconds[scale]);
		memset(window, 0, width * sizeof(*window));
		match->seconds[scale] = 0;
	}
}

static struct spread spread_of(const struct moments *sums)
{
	struct spread spread = { 0 };

	for (size_t i = 0; sums->windows && i < MATCH_FLOWS; i++) {
		double x = sums->flows[i].x, y = sums->flows[i].y;

		spread.xx += sums->flows[i].xx - x * x / sums->seconds;
		spread.yy += sums->flows[i].yy - y * y / sums->seconds;
		spread.xy += sums->flows[i].xy - x * y / sums->seconds;
	}
	return spread;
}

static double bus_bytes(const struct moments *sums)
{
	return sums->flows[0].x + sums->flows[1].x;
}

static double stack_bytes(const struct moments *sums)
{
	return sums->flows[0].y + sums->flows[1].y;
}

/* The bus's bytes have crossed its stack, whatever else did. True also if nothing is known. */
static bool has_room(const struct moments *sums)
{
	double lacking = 0;

	for (size_t i = 0; i < MATCH_FLOWS; i++)
		lacking += fmax(sums->flows[i].x - sums->flows[i].y, 0);
	return lacking <= (1 - LEAST_RATIO) * bus_bytes(sums);
}

/* 0 unless the stack's swings are also of the right size. */
static double correlation(const struct moments *sums)
{
	struct spread spread = spread_of(sums);

	if (!(spread.xx > 0 && spread.yy > 0) || !has_room(sums) ||
	    spread.xy < LEAST_RATIO * spread.xx || spread.xy > MOST_RATIO * spread.xx)
		return 0;
	return fmin(spread.xy / sqrt(spread.xx * spread.yy), 1);
}

/* Fisher's transformation makes a correlation's error normal, with a variance of 1 / (n - 3). */
static bool is_convincing(const struct evidence *evidence)
{
	return evidence->windows >= LEAST_WINDOWS && evidence->correlation >= LEAST_CORRELATION &&
	       atanh(fmin(evidence->correlation, 0.999)) * sqrt((double)evidence->windows - 3) >=
		       LEAST_SIGNIFICANCE;
}

static struct evidence judge_shape(const struct match *match, size_t scale, size_t bus,
				   const bool *possible)
{
	struct evidence best = { VERDICT_NONE };

	for (size_t stack = 0; stack < match->stacks; stack++) {
		const struct moments *sums = moments_of(match, scale, bus, stack);
		double r = possible[stack] ? correlation(sums) : 0;

		if (r > best.correlation)
			best = (struct evidence){ VERDICT_NONE,	    stack,	  best.stack, r,
						  best.correlation, sums->windows };
		else if (r > best.next_correlation) {
			best.rival = stack;
			best.next_correlation = r;
		}
	}
	if (is_convincing(&best))
		best.verdict = best.correlation - best.next_correlation < CLEAR_LEAD
				       ? VERDICT_AMBIGUOUS
				       : VERDICT_SHAPE;
	return best;
}

static bool is_steady_and_equal(const struct moments *sums)
{
	double bytes = bus_bytes(sums), apart = 0;

	for (size_t i = 0; i < MATCH_FLOWS; i++)
		apart += fabs(sums->flows[i].x - sums->flows[i].y);
	return sums->windows && apart <= STEADY_SHARE * bytes &&
	       spread_of(sums).xx * sums->seconds <= pow(STEADY_SHARE * bytes, 2);
}

/* Steady traffic has no shape to go by, so every other stack has to be ruled out. */
static struct evidence judge_level(const struct match *match, size_t scale, size_t bus,
				   const bool *possible)
{
	struct evidence evidence = { VERDICT_NONE };

	for (size_t stack = 0; stack < match->stacks; stack++)
		if (possible[stack] && is_steady_and_equal(moments_of(match, scale, bus, stack)))
			evidence = (struct evidence){ VERDICT_LEVEL, stack };
	for (size_t stack = 0; evidence.verdict == VERDICT_LEVEL && stack < match->stacks; stack++)
		if (possible[stack] && stack != evidence.stack &&
		    has_room(moments_of(match, scale, bus, stack))) {
			evidence.verdict = VERDICT_AMBIGUOUS;
			evidence.rival = stack;
		}
	return evidence;
}

static bool is_idle(const struct match *match, size_t bus)
{
	for (size_t stack = 0; stack < match->stacks; stack++) {
		const struct moments *sums = moments_of(match, 0, bus, stack);

		if (bus_bytes(sums) > LEAST_BYTES_PER_S * sums->seconds)
			return false;
	}
	return true;
}

struct evidence match_judge(const struct match *match, size_t bus, const bool *possible)
{
	struct evidence evidence = { VERDICT_IDLE };
	size_t scale;

	if (is_idle(match, bus))
		return evidence;
	evidence.verdict = VERDICT_NONE;
	/* The finest scale that shows anything has the most windows, and so tells stacks apart
	 * best. */
	for (scale = 0; evidence.verdict == VERDICT_NONE && scale < MATCH_SCALES; scale++)
		evidence = judge_shape(match, scale, bus, possible);
	for (scale = 0; evidence.verdict == VERDICT_NONE && scale < MATCH_SCALES &&
			match->spans >> scale >= LEAST_WINDOWS;
	     scale++)
		evidence = judge_level(match, scale, bus, possible);
	evidence.bus_bytes = bus_bytes(moments_of(match, 0, bus, evidence.stack));
	evidence.stack_bytes = stack_bytes(moments_of(match, 0, bus, evidence.stack));
	return evidence;
}
