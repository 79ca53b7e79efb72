/* Ranges written as "N" or "N-M", as in lists of CPUs and in the bit lists of format/ files. */
#pragma once

#include "format/base/span.h"

struct range {
	unsigned first, last; /* inclusive */
};

/* 0, -EINVAL, or -ERANGE if it reaches @limit. */
int range_parse(struct span text, unsigned limit, struct range *range);
/* The bits that the range sets in one 64-bit word of a bitmap. It must overlap that word. */
uint64_t range_bits(struct range range, unsigned word);
