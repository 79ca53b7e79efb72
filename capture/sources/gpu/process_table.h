/* Which processes exist, which of them are wanted, and how many of those are out of reach. */
#pragma once

#include "capture/sources/gpu/clients.h"

/* What no signal announces is looked for this often: with a round, that is under 10 s. */
#define FALLBACK_PERIOD_NS (9 * NS_PER_S)

struct process_table {
	struct source *source;
	struct procfs *procfs;
	struct clients *clients;
	struct map by_pid;
	ARRAY(struct process *) processes;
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
 * Adds new processes as suspects and drops those that are gone, with their holders. Unless @list,
 * it goes by the pids that were handed out since, where that is cheaper. 0 or -ENOMEM.
 */
int process_table_update(struct process_table *table, bool list);
void process_table_free(struct process_table *table);

bool process_table_wants(struct process_table *table, struct process *process);
/* The process is no more: it holds nothing and hides nothing. */
void process_table_reset_process(struct process_table *table, struct process *process);
void process_table_set_unreadable(struct process_table *table, struct process *process,
				  bool unreadable);
