/* Which GPUs the machine has, and of what model: the view gpu_devices. */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"
#include "format/gpu/node.h"

/* Stores the row of @device, to which the render or accel node @node belongs. */
void gpu_identity_store(struct gpu *gpu, const char *device, struct gpu_node node);
