/* The CPU time and resident memory of the processes that hold a GPU. */
#pragma once

#include "capture/core/gpu_users.h"
#include "capture/sources/system/files.h"

/* Starts as { 0 }. */
struct processes {
	struct map by_pid;
	struct pid_list wanted;
	uint64_t frame;
	struct buffer text, lines;
};

int processes_sample(struct processes *processes, struct source *source);
void processes_free(struct processes *processes);
