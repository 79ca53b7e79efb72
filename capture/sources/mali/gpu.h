/*
 * One Panfrost GPU. We enable its counters, which only one open file may do at a time, and then
 * *dump* them: a dump copies all counters to us and clears them. After a fault, we open the device
 * and enable them again.
 */
#pragma once

#include "capture/core/source.h"

#include <limits.h>

struct mali_gpu {
	char name[NAME_MAX + 1]; /* ff9a0000.gpu */
	char node[32];		 /* renderD128 */
	int root_fd, fd;
	bool counting;
	bool seen; /* found by the search for devices that is under way */
	int fault; /* the negative errno last recorded, or 0 once a dump has worked */
	int64_t retry_ns;
	uint64_t last_dump_ns;
	uint64_t suspends; /* how often the machine had been suspended when counting began */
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
/* Removes the GPU's records from the snapshot. */
void mali_gpu_forget(struct mali_gpu *gpu, struct source *source);

/* The cause and the fix, for a negative errno. */
const char *mali_advice(int error);
