/* The Mali GPUs that we know, and the names of their counters. */
#pragma once

#include "format/base/span.h"

/* A dump is a series of blocks, each of this many little-endian 32-bit words. */
#define MALI_WORDS 64
#define MALI_BLOCK_BYTES ((size_t)MALI_WORDS * 4)
/* The first four words are a header, except that Midgard keeps a counter in the fourth. */
#define MALI_HEADER_WORDS 4
#define MALI_FIRST_NAMED_WORD 3

enum mali_block {
	MALI_JM,
	MALI_TILER,
	MALI_L2,
	MALI_SHADER,
	MALI_BLOCKS,
};

enum mali_architecture {
	MALI_MIDGARD = 1,
	MALI_BIFROST = 2,
	MALI_VALHALL = 4,
};

struct mali_product {
	unsigned id;
	const char *name;
	enum mali_architecture architecture;
	const char *table;
	unsigned task_pixels, warp_threads;
	bool v4; /* the oldest layout of a dump */
};

/* The name of each word of each kind of block. It is empty for a word with no public meaning. */
struct mali_names {
	struct span of[MALI_BLOCKS][MALI_WORDS];
};

extern const char *const mali_block_names[MALI_BLOCKS];

const char *mali_architecture_name(enum mali_architecture architecture);
/* By GPU_PROD_ID; NULL if unknown. */
const struct mali_product *mali_product(uint64_t product_id);
/* False if counters.txt lacks the product's table or has a bad line in it. */
bool mali_names_load(struct mali_names *names, const struct mali_product *product);
