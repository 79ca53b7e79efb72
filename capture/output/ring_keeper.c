#include "capture/output/ring_keeper.h"

#include "capture/core/message.h"
#include "capture/output/file.h"
#include "capture/output/ring_files.h"
#include "capture/output/ring_save.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define FILES_MOST 4
#define PROTECTED_S (24L * 60 * 60)
#define STORM_GAP_NS NS_PER_HOUR
#define FIRST_PAUSE_NS NS_PER_MINUTE
#define LONGEST_PAUSE_NS NS_PER_HOUR
#define BLOCK_SIZE 16384

/* A file that is about to be added to the ring's directory. */
struct addition {
	const char *kind;
	int64_t size;	   /* at most */
	uint64_t kept;	   /* the file that must stay */
	uint64_t replaced; /* the file that it makes needless */
	uint64_t sequence; /* set by add_file() */
};

/* The files' own clock tells the time, as a device without a battery starts each boot in the past.
 */
static bool is_old(int folder_fd, const char *kind, uint64_t sequence, time_t now)
{
	struct stat status;

	return fstatat(folder_fd, ring_file_name(kind, sequence).text, &status, 0) < 0 ||
	       llabs(now - status.st_mtime) > PROTECTED_S;
}

/* Which of @files must go to make way for @new, or -1. */
static int choose_victim(int folder_fd, const struct listing *files, const struct addition *new,
			 time_t now)
{
	int last = (int)files->count - 1;
	int oldest = files->count && files->items[0].sequence == new->kept;

	for (int i = 0; i <= last; i++)
		if (files->items[i].sequence == new->replaced)
			return i;
	if (files->count < FILES_MOST)
		return -1;
	if (is_old(folder_fd, new->kind, files->items[oldest].sequence, now))
		return oldest;
	return last - (files->items[last].sequence == new->kept);
}

static bool has_room(int folder_fd, int64_t needed)
{
	struct statvfs disk;

	return fstatvfs(folder_fd, &disk) < 0 || !disk.f_blocks ||
	       (double)disk.f_bavail * (double)disk.f_frsize >= (double)needed;
}

static int make_way(int folder_fd, struct listing *files, const struct addition *new, int new_fd)
{
	struct stat status;
	int victim, r = 0;

	if (fstat(new_fd, &status) < 0)
		return -errno;
	victim = choose_victim(folder_fd, files, new, status.st_mtime);
	if (!has_room(folder_fd, new->size - (victim < 0 ? 0 : files->items[victim].size)))
		return -ENOSPC;
	while (r >= 0 && victim >= 0) {
		r = ring_delete(folder_fd, new->kind, files, victim);
		victim = choose_victim(folder_fd, files, new, status.st_mtime);
	}
	return r;
}

/* Makes a new file, and has @fill write it from @from_fd. Returns what that did, or an error. */
static int add_file(const struct ring *ring, struct addition *new,
		    int (*fill)(const struct ring *ring, int from_fd, int to_fd), int from_fd)
{
	int folder_fd = ring_folder_fd(ring);
	struct listing files;
	int fd = ring_list(folder_fd, new->kind, &files), r;
	struct label name = ring_file_name(new->kind, files.next);

	new->sequence = files.next;
	if (fd >= 0)
		fd = file_create_at(folder_fd, name.text);
	r = fd < 0 ? fd : make_way(folder_fd, &files, new, fd);
	free(files.items);
	if (r >= 0)
		r = fill(ring, from_fd, fd);
	if (fd >= 0)
		close(fd);
	if (fd >= 0 && r < 0)
		unlinkat(folder_fd, name.text, 0);
	return r < 0 ? r : (file_sync(folder_fd) ?: r);
}

/*
 * A copy of the ring is as large as the ring is now, and the ring must still be able to grow to its
 * limit. Together, those two need as many bytes as the limit.
 */
static int64_t room_for_ring(const struct ring *ring)
{
	return ring_limit(ring) + (int64_t)ring_chunk_limit(ring);
}

void ring_keeper_note_fault(struct ring_keeper *keeper, int64_t t_ns)
{
	if (!keeper->in_storm || t_ns - keeper->last_fault_ns >= STORM_GAP_NS)
		*keeper = (struct ring_keeper){ keeper->ring, true, .pause_ns = FIRST_PAUSE_NS };
	keeper->unsaved = true;
	keeper->last_fault_ns = t_ns;
}

