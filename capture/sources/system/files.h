/* Reads the system source's files. */
#pragma once

#include "capture/core/source.h"

/* How much of a file to read. A start costs one read(), and a whole file at least two. */
enum extent {
	READ_START, /* at least 4 KB, which is all of a sysfs file or of a stat */
	READ_WHOLE,
};

/* Returns 0 or a negative errno. */
int system_read(const struct source *source, const char *path, enum extent extent,
		struct buffer *into);
/*
 * The same for a file of /proc that is read in each sample. It may keep the file open in *@held_fd,
 * which starts as 0, until system_release().
 */
int system_reread(const struct source *source, const char *path, enum extent extent,
		  struct buffer *into, int *held_fd);
void system_release(int *held_fd);
/* Records that @name could not be read, or that it is gone if that is what @error means. */
void system_failed(struct source *source, const char *name, int error);
