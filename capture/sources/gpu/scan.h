/*
 * Finds holders without looking at every descriptor of every process in every frame.
 *
 *   walk    Lists /proc/PID/fd, and looks at each descriptor. This is the expensive step.
 *           It lists the tables of known lone threads too (threads.h). It searches for new
 *           ones at the start, and then only every few seconds or if a client is missing.
 *   check   Decides cheaply whether a process needs a walk. If its CPU clock has not moved,
 *           it has opened nothing. If it has run, we compare the fingerprint of its descriptor
 *           table (procfs_fd_fingerprint()), and walk it if that has changed. A kernel thread
 *           has no descriptors, and a server has thousands of them. Before Linux 5.19 one could
 *           call exec, so it is still checked, but only by a thorough scan and every
 *           FALLBACK_PERIOD_NS.
 *   round   Updates the process table, and then checks every process. A round is spread over
 *           as few frames as it can be without making one late.
 *   credit  Pays for walking a process that has run but has the same fingerprint, since it may
 *           have closed one file and received another. Each process earns one walk a period.
 *           The period grows with the cost of those walks, up to FALLBACK_PERIOD_NS.
 *           Such a walk needs no new listing if the descriptors are those of the one before.
 *
 * For example, take three processes in one round. A sleeping daemon costs one read of its clock. A
 * player that has just been passed a GPU descriptor has a new fingerprint, and is walked at once. A
 * busy compiler with the same fingerprint is walked only if it has credit.
 *
 * docs/gpu-collection.md promises that a holder is found within 1 s if it changes the fingerprint,
 * and otherwise within 10 s.
 */
#pragma once

#include "capture/sources/gpu/process_table.h"

/* Frames must be no further apart than this for a round to end within a second. */
#define SCAN_MAX_GAP_NS (250 * NS_PER_MS)

enum scan_effort {
	SCAN_STEP,     /* as much of the round as this frame has time for */
	SCAN_ROUND,    /* a whole round at once */
	SCAN_THOROUGH, /* a whole round that walks every process that has run */
	SCAN_THREADS,  /* the same, and each of those walks also searches the process's threads */
};

struct scan {
	struct source *source;
	struct procfs *procfs;
	struct clients *clients;
	struct process_table *table;

	/* Once set, these two stay so. */
	bool guessed_tables; /* see threads_search() */
	bool guessed_scope;  /* a process whose scope is a guess has held a GPU */

	bool searches_threads; /* a SCAN_THREADS is under way */
	size_t checked;	       /* how many processes this round has checked */
	int64_t round_start_ns;
	/*
	 * What it would cost, in descriptors, to walk all the processes that have run: in this
	 * round so far, and in the round before.
	 */
	uint64_t active_fds, active_fds_before;
	/* The walks that each process has earned so far. It rises by one each period. */
	double credit;
	int64_t credit_ns;
};

/* Both return 0 or -ENOMEM. scan_start() walks every process, and scan_run() is for each frame. */
int scan_start(struct scan *scan, struct process_table *table);
int scan_run(struct scan *scan, enum scan_effort effort);
/*
 * A quick scan outside the rounds, of the likely processes (see process.h) and any that need a
 * walk. With @walk_all it walks each, since the clock of one that is running may lag. 0 or -ENOMEM.
 */
int scan_likely(struct scan *scan, bool walk_all);
