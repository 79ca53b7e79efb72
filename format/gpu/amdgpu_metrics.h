/*
 * amdgpu's binary file gpu_metrics. Its layouts are the structures gpu_metrics_vX_Y of
 * drivers/gpu/drm/amd/include/kgd_pp_interface.h in Linux.
 */
#pragma once

#include "format/gpu/throttle.h"

enum amdgpu_figure {
	AMDGPU_BUSY_PERCENT,
	AMDGPU_WATTS,
	AMDGPU_HZ,
	AMDGPU_CELSIUS,
	AMDGPU_HOTSPOT_CELSIUS,
	AMDGPU_LINK_GT_PER_S,
	AMDGPU_LINK_WIDTH,
	AMDGPU_FIGURES
};

#define AMDGPU_RESIDENCIES 7

struct amdgpu_metrics {
	/* NaN where the version lacks one, the chip left it out, or its unit depends on the chip.
	 */
	double figures[AMDGPU_FIGURES];

	/* A version gives its throttle causes as a mask, as residencies, or not at all. */
	bool has_mask;
	uint64_t mask;
	/*
	 * A residency counts the time for which one cause has held. This points to the cause of
	 * each, or is NULL. A cause of 0 marks the counter of all time.
	 */
	const int *residency_causes;
	size_t residency_count;
	uint32_t residencies[AMDGPU_RESIDENCIES];
};

/* False if the data is cut short or of an unknown version. */
bool amdgpu_metrics_parse(struct span data, struct amdgpu_metrics *metrics);

/*
 * The throttle causes, or THROTTLE_UNKNOWN. Those of a mask hold at the time of the reading. Those
 * of residencies held since the reading @before, which may be NULL. @hotspot_limit is the hot
 * spot's critical temperature, or NaN.
 */
int amdgpu_metrics_reasons(const struct amdgpu_metrics *metrics,
			   const struct amdgpu_metrics *before, double hotspot_limit);
