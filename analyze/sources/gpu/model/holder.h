/*
 * Processes and their descriptors. This file finds the client that each fdinfo belongs to, and
 * stores who held each client and when (gpu_holders).
 *
 * The recorder gives these records under /proc/PID:
 *
 *    stat, comm, cgroup    the process's own files
 *    fd/FD                 a note with the descriptor's device node and a number for its open file
 *    fdinfo/FD             the driver's text, each time it is read
 *
 * A recording that was written by hand may have only the fdinfo. A descriptor of a suspended xe
 * device may have only the note. It then gets a client with a stand-in key, until an fdinfo shows
 * which client it really holds.
 */
#pragma once

#include "analyze/sources/gpu/model/device.h"

/* Takes a record whose name is under /proc. */
void gpu_holders_read(struct gpu *gpu, const struct reading *reading);
/* Call after all of a frame's records. It does what must not depend on their order. */
void gpu_holders_end_frame(struct gpu *gpu);
/*
 * The client of @device that this process holds and whose number is @id. If @id is UNKNOWN, the one
 * with the most memory. NULL if there is none.
 */
struct gpu_client *gpu_process_client(const struct gpu *gpu, int pid,
				      const struct gpu_device *device, int64_t id);
/* Stores every holder and takes it from its client, at the end of the recording. */
void gpu_holders_finish(struct gpu *gpu);
void gpu_holders_free(struct gpu *gpu);
