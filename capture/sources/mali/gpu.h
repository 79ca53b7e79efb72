/* One Panfrost GPU: taking its counters, dumping them, and taking them again after a fault. */
#pragma once

#include "capture/core/source.h"

#include <limits.h>

struct mali_gpu {
	char name[NAME_MAX + 1]; /* ff9a0000.gpu */
	char node[32];		 /* renderD128 */
	int root_fd, fd;
	bool counting;
	bool seen; /* by the present search for devices */
	int fault; /* the negative errno last recorded, or 0 once a dump has worked */
	int64_t retry_ns;
	uint64_t last_dump_ns;
	uint64_t suspends; /* of the machine, before counting began */
	char *dump;
	size_t dump_size; /* 0 until the first dump shows it */
	struct buffer previous;
};

/* NULL if out of memory. */
struct mali_gpu *mali_gpu_new(const char *name, int root_fd);
void mali_gpu_free(struct mali_gpu *gpu);

/* Starts counting; for --list, only finds out whether it could. 0 or a negative errno. */
int mali_gpu_start(struct mali_gpu *gpu, struct source *source);
/* Records that counting has stopped or could not start, and says so once. */
void mali_gpu_fail(struct mali_gpu *gpu, struct source *source, int error);
/* Records a dump and the clock, or tries to start again. 0 or -ENOMEM. */
int mali_gpu_sample(struct mali_gpu *gpu, struct source *source);
/* Takes its records out of the snapshot. */
void mali_gpu_forget(struct mali_gpu *gpu, struct source *source);

/* The cause and the fix, for a negative errno. */
const char *mali_advice(int error);
