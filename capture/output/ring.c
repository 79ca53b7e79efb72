#include "capture/output/ring.h"

#include "capture/message.h"
#include "capture/output/file.h"
#include "format/container/scan.h"
#include "format/ring.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SEGMENTS_PER_RING 16
#define BLOCK_SIZE 4096
#define COPY_SIZE (64 << 10)

struct segment {
	uint64_t sequence;
	int64_t size;
};

/* Our files of one kind, oldest first. */
struct listing {
	struct segment *items;
	size_t count, capacity;
	uint64_t next; /* above any number in use, also by a file that is not ours */
};

struct ring {
	char *path;
	int folder_fd, fd; /* of the last segment, once this run has one */
	int64_t limit, total;
	struct listing segments;
	/* The last segment that was begun, and the first that may not be durable; 0 for none. */
	atomic_ullong writing, unsynced;
	uint64_t in_synced_folder; /* the last one whose name is durable */
};

static int open_file(int folder_fd, const char *kind, uint64_t sequence)
{
	int fd = openat(folder_fd, ring_name(kind, sequence).text,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* As a recording does, but for one damaged byte; or as a crash leaves one: short or zeroed. */
static bool starts_as_ours(const char start[CHUNK_MAGIC_SIZE])
{
	size_t written = CHUNK_MAGIC_SIZE, wrong = 0;

	while (written && !start[written - 1])
		written--;
	for (size_t i = 0; i < written; i++)
		wrong += start[i] != CHUNK_MAGIC[i];
	return wrong <= (written == CHUNK_MAGIC_SIZE);
}

/* Its size, or -1 if it is not ours. */
static int64_t size_if_ours(int folder_fd, const char *kind, uint64_t sequence)
{
	char start[CHUNK_MAGIC_SIZE] = { 0 };
	struct stat status;
	bool ours;
	int fd;

	if (fstatat(folder_fd, ring_name(kind, sequence).text, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(status.st_mode) || (fd = open_file(folder_fd, kind, sequence)) < 0)
		return -1;
	ours = read(fd, start, CHUNK_MAGIC_SIZE) >= 0 && starts_as_ours(start);
	close(fd);
	return ours ? status.st_size : -1;
}

static int add_segment(struct listing *listing, uint64_t sequence, int64_t size)
{
	listing->next = MAX(listing->next, sequence + 1);
	if (size < 0)
		return 0;
	if (array_reserve(listing->items, listing->capacity, listing->count + 1) < 0)
		return -ENOMEM;
	listing->items[listing->count++] = (struct segment){ sequence, size };
	return 0;
}

static int compare_segments(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;

	return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

/* The caller frees the items, also after a failure. */
static int list_files(int folder_fd, const char *kind, struct listing *listing)
{
	int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), r = 0;
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	uint64_t sequence;

	*listing = (struct listing){ .next = 1 };
	if (!folder)
		return -errno;
	while (r >= 0 && (entry = readdir(folder)))
		if (ring_name_parse(kind, entry->d_name, &sequence))
			r = add_segment(listing, sequence, size_if_ours(folder_fd, kind, sequence));
	closedir(folder);
	if (listing->count)
		qsort(listing->items, listing->count, sizeof(*listing->items), compare_segments);
	return r;
}

static int delete_oldest(int folder_fd, const char *kind, struct listing *listing)
{
	if (unlinkat(folder_fd, ring_name(kind, listing->items[0].sequence).text, 0) < 0 &&
	    errno != ENOENT)
		return -errno;
	memmove(listing->items, listing->items + 1, --listing->count * sizeof(*listing->items));
	return 0;
}

/* The bound holds for the room on the disk, too. */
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
		r = list_files(ring->folder_fd, RING_SEGMENT, &ring->segments);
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

size_t ring_chunk_limit(const struct ring *ring)
{
	return MIN(ring->limit / SEGMENTS_PER_RING, INT32_MAX);
}

/* What is to stay must fit with @more. */
static int make_room(struct ring *ring, int64_t more)
{
	struct listing *segments = &ring->segments;
	int r = 0;

	while (r >= 0 && ring->total + more > ring->limit) {
		ring->total -= in_blocks(segments->items[0].size);
		r = delete_oldest(ring->folder_fd, RING_SEGMENT, segments);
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
	return r < 0 ? r : add_segment(&ring->segments, sequence, 0);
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

/* By name, since the thread that writes closes a segment without waiting for this one. */
int ring_sync(struct ring *ring)
{
	uint64_t last = ring->writing;
	int r = 0;

	if (!last)
		return 0;
	for (uint64_t sequence = ring->unsynced; r >= 0 && sequence <= last; sequence++) {
		int fd = open_file(ring->folder_fd, RING_SEGMENT, sequence);

		if (fd >= 0) {
			r = file_sync(fd);
			close(fd);
		} else if (fd != -ENOENT && fd != -ELOOP && fd != -EACCES) {
			r = fd; /* and not because it is deleted or another's */
		}
	}
	if (r >= 0 && ring->in_synced_folder < last)
		r = file_sync(ring->folder_fd);
	ring->unsynced = ring->in_synced_folder = last;
	return r;
}

int ring_open_newest(int folder_fd)
{
	struct listing segments;
	int r = list_files(folder_fd, RING_SEGMENT, &segments);

	if (r >= 0 && !segments.count)
		r = -ENODATA;
	if (r >= 0)
		r = open_file(folder_fd, RING_SEGMENT, segments.items[segments.count - 1].sequence);
	free(segments.items);
	return r;
}

static int note_chunk(void *arg, const struct chunk *chunk)
{
	*(struct chunk *)arg = *chunk;
	return 0;
}

static int ignore_damage(void *arg UNUSED, int64_t offset UNUSED, int64_t size UNUSED,
			 const char *reason UNUSED)
{
	return 0;
}

/* Copies a segment as it is. Of the @newest, which may be growing, only whole pieces are taken. */
static int copy_segment(struct file_view *view, bool newest, struct chunk *last, int fd)
{
	const struct scan_listener listener = { note_chunk, ignore_damage, last };
	struct error error;
	int r;

	last->end = 0;
	r = scan_file(view, &listener, &error);
	if (newest)
		view->size = last->end;
	if (r == -EPROTONOSUPPORT)
		r = 0;
	for (int64_t offset = 0; r >= 0 && offset < view->size; offset += COPY_SIZE) {
		struct span part = { NULL, MIN(view->size - offset, COPY_SIZE) };

		r = file_view_read(view, offset, part.size, &part.data);
		if (r >= 0)
			r = file_write(fd, part);
	}
	return r;
}

/* A chunk with no frames, only the end. */
static int write_end(const struct chunk *last, int fd)
{
	struct piece_header end = { PIECE_END, .last_ns = last->last_ns };
	struct chunk_header header = last->header;
	char bytes[CHUNK_HEADER_SIZE + PIECE_HEADER_SIZE];

	header.sequence++;
	header.first_ns = last->last_ns;
	chunk_header_store(&header, bytes);
	piece_header_store(&end, header.checksum, bytes + CHUNK_HEADER_SIZE);
	return file_write(fd, (struct span){ bytes, sizeof(bytes) });
}

int ring_save(int folder_fd, int fd)
{
	struct listing segments;
	struct chunk last = { 0 };
	int r = list_files(folder_fd, RING_SEGMENT, &segments);
	int *fds = calloc(segments.count + 1, sizeof(*fds));
	size_t opened = 0;

	if (!fds)
		r = -ENOMEM;
	/* All are opened first, since the ring may move on faster than @fd takes them. */
	for (; r >= 0 && opened < segments.count; opened++) {
		fds[opened] = open_file(folder_fd, RING_SEGMENT, segments.items[opened].sequence);
		r = fds[opened] == -ENOENT ? 0 : fds[opened];
	}
	for (size_t i = 0; i < opened; i++) {
		struct file_view view = { fds[i], segments.items[i].size };

		if (view.fd < 0)
			continue;
		if (r >= 0)
			r = copy_segment(&view, i + 1 == segments.count, &last, fd);
		close(view.fd);
		buffer_free(&view.window);
	}
	free(fds);
	free(segments.items);
	if (r >= 0)
		r = last.header.version ? write_end(&last, fd) : -ENODATA;
	return r < 0 ? r : file_sync(fd);
}

/* For a copy of the ring and for what the ring has yet to grow, which together are its limit. */
static bool has_room_for_copy(const struct ring *ring, const struct listing *saved)
{
	int64_t needed = ring->limit + ring->limit / SEGMENTS_PER_RING;
	struct statvfs disk;

	if (saved->count >= RING_MAX_SAVED)
		needed -= saved->items[0].size;
	return fstatvfs(ring->folder_fd, &disk) < 0 || !disk.f_blocks ||
	       (double)disk.f_bavail * (double)disk.f_frsize >= (double)needed;
}

int ring_save_inside(const struct ring *ring, uint64_t *sequence)
{
	struct listing saved;
	int fd, r = list_files(ring->folder_fd, RING_SAVED, &saved);
	struct label name = ring_name(RING_SAVED, saved.next);

	if (r >= 0 && !has_room_for_copy(ring, &saved))
		r = -ENOSPC;
	while (r >= 0 && saved.count >= RING_MAX_SAVED)
		r = delete_oldest(ring->folder_fd, RING_SAVED, &saved);
	free(saved.items);
	*sequence = saved.next;
	fd = r < 0 ? r : file_create_at(ring->folder_fd, name.text);
	if (fd < 0)
		return fd;
	r = ring_save(ring->folder_fd, fd);
	close(fd);
	if (r < 0)
		unlinkat(ring->folder_fd, name.text, 0);
	return r < 0 ? r : file_sync(ring->folder_fd);
}
