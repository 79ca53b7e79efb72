/*
 * Finds a file's chunks, and the damage between them, from their headers. It decompresses nothing.
 */
#pragma once

#include "format/base/error.h"
#include "format/container/layout.h"

/* A file without a chunk in its first 64 MiB is not a recording, since no chunk is that long. */
#define FIRST_CHUNK_LIMIT (64 << 20)

/* A file with a read cache: @window holds its bytes from @offset on. */
struct file_view {
	int fd;
	int64_t size, offset;
	struct buffer window;
};

/*
 * Points @bytes at the @size bytes at @offset; they are valid until the next call. Returns 0,
 * -ENODATA if they reach past the end of the file, or another negative errno.
 */
int file_view_read(struct file_view *view, int64_t offset, size_t size, const char **bytes);

struct chunk {
	struct chunk_header header;
	size_t file;
	int64_t offset, end; /* where its header starts, and where its last whole piece ends */
	int64_t last_ns;
	bool ended;
};

struct scan_listener {
	/* Called for each chunk that has at least one whole piece. */
	int (*chunk)(void *arg, const struct chunk *chunk);
	/*
	 * Called for unreadable bytes that follow the chunk reported last. @reason is NULL if they
	 * are only the unfinished end of the file.
	 */
	int (*damage)(void *arg, int64_t offset, int64_t size, const char *reason);
	void *arg;
};

/*
 * Scans from @start, which is 0 or where a chunk starts. Returns 0, a listener's error or a read
 * error. For a format version that it does not know, it returns -EPROTONOSUPPORT and sets @error.
 */
int scan_file(struct file_view *view, int64_t start, const struct scan_listener *listener,
	      struct error *error);
