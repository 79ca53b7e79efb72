#include "capture/output/ring.h"

#include "capture/core/message.h"
#include "capture/output/file.h"
#include "capture/output/ring_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENTS_PER_RING 16
#define BLOCK_SIZE 4096

struct ring {
	char *path;
	int folder_fd, fd; /* @fd is the newest segment, or -1 until this run has one */
	int64_t limit, total;
	struct listing segments;
	/*
	 * Sequence numbers, or 0: the newest segment, and the oldest that may not be durable yet.
	 */
	atomic_ullong writing, unsynced;
	uint64_t in_synced_folder; /* the newest segment whose directory entry is durable */
};

/*
 * Rounds a file's size up to whole blocks, since the limit also applies to the space on the disk.
 */
static int64_t in_blocks(int64_t size)
{
	return MAX((size + BLOCK_SIZE - 1) / BLOCK_SIZE, 1) * BLOCK_SIZE;
}

static int open_folder(struct ring *ring, const char *path)
{
	struct span name = span_of(path);
	bool made;
	char *bare;

	/* With a slash or "/." at its end, even O_NOFOLLOW would follow a link. */
	while (name.size > 2 && (span_eat_suffix(&name, "/") || span_eat_suffix(&name, "/.")))
		;
	if (name.size > 1)
		span_eat_suffix(&name, "/");
	bare = span_dup(name);
	if (!bare)
		return -ENOMEM;
	made = mkdir(bare, 0700) == 0;
	if (made || errno == EEXIST)
		ring->folder_fd = open(bare, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	free(bare);
	if (ring->folder_fd < 0 || flock(ring->folder_fd, LOCK_EX | LOCK_NB) < 0 ||
	    faccessat(ring->folder_fd, ".", W_OK, AT_EACCESS) < 0)
		return -errno;
	if (made)
		file_give_to_owner(ring->folder_fd);
	ring->path = realpath(path, NULL);
	return ring->path ? 0 : -errno;
}

struct ring *ring_open(const char *path, int64_t limit)
{
	struct ring *ring = calloc(1, sizeof(*ring));
	int r;

	if (!ring)
		return fail(NULL, "out of memory");
	*ring = (struct ring){ .folder_fd = -1, .fd = -1, .limit = limit };
	r = open_folder(ring, path);
	if (r >= 0)
		r = ring_list(ring->folder_fd, RING_SEGMENT, &ring->segments);
	for (size_t i = 0; i < ring->segments.count; i++)
		ring->total += in_blocks(ring->segments.items[i].size);
	if (r >= 0)
		return ring;
	ring_close(ring);
	if (r == -EWOULDBLOCK)
		return fail(NULL, "another recorder is using the ring %s", path);
	if (r == -ENOTDIR || r == -ELOOP)
		return fail(NULL, "%s is not a directory (a symbolic link is never followed)",
			    path);
	return fail(NULL, "cannot use %s as a ring: %s", path, strerror(-r));
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	if (ring->fd >= 0)
		close(ring->fd);
	if (ring->folder_fd >= 0)
		close(ring->folder_fd);
	free(ring->segments.items);
	free(ring->path);
	free(ring);
}

const char *ring_path(const struct ring *ring)
{
	return ring->path;
}

int ring_folder_fd(const struct ring *ring)
{
	return ring->folder_fd;
}

int64_t ring_limit(const struct ring *ring)
{
	return ring->limit;
}

size_t ring_chunk_limit(const struct ring *ring)
{
	return MIN(ring->limit / SEGMENTS_PER_RING, INT32_MAX);
}

/* Deletes the oldest segments until @more bytes fit, and adds those bytes to the total. */
static int make_room(struct ring *ring, int64_t more)
{
	struct listing *segments = &ring->segments;
	int r = 0;

	while (r >= 0 && ring->total + more > ring->limit) {
		ring->total -= in_blocks(segments->items[0].size);
		r = ring_delete(ring->folder_fd, RING_SEGMENT, segments, 0);
	}
	ring->total += more;
	return r;
}

static int start_segment(struct ring *ring)
{
	int fd, r = make_room(ring, in_blocks(0));
	uint64_t sequence;

	if (r < 0)
		return r;
	do {
		sequence = ring->segments.next++;
		fd = file_create_at(ring->folder_fd, ring_name(RING_SEGMENT, sequence).text);
	} while (fd == -EEXIST);
	if (fd < 0)
		return fd;
	if (ring->fd < 0)
		ring->unsynced = sequence;
	else if (close(ring->fd) < 0)
		r = -errno;
	ring->fd = fd;
	ring->writing = sequence;
	return r < 0 ? r : ring_list_add(&ring->segments, sequence, 0);
}

static struct segment *last_segment(struct ring *ring)
{
	return &ring->segments.items[ring->segments.count - 1];
}

static bool is_deleted(int fd)
{
	struct stat status;

	return fstat(fd, &status) == 0 && !status.st_nlink;
}

int ring_write(struct ring *ring, struct span piece, bool starts_chunk)
{
	bool has_none = ring->fd < 0 || is_deleted(ring->fd);
	bool starts = has_none ||
		      (starts_chunk && last_segment(ring)->size >= ring->limit / SEGMENTS_PER_RING);
	int64_t size = starts ? 0 : last_segment(ring)->size;
	int r;

	if (has_none && !starts_chunk)
		return RING_WANTS_CHUNK;
	if (in_blocks(size + piece.size) > ring->limit)
		return -EMSGSIZE;
	r = starts ? start_segment(ring) : 0;
	if (r < 0)
		return r;
	r = make_room(ring, in_blocks(size + piece.size) - in_blocks(size));
	last_segment(ring)->size += piece.size;
	return r < 0 ? r : file_write(ring->fd, piece);
}

/* Opens each segment by name, since the writing thread may close ring->fd at any moment. */
int ring_sync(struct ring *ring)
{
	uint64_t last = ring->writing;
	int r = 0;

	if (!last)
		return 0;
	for (uint64_t sequence = ring->unsynced; r >= 0 && sequence <= last; sequence++) {
		int fd = ring_open_file(ring->folder_fd, RING_SEGMENT, sequence);

		if (fd >= 0) {
			r = file_sync(fd);
			close(fd);
		} else if (fd != -ENOENT && fd != -ELOOP && fd != -EACCES) {
			r = fd; /* a real failure, not a deleted or foreign file */
		}
	}
	if (r >= 0 && ring->in_synced_folder < last)
		r = file_sync(ring->folder_fd);
	ring->unsynced = ring->in_synced_folder = last;
	return r;
}
