/*
 * Finds holders without walking every descriptor of every process each time. A round takes a
 * process_table and then checks each process, in as few frames as it can without making one late. A
 * check is cheap: a process that has not run has opened nothing, and one whose number of
 * descriptors is unchanged is walked only now and then.
 */
#pragma once

#include "capture/sources/gpu/process_table.h"

/* Frames must be no further apart than this for a round to end within a second. */
#define SCAN_MAX_GAP_NS (250 * NS_PER_MS)

enum scan_effort {
	SCAN_STEP,     /* as much of the round as this frame has time for */
	SCAN_ROUND,    /* a whole round at once */
	SCAN_THOROUGH, /* that, walking every process that has run */
};

struct scan {
	struct source *source;
	struct procfs *procfs;
	struct clients *clients;
	struct process_table *table;

	size_t checked; /* in this round */
	int64_t round_start_ns;
	/* Descriptors of the processes that ran, in this round and the one before. */
	uint64_t active_fds, active_fds_before;
	/* Rises by one a period, and pays for walking a process that ran but shows no change. */
	double credit;
	int64_t credit_ns;
};

/* Walks every process. Both return 0 or -ENOMEM. */
int scan_start(struct scan *scan, struct process_table *table);
int scan_run(struct scan *scan, enum scan_effort effort);
