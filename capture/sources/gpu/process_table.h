/*
 * The table of the processes that exist. It also knows which of them are wanted, and how many of
 * those are *unreadable*: we cannot look at their descriptors.
 */
#pragma once

#include "capture/sources/gpu/clients.h"
#include "capture/sources/gpu/orphans.h"

/*
 * How often we look for changes that nothing announces. With the time that a round of the scan
 * takes, that keeps the promise of 10 s.
 */
#define FALLBACK_PERIOD_NS (9 * NS_PER_S)

struct process_table {
	struct source *source;
	struct procfs *procfs;
	struct clients *clients;
	struct orphans orphans;
	struct map by_pid;
	ARRAY(struct process *) processes;
	size_t dropped; /* how many have been taken out of @processes so far */
	size_t unreadable, unreadable_own;
	const char *hidden; /* why /proc leaves processes out, or NULL */

	int64_t listed_ns;
	/* The last pid that had been handed out at the last update, and at the one before. */
	int64_t last_pid, last_pid_before;
};

/* 0, -ESRCH if -p names no process, or a negative errno from listing /proc. */
int process_table_open(struct process_table *table, struct source *source, struct procfs *procfs,
		       struct clients *clients);
/*
 * Adds new processes, which then need a walk, and drops those that have exited, with their holders.
 * With @list it lists /proc. Otherwise it only tries the pids that the kernel has handed out since
 * the last updates, if that is cheaper. Returns 0 or -ENOMEM.
 */
int process_table_update(struct process_table *table, bool list);
void process_table_free(struct process_table *table);

bool process_table_wants(struct process_table *table, struct process *process);
/* For a process that has exited: drops its holders, and stops counting it as unreadable. */
void process_table_reset_process(struct process_table *table, struct process *process);
void process_table_set_unreadable(struct process_table *table, struct process *process,
				  bool unreadable);
