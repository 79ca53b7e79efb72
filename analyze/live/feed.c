#include "analyze/live/feed.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/folder.h"
#include "analyze/input/input.h"
#include "analyze/input/pipe.h"
#include "format/container/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A pipe is kept as a ring is: in several files, of which the oldest is dropped. */
#define PART_SIZE (4 << 20)
#define KEPT_SIZE (64 << 20)
#define PAUSE_MS 300

struct feed {
	struct reader *reader;
	int64_t grown_ns;

	/* For a file or a ring. */
	const char *path;
	struct stat status;
	struct folder_listing listing; /* of a folder, when it was last opened */
	bool looks_again;

	/* For a pipe. Its copy goes into the newest part, which follows those in @full_parts. */
	struct pipe_copy pipe;
	int full_parts[KEPT_SIZE / PART_SIZE];
	size_t full_count;
	off_t full_size;
	bool keeps_all, has_added;
};

static void replace_reader(struct feed *feed, struct reader *reader)
{
	reader_free(feed->reader);
	feed->reader = reader;
}

static struct feed *new_feed(void)
{
	struct feed *feed = allocate(sizeof(*feed));

	feed->grown_ns = monotonic_ns();
	feed->reader = reader_new();
	need_memory(feed->reader);
	return feed;
}

/* Takes in what was appended to the files that the reader has. */
static int catch_up(struct feed *feed)
{
	struct error error;
	int r = reader_catch_up(feed->reader, &error);

	need_memory(r != -ENOMEM);
	if (r < 0)
		return fail(r, "cannot read %s: %s", feed_name(feed), error.text);
	return r > 0;
}

static bool is_later(const struct stat *a, const struct stat *b)
{
	return a->st_mtime != b->st_mtime ? a->st_mtime > b->st_mtime
					  : a->st_mtim.tv_nsec > b->st_mtim.tv_nsec;
}

static bool open_path(struct feed *feed)
{
	const struct word_list paths = { { &feed->path, 1 } };
	struct reader *reader = input_open_early(&paths);

	if (!reader)
		return false;
	replace_reader(feed, reader);
	folder_listing_free(&feed->listing);
	feed->listing = (struct folder_listing){ 0 };
	if (feed_is_folder(feed))
		folder_list(&feed->listing, feed->path);
	return true;
}

/* A folder gets the latest time of those below it that hold files, since each may be a ring. */
static int read_status(const struct feed *feed, struct stat *status)
{
	struct span before = span_of(feed->path);

	if (stat(feed->path, status) < 0)
		return -errno;
	for (size_t i = 0; i < feed->listing.paths.count; i++) {
		const char *path = feed->listing.paths.items[i];
		struct span folder = { path, basename(path) - path - 1 };
		char name[PATH_MAX];
		struct stat below;

		if (span_equal(folder, before))
			continue;
		before = folder;
		span_copy(folder, name, sizeof(name));
		if (stat(name, &below) == 0 && is_later(&below, status))
			status->st_mtim = below.st_mtim;
	}
	return 0;
}

/* Whether the path is now another file, or a folder in which files have come or gone. */
static bool has_changed(const struct stat *before, const struct stat *now)
{
	if (before->st_ino != now->st_ino || before->st_dev != now->st_dev)
		return true;
	if (S_ISDIR(now->st_mode))
		return is_later(before, now) || is_later(now, before);
	return now->st_size < before->st_size;
}

/* A number that changes whenever a run gets further. */
static int64_t fingerprint(const struct reader *reader)
{
	const struct run_info *run;
	uint64_t sum = 0;

	for (size_t i = 0; (run = reader_run(reader, i)); i++)
		sum += (uint64_t)run->last_ns + run->ended;
	return (int64_t)sum;
}

static int update_path(struct feed *feed)
{
	struct stat status;
	bool opens = feed->looks_again;

	feed->looks_again = false;
	if (read_status(feed, &status) == 0) {
		/*
		 * A folder's time is coarse, so a second change may not show in it. And a new file
		 * may have been empty, and not yet locked by its recorder.
		 */
		feed->looks_again = has_changed(&feed->status, &status);
		feed->status = status;
	}
	if (feed->looks_again && !status.st_size && S_ISREG(status.st_mode)) {
		feed->status.st_ino = 0;
		feed->looks_again = false;
		return 0;
	}
	if ((opens || feed->looks_again) && open_path(feed))
		return 1;
	return catch_up(feed) > 0;
}

static int add_part(struct feed *feed, struct reader *reader, int part)
{
	int fd = fcntl(part, F_DUPFD_CLOEXEC, 0), r;
	bool is_growing = part == feed->pipe.to && !feed->pipe.ended;
	struct error error;

	if (fd < 0)
		return fail(-errno, "cannot take in %s: %s", feed->pipe.name, strerror(errno));
	if (!feed->full_count)
		return input_add_copy(reader, fd, feed->pipe.name, is_growing);
	reader_expect(reader, FILE_CONTINUES | (is_growing ? FILE_GROWING : 0));
	r = reader_add(reader, fd, feed->pipe.name, &error);
	need_memory(r != -ENOMEM);
	return r < 0 ? fail(r, "cannot read %s: %s", feed->pipe.name, error.text) : 0;
}

