/*
 * Works out, from a GPU's GET_PARAM values, where each block is in its dumps. A block is the 64
 * counters of one part of the GPU: the job manager, the tiler, a slice of the L2 cache, or a shader
 * core. An instance is one block of a kind, such as shader core 2.
 */
#pragma once

#include "format/mali/models.h"

#define MALI_MAX_INSTANCES (2 + 16 + 64)
#define MALI_PARAMS 13

/* What DRM_IOCTL_PANFROST_GET_PARAM is asked for. A recording has a "NAME: VALUE" line for each. */
struct mali_param {
	const char *name;
	uint32_t id;
};

extern const struct mali_param mali_params[MALI_PARAMS];

struct mali_instance {
	enum mali_block block;
	unsigned number; /* the core's bit, or the slice */
	size_t offset;	 /* in the dump */
};

struct mali_layout {
	const struct mali_product *product; /* NULL if unknown */
	char model[32];
	uint64_t product_id, revision, shader_present;
	unsigned cores, slices;
	unsigned beat_bytes; /* the external bus's width; 0 if L2_FEATURES gives no credible one */
	size_t dump_size;
	/* The blocks that count something, ordered by enum mali_block and number. */
	struct mali_instance instances[MALI_MAX_INSTANCES];
	size_t count;
};

/* -EINVAL if a value that is needed is missing, or no GPU could have it. */
int mali_layout_parse(struct mali_layout *layout, struct span params);
