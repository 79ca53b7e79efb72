/*
 * Finds the threads that have a descriptor table of their own, as after unshare(CLONE_FILES). Their
 * descriptors are not in /proc/PID/fd, but only in /proc/PID/task/TID/fd.
 */
#pragma once

#include "capture/sources/gpu/process.h"

/* Whether the process has more than one thread. It costs one system call. */
bool threads_exist(const struct process *process, const struct procfs *procfs);
/*
 * Fills process->lone_threads anew. Sets *@guessed if, for lack of kcmp, it took two tables to be
 * one because they look alike. Returns 0 or -ENOMEM.
 */
int threads_search(struct process *process, const struct procfs *procfs, bool *guessed);
