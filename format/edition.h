/*
 * The decoder numbers its records so that a reader can skip work (see struct record). An edition
 * has two parts: the high bits number a *shape*, and the low bits count the changes within it.
 *
 * Records of one shape have the same kind and name. If their data is text, it differs only in its
 * runs of digits: "busy: 5 ns" and "busy: 1200 ns" may share a shape, but "busy: 5 ms" does not.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define EDITION_CHANGE_BITS 16

/* False if either edition is 0, which means "not known". */
static inline bool editions_share_shape(uint64_t a, uint64_t b)
{
	return a && a >> EDITION_CHANGE_BITS == b >> EDITION_CHANGE_BITS;
}
