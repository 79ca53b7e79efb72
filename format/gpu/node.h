/* Finds the device behind a node such as /dev/dri/card0, from the sysfs links in a snapshot. */
#pragma once

#include "format/snapshot.h"

#define GPU_MAJOR_DRM 226
#define GPU_MAJOR_ACCEL 261

struct gpu_node {
	unsigned major, minor;
};

static inline bool gpu_major_is_known(unsigned major)
{
	return major == GPU_MAJOR_DRM || major == GPU_MAJOR_ACCEL;
}

/* Reads "226:128". */
bool gpu_node_parse_name(struct span name, struct gpu_node *node);
/* Reads the "rdev: 226:128" line of a descriptor's note. */
bool gpu_node_parse(struct span note, struct gpu_node *node);
/*
 * Sets @path to the device's folder, such as /sys/devices/platform/ff9a0000.gpu, which its card and
 * render nodes share. It follows the links /sys/dev/char/MAJ:MIN and /sys/dev/char/MAJ:MIN/device.
 * If they lead to a display controller whose GPU is known (msm), the result is that GPU's folder.
 * Returns 0, -ENOENT if the snapshot lacks the second link, or -ENOMEM.
 */
int gpu_node_device(const struct snapshot *snapshot, struct gpu_node node, struct buffer *path);
/* The value after @key, such as "PCI_ID=", in /sys/dev/char/MAJ:MIN/device/uevent; or empty. */
struct span gpu_node_uevent(const struct snapshot *snapshot, struct gpu_node node, const char *key);
/* The value of DRIVER there. */
struct span gpu_node_driver(const struct snapshot *snapshot, struct gpu_node node);