bool ring_keeper_wants_save(const struct ring_keeper *keeper, int64_t t_ns)
{
	return keeper->unsaved && t_ns >= keeper->next_save_ns;
}

static int fill_with_ring(const struct ring *ring UNUSED, int from_fd, int to_fd)
{
	return ring_save(from_fd, to_fd);
}

void ring_keeper_save(struct ring_keeper *keeper, int64_t t_ns)
{
	const struct ring *ring = keeper->ring;
	struct addition new = { RING_SAVED, room_for_ring(ring), keeper->first_save,
				keeper->later_save };
	int r = add_file(ring, &new, fill_with_ring, ring_folder_fd(ring));

	keeper->unsaved = false;
	keeper->next_save_ns = t_ns + keeper->pause_ns;
	keeper->pause_ns = MIN(2 * keeper->pause_ns, LONGEST_PAUSE_NS);
	if (r < 0) {
		message("the kernel reported a fault, but the ring cannot be saved: %s",
			strerror(-r));
		return;
	}
	*(keeper->first_save ? &keeper->later_save : &keeper->first_save) = new.sequence;
	message("the kernel reported a fault; saved %s/%s", ring_path(ring),
		ring_file_name(RING_SAVED, new.sequence).text);
}

static int64_t dump_limit(const struct ring *ring)
{
	return ring_limit(ring) / FILES_MOST;
}

/* Returns 1 if the dump had to be cut short. We never write to it, since that would delete it. */
static int fill_with_dump(const struct ring *ring, int from_fd, int to_fd)
{
	char block[BLOCK_SIZE];
	int64_t copied = 0;
	ssize_t got;

	while ((got = pread(from_fd, block, sizeof(block), copied)) > 0 &&
	       copied < dump_limit(ring)) {
		struct span part = { block, MIN(got, dump_limit(ring) - copied) };
		int r = file_write(to_fd, part);

		if (r < 0)
			return r;
		copied += (int64_t)part.size;
	}
	return got < 0 ? -errno : (file_sync(to_fd) ?: got > 0);
}

/* Whether @copy_fd is not empty, and the dump starts with all that it holds. */
static bool is_copy_of(int copy_fd, int data_fd)
{
	char ours[BLOCK_SIZE], theirs[BLOCK_SIZE];
	ssize_t got;

	for (int64_t at = 0;; at += got) {
		got = pread(copy_fd, ours, sizeof(ours), at);
		if (got <= 0)
			return !got && at;
		got = pread(data_fd, theirs, got, at);
		if (got <= 0 || memcmp(ours, theirs, got) != 0)
			return false;
	}
}

static bool was_copied(int folder_fd, int data_fd)
{
	struct listing copies;
	bool found = false;

	ring_list(folder_fd, RING_DUMP, &copies);
	for (size_t i = 0; i < copies.count && !found; i++) {
		int fd = ring_open_file(folder_fd, RING_DUMP, copies.items[i].sequence);

		if (fd >= 0) {
			found = is_copy_of(fd, data_fd);
			close(fd);
		}
	}
	free(copies.items);
	return found;
}

void ring_keeper_copy_dump(struct ring_keeper *keeper, int root_fd, const char *path, bool earlier)
{
	const struct ring *ring = keeper->ring;
	struct addition new = { RING_DUMP, room_for_ring(ring) + dump_limit(ring),
				keeper->first_dump };
	int fd = openat(root_fd, path, O_RDONLY | O_CLOEXEC), r = fd < 0 ? -errno : 0;
	bool needless = fd >= 0 && earlier && was_copied(ring_folder_fd(ring), fd);

	if (fd >= 0 && !needless)
		r = add_file(ring, &new, fill_with_dump, fd);
	if (fd >= 0)
		close(fd);
	if (r < 0) {
		message("a driver left a crash dump, which cannot be copied: %s", strerror(-r));
	} else if (!needless) {
		keeper->first_dump = keeper->first_dump ?: new.sequence;
		message("a driver left a crash dump; copied %s to %s/%s",
			r ? "only its start" : "it", ring_path(ring),
			ring_file_name(RING_DUMP, new.sequence).text);
	}
}
