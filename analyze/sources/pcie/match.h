/*
 * Which stack carried a root bus's traffic: the kernel's byte counts for the bus, set against each
 * stack's over time. It keeps sums only, so memory does not grow with the recording.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define MATCH_FLOWS 2
/* Many network drivers update their counts once in a second or two, so spans are also merged. */
#define MATCH_SCALES 6

/* Bytes in a span of time, to the device and to the host. NaN if unknown. */
struct flows {
	double bytes[MATCH_FLOWS];
};

struct match {
	size_t buses, stacks, spans;
	/* For each scale, the window that is being filled: the buses, then the stacks. */
	struct flows *windows;
	double seconds[MATCH_SCALES];
	struct moments *moments; /* for each scale, bus and stack */
};

enum verdict {
	VERDICT_IDLE,	   /* the bus moved too little */
	VERDICT_NONE,	   /* no stack's traffic looks like it */
	VERDICT_AMBIGUOUS, /* @stack and @rival both do */
	VERDICT_SHAPE,	   /* @stack rose and fell with it */
	VERDICT_LEVEL,	   /* it was steady, @stack carried the same, and no other as much */
};

struct evidence {
	enum verdict verdict;
	size_t stack, rival;
	double correlation, next_correlation; /* of @stack, and the best of the others */
	size_t windows;
	double bus_bytes, stack_bytes;
};

/* 0 or -ENOMEM. */
int match_init(struct match *match, size_t buses, size_t stacks);
/* One span: the flows of each bus, then of each stack. */
void match_add(struct match *match, const struct flows *span, double seconds);
/* @possible says for each stack whether it can serve that bus at all. */
struct evidence match_judge(const struct match *match, size_t bus, const bool *possible);
void match_free(struct match *match);
