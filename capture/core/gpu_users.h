/*
 * The processes that hold a GPU. The sources that find such processes list them here, and the
 * source `system` reads their CPU time and memory. Any thread may call these.
 */
#pragma once

#include "format/record.h"

struct pid_list {
	ARRAY(int);
};

/* A process stays listed until every source that added it has removed it. 0 or -ENOMEM. */
int gpu_users_add(enum source_id source, int pid);
void gpu_users_remove(enum source_id source, int pid);
/* Replaces the content of @pids with the list. 0 or -ENOMEM. */
int gpu_users_get(struct pid_list *pids);
