/*
 * The DRM and accel nodes that sysfs lists, such as renderD128, and the devices behind them.
 * inotify tells us when a node is opened, closed, added or removed.
 */
#pragma once

#include "capture/sources/gpu/device.h"

#include <sys/types.h>

/* The folders of /dev that hold nodes. */
extern const char *const node_folders[2];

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
	bool has_restricted_device; /* some device's policy is not READ_ALWAYS */
	int opens, closes;	    /* as reported since the frame before */
	/* A node was or may have been opened since the last frame that was not an extra one. */
	bool opened;

	int64_t next_list_ns;
	int inotify_fd, dev_watch;
	int last_watch;	      /* the highest id that nodes_watch_folder() has had */
	bool opens_unwatched; /* an inotify watch failed, so we may not hear of an open */
};

/* The first two return 0 or -ENOMEM. Call nodes_free() even if nodes_open() fails. */
int nodes_open(struct nodes *nodes, struct source *source);
int nodes_start_frame(struct nodes *nodes);
/* Also counts the opens and closes of the nodes in the folder that @fd refers to. */
void nodes_watch_folder(struct nodes *nodes, int fd);
void nodes_end_frame(struct nodes *nodes);
void nodes_read_sensors(struct nodes *nodes);
void nodes_free(struct nodes *nodes);

/*
 * Returns the device behind a node, even one that sysfs does not list, or NULL if out of memory. It
 * increments device->users, which the caller decrements when it is done.
 */
struct device *nodes_get_device(struct nodes *nodes, dev_t rdev);
