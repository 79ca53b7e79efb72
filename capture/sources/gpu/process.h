/*
 * One process of /proc. While it has holders, it is *described*: its stat, comm and cgroup are in
 * the snapshot.
 */
#pragma once

#include "capture/sources/gpu/orphans.h"

#include <sys/queue.h>

struct holder;

/* For this long after it starts or closes a client, a process is *likely* to open a node. */
#define PROCESS_LIKELY_NS (2 * NS_PER_S)

/* Whether its clients are wanted. With -p, only that process and its descendants are in scope. */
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

	/* Kept by process_table.c. */
	enum scope scope;
	enum kinship kinship; /* with -p: its parent's, or else its own */
	int64_t start_ns;     /* when it started; read only with -p */
	uint64_t inode;
	bool exited, unreadable, unreadable_own;

	/* Kept by scan.c; scan.h defines the terms. */
	bool needs_walk;	/* it is new, or its last walk is known to be out of date */
	bool read_failed;	/* since the last walk, we could not read an open descriptor */
	bool ran;		/* it has used the CPU since the last walk */
	bool threads_ran;	/* likewise since its threads were last searched */
	bool fds_were_changing; /* its fingerprint had changed at the last check */
	int64_t checked_ns;
	int64_t rests_until_ns;	 /* for a kernel thread, when to check it again; otherwise 0 */
	int64_t likely_until_ns; /* until then it is a likely process */
	int64_t cpu_ns;
	uint64_t fd_fingerprint;
	unsigned descriptors;
	int last_fd;
	/* The descriptors of its last listing, if that was routine and found no holder. */
	ARRAY(int) other_fds;
	/* One thread for each descriptor table other than that of @task: see threads.h. */
	ARRAY(int) lone_threads;
	int64_t threads_due_ns; /* a walk from then on searches the threads again */
	double credit_spent;
};

/*
 * Records stat if the process is new, has a new name or has called exec. In that case, or with
 * @fully, it also updates comm and cgroup. It records nothing and returns -ESTALE if the pid now
 * belongs to another process, or the errno if our descriptors have run out.
 */
int process_describe(struct process *process, struct procfs *procfs, struct source *source,
		     bool fully);
/* Updates only the cgroup, which is all that can change while a process does not run. */
void process_describe_cgroup(struct process *process, struct source *source);
void process_forget(struct process *process, struct source *source);

enum process_life {
	PROCESS_ALIVE,
	PROCESS_MOVED, /* process->task now names the thread that has its descriptors */
	PROCESS_EMPTY, /* it has no descriptors, as it is exiting or gone */
	PROCESS_KERNEL_THREAD,
};

/* Finds out why a process shows no descriptors. */
enum process_life process_examine(struct process *process, struct procfs *procfs);
