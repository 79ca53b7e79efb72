#include "capture/output/ring_files.h"

#include "format/container/layout.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct label ring_file_name(const char *kind, uint64_t sequence)
{
	struct label name = ring_name(kind, sequence);

	if (!strcmp(kind, RING_DUMP))
		memcpy(strrchr(name.text, '.'), ".bin", sizeof(".bin"));
	return name;
}

static bool parse_name(const char *kind, const char *name, uint64_t *sequence)
{
	struct span rest = span_of(name), digits;

	return span_eat(&rest, kind) && span_cut(&rest, '.', &digits) &&
	       span_to_u64(digits, 10, sequence) >= 0 && *sequence < INT64_MAX &&
	       !strcmp(ring_file_name(kind, *sequence).text, name);
}

int ring_open_file(int folder_fd, const char *kind, uint64_t sequence)
{
	int fd = openat(folder_fd, ring_file_name(kind, sequence).text,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/*
 * Whether a file starts with a chunk's magic bytes. One of them may be damaged. Or, as after a
 * crash, the file may hold only the first few, or none, and then end or go on with zeros.
 */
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

	if (fstatat(folder_fd, ring_file_name(kind, sequence).text, &status, AT_SYMLINK_NOFOLLOW) <
		    0 ||
	    !S_ISREG(status.st_mode) || (fd = ring_open_file(folder_fd, kind, sequence)) < 0)
		return -1;
	ours = !strcmp(kind, RING_DUMP) ||
	       (read(fd, start, CHUNK_MAGIC_SIZE) >= 0 && starts_as_ours(start));
	close(fd);
	return ours ? status.st_size : -1;
}

int ring_list_add(struct listing *listing, uint64_t sequence, int64_t size)
{
	listing->next = MAX(listing->next, sequence + 1);
	return size < 0 ? 0 : ARRAY_ADD(*listing, (struct segment){ sequence, size });
}

static int compare_segments(const void *left, const void *right)
{
	const struct segment *a = left, *b = right;

	return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

int ring_list(int folder_fd, const char *kind, struct listing *listing)
{
	int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC), r = 0;
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	uint64_t sequence;

	*listing = (struct listing){ .next = 1 };
	if (!folder)
		return -errno;
	while (r >= 0 && (entry = readdir(folder)))
		if (parse_name(kind, entry->d_name, &sequence))
			r = ring_list_add(listing, sequence,
					  size_if_ours(folder_fd, kind, sequence));
	closedir(folder);
	if (listing->count)
		qsort(listing->items, listing->count, sizeof(*listing->items), compare_segments);
	return r;
}

int ring_delete(int folder_fd, const char *kind, struct listing *listing, size_t index)
{
	struct segment *file = &listing->items[index];

	if (unlinkat(folder_fd, ring_file_name(kind, file->sequence).text, 0) < 0 &&
	    errno != ENOENT)
		return -errno;
	memmove(file, file + 1, (--listing->count - index) * sizeof(*file));
	return 0;
}

int ring_open_newest(int folder_fd)
{
	struct listing segments;
	int r = ring_list(folder_fd, RING_SEGMENT, &segments);

	if (r >= 0 && !segments.count)
		r = -ENODATA;
	if (r >= 0)
		r = ring_open_file(folder_fd, RING_SEGMENT,
				   segments.items[segments.count - 1].sequence);
	free(segments.items);
	return r;
}
