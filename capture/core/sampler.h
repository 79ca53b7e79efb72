/*
 * Runs each source on a thread of its own, called its sampler.
 *
 * All samplers share the same deadlines: the multiples of the interval, from the start of the run.
 * A slow source, which has set min_gap_ns, uses only some of them. A sampler records a frame for
 * one of four reasons:
 *
 *   - A deadline has come.
 *   - Another thread has requested a sample of every source: at the start, at a mark, before a
 *     ring is saved, and at the end.
 *   - The source has set max_gap_ns, and must be looked at more often than it is sampled. Such
 *     a frame lies between samples, and is written only if it has records.
 *   - The source has asked for an extra frame of that kind, with look_ns or wake_fd.
 *
 * For example, with -i 1s, a max_gap_ns of 500 ms and a mark at 1.2 s, there are samples at 0, 1,
 * 1.2 and 2 s, and frames between them at 0.5 and 1.5 s. If a read then blocks from 2 s to 4.3 s,
 * the next sample gets the deadline of 4 s, and that of 3 s counts as missed.
 */
#pragma once

#include "capture/core/run_log.h"

struct sampler {
	struct source source;
	struct samplers *all;
	pthread_t thread;
	int error; /* of its last open(); 0 while it is open */
	int64_t samples, missed, slept_ns;
	/* Under the lock. */
	int64_t done_ns;  /* the time of its last frame; -1 before the first */
	int64_t woken_ns; /* when its wake_fd became readable; 0 once a frame has read it */
	bool started, waiting_for_hardware, exited;
};

struct samplers {
	const struct options *options;
	struct run_log *log;
	struct spool *spool;
	int64_t start_ns, suspended_ns;
	struct sampler items[SOURCE_KNOWN];
	size_t count;
	atomic_bool saw_fault; /* a source did; the crash watch takes it from here */

	/*
	 * Both conditions use the lock of @monitor. Samplers wait on @monitor, and the thread that
	 * requested a sample waits on @finished, so one sampler's frame does not wake the others.
	 */
	struct monitor monitor, finished;
	int64_t requested_ns; /* the time of the last sample that was asked for */
	bool stopping;
};

/* Opens the chosen sources. Fails with a message if a required one fails, or if all of them do. */
int samplers_open(struct samplers *all, const struct options *options, int root_fd);
/* Starts the threads, and returns once the first sample has been taken. */
int samplers_start(struct samplers *all, struct run_log *log, struct spool *spool,
		   int64_t start_ns);
/* Takes a sample now, which starts the phase @mark unless that is NULL. Returns its time. */
int64_t samplers_sample_now(struct samplers *all, const struct span *mark);
/* Wakes the samplers after a suspend, so that they work out their next deadline again. */
void samplers_wake(struct samplers *all);
/* Takes the last sample, and returns its time. */
int64_t samplers_stop(struct samplers *all);
/* Closes every source that is not stuck in a read. Returns true if none was stuck. */
bool samplers_close(struct samplers *all);
