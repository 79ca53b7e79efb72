/*
 * A container may have made nodes of its own, as Docker's --device does. inotify reports their
 * opens only to a watch on the container's /dev, which we reach through /proc/PID/root.
 */
#pragma once

#include "capture/sources/gpu/nodes.h"
#include "capture/sources/gpu/procfs.h"

/* Watches the folders of nodes that this task sees, if it has another root than the host. */
void containers_watch(struct nodes *nodes, struct procfs *procfs, struct task task);
