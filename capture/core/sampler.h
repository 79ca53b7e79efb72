/* Runs each source on a thread of its own, all on one grid of deadlines. */
#pragma once

#include "capture/core/run_log.h"

struct sampler {
	struct source source;
	struct samplers *all;
	pthread_t thread;
	int error; /* of its last open(); 0 while it is open */
	int64_t samples, missed, slept_ns;
	/* Under the lock. */
	int64_t done_ns; /* the time of its last frame; -1 before the first */
	bool started, waiting_for_hardware, exited;
};

struct samplers {
	const struct options *options;
	struct run_log *log;
	struct spool *spool;
	int64_t start_ns, suspended_ns;
	struct sampler items[SOURCE_KNOWN];
	size_t count;

	/* Two conditions under one lock, so that a finished frame wakes no other source. */
	struct monitor monitor, finished;
	int64_t requested_ns; /* the time of the last sample that was asked for */
	bool stopping;
};

/* Opens the chosen sources. It fails, with a message, if a named one does or if all do. */
int samplers_open(struct samplers *all, const struct options *options, int root_fd);
/* Returns when the first sample is taken. */
int samplers_start(struct samplers *all, struct run_log *log, struct spool *spool,
		   int64_t start_ns);
/* Takes a sample now, which starts the phase @mark unless that is NULL. Returns its time. */
int64_t samplers_sample_now(struct samplers *all, const struct span *mark);
/* Lets them look at the clock again, after a suspend. */
void samplers_wake(struct samplers *all);
/* Takes the last sample, and returns its time. */
int64_t samplers_stop(struct samplers *all);
/* Closes every source but one that is stuck, and returns whether there was none. */
bool samplers_close(struct samplers *all);
