/*
 * A term is the numerator or the denominator of a metric. It is a sum of products, such as "A + 4 *
 * B", or the largest of several sums, such as "max(A, B + C)".
 *
 * Each product multiplies exactly one input by any number of constants.
 *
 *  - An input changes with each interval. It is a counter, summed over all cores or slices;
 *    `seconds`, whose value is in ns; or `clock_cycles`, the clock's frequency times the time.
 *  - A constant is a number, `cores`, `slices`, `beat_bytes`, `task_pixels` or `warp_threads`.
 */
#pragma once

#include "format/mali/layout.h"

#define MALI_TERM_PRODUCTS 8

/* A counter's input is block * MALI_WORDS + word. */
enum mali_input {
	MALI_INPUT_SPAN_NS = MALI_BLOCKS * MALI_WORDS,
	MALI_INPUT_CLOCK_CYCLES,
	MALI_INPUTS,
};

struct mali_term {
	struct {
		unsigned input;
		int64_t factor;
		bool starts_sum;
	} products[MALI_TERM_PRODUCTS];
	size_t count;
};

/* The GPU's model must be a known one. False if this GPU lacks something that @text names. */
bool mali_term_compile(struct mali_term *term, const char *text, const struct mali_layout *layout,
		       const struct mali_names *names);
/* A negative input is unknown. The result is then negative too, as it is if it overflows. */
int64_t mali_term_value(const struct mali_term *term, const int64_t inputs[MALI_INPUTS]);
