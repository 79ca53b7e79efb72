/* How a guest program runs jobs on the rig's Mali. */
#pragma once

#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

/* From include/uapi/drm/panfrost_drm.h, which Debian 12 does not ship. */
struct submit {
	uint64_t job_chain;
	uint64_t in_syncs;
	uint32_t in_sync_count;
	uint32_t out_sync;
	uint64_t bo_handles;
	uint32_t bo_handle_count;
	uint32_t requirements;
};

struct wait_bo {
	uint32_t handle;
	uint32_t pad;
	int64_t deadline_ns;
};

struct create_bo {
	uint32_t size;
	uint32_t flags;
	uint32_t handle;
	uint32_t pad;
	uint64_t offset;
};

#define PANFROST_SUBMIT _IOW('d', 0x40, struct submit)
#define PANFROST_WAIT_BO _IOW('d', 0x41, struct wait_bo)
#define PANFROST_CREATE_BO _IOWR('d', 0x42, struct create_bo)
#define REQUIRES_FRAGMENT_SLOT 1

#define NODE "/dev/dri/renderD128"

static inline double now_s(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static inline void run_job(int gpu, uint32_t buffer, uint32_t requirements, unsigned long length_us)
{
	struct submit submit = {
		.job_chain = length_us, /* the model takes the address as the job's length */
		.bo_handles = (uintptr_t)&buffer,
		.bo_handle_count = 1,
		.requirements = requirements,
	};
	struct wait_bo wait = { .handle = buffer, .deadline_ns = INT64_MAX };

	if (!length_us)
		return;
	if (ioctl(gpu, PANFROST_SUBMIT, &submit) || ioctl(gpu, PANFROST_WAIT_BO, &wait))
		err(1, "cannot run a job");
}
