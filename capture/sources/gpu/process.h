/* One process of /proc, and the records that say who it is while it holds a client. */
#pragma once

#include "capture/sources/gpu/procfs.h"

#include <sys/queue.h>

struct holder;

/* Whether its clients are wanted: under -p, only those of one family are. */
enum scope {
	SCOPE_UNKNOWN,
	SCOPE_IN,
	SCOPE_OUT,
};

struct process {
	struct task task;
	LIST_HEAD(, holder) holders;
	bool described;
	int64_t described_ns;

	/* The process_table's. */
	enum scope scope;
	int64_t start_ns; /* under -p */
	uint64_t inode;
	bool exited, unreadable, unreadable_own;

	/* The scan's. */
	bool needs_walk;  /* its descriptors are known to differ from those of the last walk */
	bool read_failed; /* since the last walk, on a descriptor that was still there */
	bool ran;	  /* since the last walk */
	bool fds_were_changing; /* its number of descriptors had changed at the last check */
	int64_t checked_ns;
	int64_t cpu_ns;
	uint64_t fd_fingerprint;
	unsigned descriptors;
	double credit_spent;
};

/*
 * Records stat if it is news, and then or with @fully, comm and cgroup. Records nothing and returns
 * -ESTALE if the pid now belongs to another process, or the errno if descriptors have run out.
 */
int process_describe(struct process *process, struct procfs *procfs, struct source *source,
		     bool fully);
/* The cgroup is all that can change while a process does not run. */
void process_describe_cgroup(struct process *process, struct source *source);
void process_forget(struct process *process, struct source *source);

enum process_life {
	PROCESS_ALIVE,
	PROCESS_MOVED, /* process->task now names the thread that has its descriptors */
	PROCESS_EMPTY, /* it has none: a kernel thread, or it is exiting or gone */
};

/* Finds out why a process shows no descriptors. */
enum process_life process_examine(struct process *process, struct procfs *procfs);
