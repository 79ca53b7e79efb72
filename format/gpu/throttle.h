/* Why a GPU's clock is held down. A set of causes is a mask of these. */
#pragma once

#include "format/base/span.h"

/* The view gpu_throttling names these values, so they never change. */
enum throttle_reason {
	THROTTLE_POWER = 1,
	THROTTLE_THERMAL = 2,
	THROTTLE_CURRENT = 4,
	THROTTLE_OTHER = 8,
};

/* In place of a mask: the device did not say. A mask of 0 means that it named no cause. */
#define THROTTLE_UNKNOWN (-1)

/* The cause that one of Intel's flags stands for, by its path. 0 for the flag that sums them up. */
int throttle_flag_reason(struct span path);
