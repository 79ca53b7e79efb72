/* Finds the chunks of a file from their headers alone, and the damage between them. */
#pragma once

#include "format/base/error.h"
#include "format/container/layout.h"

/* A file with no chunk this close to its start is something else. No chunk is as long. */
#define FIRST_CHUNK_LIMIT (64 << 20)

/* A file, read through a window. */
struct file_view {
	int fd;
	int64_t size, offset;
	struct buffer window;
};

/* Points @bytes at @size bytes from @offset, valid until the next call. -ENODATA past the end. */
int file_view_read(struct file_view *view, int64_t offset, size_t size, const char **bytes);

struct chunk {
	struct chunk_header header;
	size_t file;
	int64_t offset, end; /* of its header, and of its last whole piece */
	int64_t last_ns;
	bool ended;
};

struct scan_listener {
	/* One with at least one whole piece. */
	int (*chunk)(void *arg, const struct chunk *chunk);
	/* Bytes after the last chunk given. @reason is NULL for the unfinished end of the file. */
	int (*damage)(void *arg, int64_t offset, int64_t size, const char *reason);
	void *arg;
};

/* Returns the listeners' failures, those of reading, or -EPROTONOSUPPORT with @error. */
int scan_file(struct file_view *view, const struct scan_listener *listener, struct error *error);
