/* Saves the ring when a driver leaves a crash dump in /sys/class/devcoredump. */
#pragma once

#include "capture/core/sampler.h"

struct crash_watch {
	struct samplers *samplers;
	struct sink *sink;
	int root_fd;
	struct snapshot known; /* the names at the last look */
	struct monitor monitor;
	pthread_t thread;
	bool started, stopping;
};

/* Dumps that are there already do not count. A failure has been reported. */
int crash_watch_start(struct crash_watch *watch, struct samplers *samplers, struct sink *sink,
		      int root_fd);
/* Returns false if a save is stuck on the disk. */
bool crash_watch_stop(struct crash_watch *watch);
