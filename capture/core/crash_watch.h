/*
 * Looks once a second for crash dumps in /sys/class/devcoredump, and notes them in the run's log.
 * With --ring, it also keeps the evidence of a fault: see output/ring_keeper.h.
 */
#pragma once

#include "capture/core/sampler.h"
#include "capture/output/ring_keeper.h"

struct crash_watch {
	struct samplers *samplers;
	struct sink *sink;
	int root_fd;
	struct snapshot known;	  /* the dumps at the last look */
	struct snapshot uncopied; /* those of them that the ring has yet to copy */
	struct ring_keeper keeper;
	struct monitor monitor;
	pthread_t thread;
	bool started, stopping;
};

/* A failure has been reported. */
int crash_watch_start(struct crash_watch *watch, struct samplers *samplers, struct sink *sink,
		      int root_fd);
/* Returns false if a save is stuck on the disk. */
bool crash_watch_stop(struct crash_watch *watch);
