/*
 * Adds what KFD tells of a ROCm process to the client that fdinfo shows for it, so that there is
 * one client and no amount counts twice:
 *
 *   copy time   the engine `sdma`. fdinfo's `dma` has only what went through the DRM scheduler
 *   memory      the key `kfd-vram`. fdinfo has those same buffers, so they become the region `vram`
 *               only if it prints no memory at all
 *   evictions   the key `kfd-evicted`
 */
#pragma once

#include "analyze/sources/gpu/model/gpu.h"

/* Call after the clients have ended the frame. */
void gpu_kfd_end_frame(struct gpu *gpu);
/* Closes all rows at a gap or at the end. @end_ns is the time of the last frame before it. */
void gpu_kfd_break(struct gpu *gpu, int64_t end_ns);
void gpu_kfd_free(struct gpu *gpu);
