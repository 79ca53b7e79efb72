/*
 * What ROCm's kernel driver, KFD, tells of each process in sysfs: its video memory, the time of its
 * copy engines, and the time for which its queues were evicted. format/gpu/kfd.h has the names.
 */
#pragma once

#include "capture/sources/gpu/nodes.h"

/* Starts as { 0 }. */
struct kfd {
	int64_t read_ns, next_ns;
	int64_t hurry_until_ns; /* a client has just come, and may be gone within a second */
};

/*
 * Call in each frame, after the holders are known. It reads once a second, at marks, and every 20
 * ms for a second after a @new_client. It reads only of processes that hold a GPU. A GPU that they
 * use counts as working. Returns 0 or -ENOMEM.
 */
int kfd_read(struct kfd *kfd, struct nodes *nodes, struct source *source, bool new_client);
