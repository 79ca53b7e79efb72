/* A process's files in /proc, as proc(5) describes them. */
#pragma once

#include "format/base/buffer.h"

struct process_stat {
	struct span comm;
	char state;
	int64_t pid, parent, session;
	bool kernel_thread;
	bool forked_only; /* it has called no exec since its fork */
	bool exiting;
	int64_t threads;
	/* CLOCK_BOOTTIME at its fork, rounded down to 10 ms. It tells a reused pid apart. */
	int64_t start_ns;
};

#define PROCESS_TICK_NS 10000000 /* USER_HZ is 100 on every architecture but Alpha */

/* Parses /proc/PID/stat: 0 or -EINVAL. */
int process_parse_stat(struct span text, struct process_stat *stat);
/*
 * Appends a stat to @out with 0 for each address of the process's code, stack and heap. The kernel
 * shows those to root, and they would undo the randomization of another user's address space.
 */
void process_stat_without_addresses(struct span text, struct buffer *out);
/* The name in /proc/PID/comm, which may hold any byte but NUL. */
struct span process_parse_comm(struct span text);
/* Whether this program, like logind, opens devices for others and keeps the descriptors. */
bool process_is_broker(struct span comm);
/* Splits "/proc/PID/REST". */
bool process_parse_path(struct span path, int *pid, struct span *rest);