static int open_parts(struct feed *feed)
{
	struct reader *reader = reader_new();
	int r = 0;

	need_memory(reader);
	for (size_t i = 0; r >= 0 && i <= feed->full_count; i++)
		r = add_part(feed, reader,
			     i < feed->full_count ? feed->full_parts[i] : feed->pipe.to);
	if (r < 0) {
		reader_free(reader);
		return r;
	}
	replace_reader(feed, reader);
	feed->has_added = true;
	return 1;
}

/* Starts a new part with a copy of the end of the newest one, from @offset to @size. */
static int split_part(struct feed *feed, off_t offset, off_t size)
{
	int part = output_scratch_descriptor(), old = feed->pipe.to;
	off_t next = offset;

	if (part < 0)
		return part;
	while (next < size && sendfile(part, old, &next, size - next) > 0)
		;
	if (next < size) {
		message("cannot take in %s: %s", feed->pipe.name, strerror(errno));
		close(part);
		return -EIO;
	}
	while (feed->full_count && feed->full_size + size > KEPT_SIZE) {
		feed->full_size -= lseek(feed->full_parts[0], 0, SEEK_CUR);
		close(feed->full_parts[0]);
		memmove(feed->full_parts, feed->full_parts + 1, --feed->full_count * sizeof(int));
	}
	feed->full_size += size;
	feed->full_parts[feed->full_count++] = old;
	feed->pipe.to = part;
	return open_parts(feed);
}

/* A part ends where a chunk starts. A stream without chunks is cut anywhere, to bound it. */
static int split_if_full(struct feed *feed)
{
	off_t size = lseek(feed->pipe.to, 0, SEEK_CUR);
	off_t offset = reader_last_chunk_offset(feed->reader);

	if (size - offset > FIRST_CHUNK_LIMIT)
		offset = size;
	return feed->keeps_all || offset < PART_SIZE ? 1 : split_part(feed, offset, size);
}

static int update_pipe(struct feed *feed)
{
	struct pipe_copy *pipe = &feed->pipe;
	int64_t before = pipe->total;
	int r;

	if (pipe->ended)
		return 0;
	r = pipe_copy_more(pipe, PART_SIZE / 8, 0);
	if (r < 0 || pipe->ended)
		return r < 0 ? r : open_parts(feed);
	/* The text form can be read only when all of it is there. */
	if (pipe->total == before || !pipe->has_chunk)
		return 0;
	r = feed->has_added ? catch_up(feed) : open_parts(feed);
	if (r >= 0)
		r = split_if_full(feed);
	pipe->ended = r < 0;
	return r;
}

int feed_update(struct feed *feed)
{
	int64_t before = fingerprint(feed->reader);
	int r = feed->path ? update_path(feed) : update_pipe(feed);

	if (r > 0 && fingerprint(feed->reader) != before)
		feed->grown_ns = monotonic_ns();
	return r;
}

struct feed *feed_of_pipe(int fd, const char *name)
{
	struct feed *feed = new_feed();

	if (pipe_copy_start(&feed->pipe, fd, name) >= 0)
		return feed;
	feed_free(feed);
	return NULL;
}

/* The time since the file, or any file of the folder, was last written. It is never too high. */
static int64_t age_ns(const struct feed *feed)
{
	const struct word_list *paths = &feed->listing.paths;
	time_t written = feed->status.st_mtime;
	struct stat status;

	for (size_t i = 0; i < paths->count; i++)
		if (stat(paths->items[i], &status) == 0)
			written = MAX(written, status.st_mtime);
	return MIN(MAX(time(NULL) - written - 1, 0), INT32_MAX) * NS_PER_S;
}

struct feed *feed_open(const char *path)
{
	struct feed *feed;

	if (input_is_stream(path)) {
		int fd = input_descriptor(path);

		return fd < 0 ? NULL : feed_of_pipe(fd, input_name(path));
	}
	feed = new_feed();
	feed->path = path;
	stat(path, &feed->status);
	if (!open_path(feed)) {
		feed_free(feed);
		return NULL;
	}
	feed->grown_ns -= age_ns(feed);
	return feed;
}

void feed_free(struct feed *feed)
{
	if (!feed)
		return;
	for (size_t i = 0; i < feed->full_count; i++)
		close(feed->full_parts[i]);
	if (!feed->path) {
		close(feed->pipe.from);
		if (feed->pipe.to >= 0)
			close(feed->pipe.to);
	}
	folder_listing_free(&feed->listing);
	reader_free(feed->reader);
	free(feed);
}

void feed_keep_all(struct feed *feed)
{
	feed->keeps_all = true;
}

int feed_descriptor(const struct feed *feed)
{
	return feed->path || feed->pipe.ended ? -1 : feed->pipe.from;
}

void feed_wait(const struct feed *feed, int most_ms)
{
	poll(&(struct pollfd){ feed_descriptor(feed), POLLIN }, 1, most_ms);
}

bool feed_pauses(const struct feed *feed)
{
	return !poll(&(struct pollfd){ feed_descriptor(feed), POLLIN }, 1, PAUSE_MS);
}

const char *feed_name(const struct feed *feed)
{
	return feed->path ?: feed->pipe.name;
}

bool feed_is_folder(const struct feed *feed)
{
	return S_ISDIR(feed->status.st_mode);
}

struct reader *feed_reader(const struct feed *feed)
{
	return feed->reader;
}

bool feed_has_ended(const struct feed *feed)
{
	return !feed->path && feed->pipe.ended;
}

int64_t feed_silence_ns(const struct feed *feed)
{
	return monotonic_ns() - feed->grown_ns;
}
