/* The sizes are those of panfrost_perfcnt_init(), and the order is that of Arm's kbase driver. */
#include "format/mali/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

/* A v4 dump has eight blocks for each core group. */
enum {
	V4_CORES = 4,
	V4_TILER = 4,
	V4_L2 = 5,
	V4_JM = 7,
	V4_GROUP_BLOCKS = 8,
};

const struct mali_param mali_params[MALI_PARAMS] = {
	{ "GPU_PROD_ID", 0 },	  { "GPU_REVISION", 1 },  { "SHADER_PRESENT", 2 },
	{ "TILER_PRESENT", 3 },	  { "L2_PRESENT", 4 },	  { "AS_PRESENT", 6 },
	{ "JS_PRESENT", 7 },	  { "L2_FEATURES", 8 },	  { "CORE_FEATURES", 9 },
	{ "TILER_FEATURES", 10 }, { "MEM_FEATURES", 11 }, { "MMU_FEATURES", 12 },
	{ "NR_CORE_GROUPS", 38 },
};

static bool param(struct span params, const char *name, uint64_t *value)
{
	struct span text;

	return span_field(params, name, &text) && span_to_u64(text, 0, value) == 0;
}

static void add(struct mali_layout *layout, enum mali_block block, unsigned number, size_t position)
{
	layout->instances[layout->count++] =
		(struct mali_instance){ block, number, position * MALI_BLOCK_BYTES };
}

static void add_cores(struct mali_layout *layout, uint64_t cores, size_t first_position)
{
	layout->cores = __builtin_popcountll(cores);
	for (unsigned core = 0; core < 64; core++)
		if (cores >> core & 1)
			add(layout, MALI_SHADER, core, first_position + core);
}

static void lay_out_v4(struct mali_layout *layout, uint64_t cores, uint64_t l2_present)
{
	layout->slices = 1;
	layout->dump_size = MALI_BLOCK_BYTES * V4_GROUP_BLOCKS * __builtin_popcountll(l2_present);
	add(layout, MALI_JM, 0, V4_JM);
	add(layout, MALI_TILER, 0, V4_TILER);
	add(layout, MALI_L2, 0, V4_L2);
	add_cores(layout, cores, 0);
}

/* Cores that are absent have a block too, which is never written. */
static void lay_out_v5(struct mali_layout *layout, uint64_t cores, uint64_t mem_features)
{
	unsigned core_blocks = 64 - __builtin_clzll(layout->shader_present);

	layout->slices = (mem_features >> 8 & 15) + 1;
	layout->dump_size = MALI_BLOCK_BYTES * (2 + layout->slices + core_blocks);
	add(layout, MALI_JM, 0, 0);
	add(layout, MALI_TILER, 0, 1);
	for (unsigned slice = 0; slice < layout->slices; slice++)
		add(layout, MALI_L2, slice, 2 + slice);
	add_cores(layout, cores, 2 + layout->slices);
}

/* Panfrost powers the first core group only: panfrost_get_core_mask(). */
static uint64_t powered_cores(uint64_t shader_present, uint64_t l2_present)
{
	if (l2_present == 1)
		return shader_present;
	return shader_present & ~(l2_present - 1) & (l2_present - 2);
}

static unsigned beat_bytes(uint64_t l2_features)
{
	unsigned log2_bits = l2_features >> 24 & 255;

	return log2_bits >= 3 && log2_bits <= 12 ? (1U << log2_bits) / 8 : 0;
}

int mali_layout_parse(struct mali_layout *layout, struct span params)
{
	uint64_t l2_present, l2_features, mem_features, cores;
	struct mali_layout found = { 0 };

	if (!param(params, "GPU_PROD_ID", &found.product_id) ||
	    !param(params, "SHADER_PRESENT", &found.shader_present) ||
	    !param(params, "L2_PRESENT", &l2_present) ||
	    !param(params, "L2_FEATURES", &l2_features) ||
	    !param(params, "MEM_FEATURES", &mem_features))
		return -EINVAL;
	param(params, "GPU_REVISION", &found.revision);
	cores = powered_cores(found.shader_present, l2_present);
	if (!cores || !(l2_present & 1))
		return -EINVAL;

	found.beat_bytes = beat_bytes(l2_features);
	found.product = mali_product(found.product_id);
	if (found.product)
		span_copy(span_of(found.product->name), found.model, sizeof(found.model));
	else
		snprintf(found.model, sizeof(found.model), "Mali-0x%04" PRIx64, found.product_id);

	if (!found.product || !found.product->v4)
		lay_out_v5(&found, cores, mem_features);
	else if (cores >> V4_CORES == 0)
		lay_out_v4(&found, cores, l2_present);
	else
		return -EINVAL;
	*layout = found;
	return 0;
}
