/*
 * /proc/PID/cgroup, and the container and pod that a cgroup's path names.
 *
 * A container runtime names its cgroups in one of two ways, which are called its *cgroup drivers*:
 *
 *   cgroupfs   /kubepods/burstable/podUID/ID
 *              /docker/ID
 *   systemd /kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podUID.slice/crio-ID.scope
 *              /system.slice/docker-ID.scope
 */
#pragma once

#include "format/base/span.h"

/* Either is empty if there is none. */
struct cgroup_owner {
	struct span container, pod;
};

/*
 * Finds the most telling path in /proc/PID/cgroup. That is the v2 path, unless a v1 path names a
 * container or pod and it does not, or a v1 path is deeper. A machine that mounts both versions may
 * leave every container's processes in the runtime's own v2 cgroup.
 */
bool cgroup_find_path(struct span text, struct span *path);

/* Goes through a path one level at a time. Starts as { PATH }. */
struct cgroup_walk {
	struct span rest;
	struct span level;	   /* the present one */
	struct cgroup_owner named; /* by that level; these point into it */
	bool in_kubernetes, done;
};

/* False after the last level. The first level of "/a" is empty. */
bool cgroup_next_level(struct cgroup_walk *walk);
/* The innermost container and pod of a path. */
struct cgroup_owner cgroup_owner_of(struct span path);
/*
 * Returns a copy of a pod's id, which the caller frees, or NULL if out of memory. The copy has the
 * dashes of a UID, for which the name of a systemd unit has underscores.
 */
char *cgroup_pod_id(struct span pod);

/* A redacted path has levels such as "pod1" and "container2", and each is its own id. */
#define CGROUP_POD_ALIAS "pod"
#define CGROUP_CONTAINER_ALIAS "container"
