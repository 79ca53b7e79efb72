/*
 * Finds the stack that serves a root bus, by comparing their traffic over time. For the bus, the
 * traffic is what its devices counted themselves. For a stack, it is what the stack's PMU counted.
 *
 *  - A span is the time between two readings of the devices' counts.
 *  - A bin is one or more consecutive spans, added up. At scale N, a bin has 2^N spans.
 *  - A flow is one direction: to the device, or to the host.
 *
 * For example, a bus moves 10, 0 and 30 MB in three bins. Stack A moves 11, 1 and 32 MB, and stack
 * B 50 MB each time. Only A rises and falls with the bus, so with enough such bins A is its stack.
 * Traffic that is steady is matched by its size instead.
 *
 * Only running sums are kept, so memory does not grow with the recording.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MATCH_FLOWS 2
/*
 * Many network drivers update their counts only every second or two, so single spans may not
 * correlate. Every comparison is therefore made at this many scales.
 */
#define MATCH_SCALES 6

/* Bytes in a span of time, to the device and to the host. NaN if unknown. */
struct match_flows {
	double bytes[MATCH_FLOWS];
};

struct stack_match {
	size_t buses, stacks, spans;
	/* For each scale, the bin that is being filled: the buses, then the stacks. */
	struct match_flows *bins;
	double seconds[MATCH_SCALES];
	struct match_moments *moments; /* for each scale, bus and stack */
};

enum match_verdict {
	VERDICT_UNKNOWN,    /* in no span was the traffic of both the bus and a stack known */
	VERDICT_IDLE,	    /* the bus moved too little to tell */
	VERDICT_NONE,	    /* no stack's traffic looks like it */
	VERDICT_AMBIGUOUS,  /* the traffic of both @stack and @rival looks like it */
	VERDICT_CORRELATED, /* @stack rose and fell with it */
	VERDICT_STEADY,	    /* it was steady, and only @stack carried as much */
};

struct match_evidence {
	enum match_verdict verdict;
	size_t stack, rival;
	double correlation, next_correlation; /* of @stack, and the best of the others */
	size_t bins;
	double bus_bytes, stack_bytes;
};

/* Prepares for this many buses and stacks. */
void match_init(struct stack_match *match, size_t buses, size_t stacks);
/* Adds a span that lasted @seconds. @span holds the flows of each bus, then those of each stack. */
void match_add(struct stack_match *match, const struct match_flows *span, double seconds);
/* Finds the stack of @bus. @possible says for each stack whether it can serve that bus at all. */
struct match_evidence match_find_stack(const struct stack_match *match, size_t bus,
				       const bool *possible);
void match_free(struct stack_match *match);
