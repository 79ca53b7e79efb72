/* The DRM and accel nodes that sysfs lists, the devices behind them, and news of their opens. */
#pragma once

#include "capture/sources/gpu/device.h"

#include <sys/types.h>

struct node {
	dev_t rdev;
	char name[32]; /* renderD128 */
	struct device *device;
	bool listed;
};

struct nodes {
	struct source *source;
	ARRAY(struct node);
	TAILQ_HEAD(, device) devices;
	bool has_restricted_device; /* not every device may be read at will */
	bool opened;		    /* a node was or may have been opened since the frame before */

	int64_t next_list_ns;
	int inotify_fd, dev_watch;
	bool opens_unwatched; /* there are nodes whose opens we are not told of */
};

/* These return 0 or -ENOMEM. nodes_free() follows nodes_open() in any case. */
int nodes_open(struct nodes *nodes, struct source *source);
int nodes_start_frame(struct nodes *nodes);
void nodes_read_sensors(struct nodes *nodes);
void nodes_free(struct nodes *nodes);

/* The device behind a node, even one that sysfs lacks, or NULL. Lower its users when done. */
struct device *nodes_get_device(struct nodes *nodes, dev_t rdev);
