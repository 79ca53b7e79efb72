/* Writes the view gpu_throttling. Any source's model may use this, like load.h. */
#pragma once

#include "analyze/replay/model.h"
#include "format/gpu/throttle.h"

/* One device's causes. Set @device, which is borrowed, and leave the rest 0. */
struct gpu_throttling {
	const char *device;

	bool known;
	int reasons;
	int64_t since_ns;
};

/*
 * From @t_ns on, the causes are the mask @reasons. A row is written when they change, so give
 * THROTTLE_UNKNOWN at the start of a gap and at the end of the run.
 */
void gpu_throttling_set(struct gpu_throttling *throttling, struct import *import, int64_t t_ns,
			int reasons);
