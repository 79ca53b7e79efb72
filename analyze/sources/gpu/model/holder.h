/* Processes and their descriptors: which client a reading belongs to, and who held it. */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"

/* Takes a record whose name is under /proc. */
void holders_read(struct gpu *gpu, const struct reading *reading);
/* Call after all of a frame's records, for what must not depend on their order. */
void holders_end_frame(struct gpu *gpu);
/* Ends every holder, at the end of the recording. */
void holders_finish(struct gpu *gpu);
void holders_free(struct gpu *gpu);
