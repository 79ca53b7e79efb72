#include "analyze/input/input.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/base/output.h"
#include "analyze/input/file_type.h"
#include "analyze/input/folder.h"
#include "analyze/input/pipe.h"
#include "format/base/units.h"
#include "format/container/writer.h"
#include "format/ring.h"
#include "format/text/pack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_DAMAGE_MESSAGES 5
/*
 * This many files stay open, so that a ring can delete its oldest segments while they are read.
 * The others are opened again when their turn comes.
 */
#define MAX_OPEN_FILES 256

/* Closes the stream, and returns a descriptor of what was written to it or a negative errno. */
static int finish_temporary(FILE *file, int r)
{
	if (r >= 0)
		r = fflush(file) || ferror(file) ? -errno : fcntl(fileno(file), F_DUPFD_CLOEXEC, 0);
	fclose(file);
	return r;
}

/* Packs the text form in @fd into a temporary file. Closes @fd, and returns the new descriptor. */
static int pack_text(int fd, const char *name, struct span head)
{
	FILE *text = fdopen(fd, "r"), *packed;
	struct error error = { "cannot write a temporary file" };
	int r;

	need_memory(text);
	packed = output_scratch();
	if (!packed) {
		fclose(text);
		return -EIO;
	}
	rewind(text);
	r = finish_temporary(packed, text_pack(text, writer_to_file, packed, &error));
	fclose(text);
	need_memory(r != -ENOMEM);
	if (r == -ENOEXEC)
		return fail(r, "%s %s", name, file_type_complaint(head));
	return r < 0 ? fail(r, "%s: %s", name, error.text) : r;
}

struct inputs {
	struct reader *reader;
	/* If the last file was a ring's segment, the path of the segment that follows it. */
	struct buffer next_segment;
	size_t spare_descriptors;
	bool pipe_is_open; /* the file is a copy of a pipe, and more may come */
};

/*
 * Says what the name of a file, which need not exist, means to the reader. Returns whether it is
 * one of a ring's. The name alone decides, so that naming those works like naming their directory.
 */
static bool read_ring_name(struct inputs *inputs, const char *path, unsigned *file_flags)
{
	const char *name = basename(path);
	uint64_t sequence;

	if (!strcmp(path, buffer_text(&inputs->next_segment)))
		*file_flags |= FILE_CONTINUES;
	buffer_clear(&inputs->next_segment);
	if (ring_name_parse(RING_SAVED, name, &sequence)) {
		*file_flags |= FILE_SAVED;
		return true;
	}
	if (!ring_name_parse(RING_SEGMENT, name, &sequence))
		return false;
	buffer_printf(&inputs->next_segment, "%.*s%s", (int)(name - path), path,
		      ring_name(RING_SEGMENT, sequence + 1).text);
	return true;
}

/* A recorder holds a lock on the file that it writes. Asking about the lock does not disturb it. */
static bool is_being_written(int fd)
{
	struct flock lock = { .l_type = F_RDLCK };

	return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static int open_file(const char *path)
{
	return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

static int refuse_file(const char *name, enum file_type type, struct span head)
{
	if (type == FILE_TEXT)
		return fail(-EINVAL, "%s has no '@sample' line", name);
	return fail(-EINVAL, "%s %s", name, file_type_complaint(head));
}

/*
 * Hands @fd over to the reader. If the file @is_named, opening @name gives it again. A ring's file
 * may be empty, since a crash can leave it so.
 */
static int add_file(struct inputs *inputs, int fd, const char *name, bool is_named)
{
	unsigned flags = inputs->pipe_is_open || is_being_written(fd) ? FILE_GROWING : 0;
	bool of_ring = read_ring_name(inputs, name, &flags);
	struct reader *reader = inputs->reader;
	char bytes[FILE_HEAD_SIZE];
	ssize_t size = pread(fd, bytes, sizeof(bytes), 0);
	struct span head = { bytes, MAX(size, 0) };
	enum file_type type = of_ring ? FILE_RECORDING : file_type_of(head);
	size_t known_damage = reader_damage_count(reader);
	struct error error;
	int r;

	if (type == FILE_FOREIGN || type == FILE_DATABASE) {
		close(fd);
		return refuse_file(name, type, head);
	}
	if (type == FILE_TEXT)
		fd = pack_text(fd, name, head);
	if (fd < 0)
		return fd;
	reader_expect(reader, flags);
	r = reader_add(reader, fd, name, &error);
	need_memory(r != -ENOMEM);
	if (r < 0)
		message("cannot read %s: %s", name, error.text);
	else if (!r && !of_ring && !(flags & FILE_GROWING) &&
		 !(type == FILE_RECORDING && reader_damage(reader, known_damage)))
		r = refuse_file(name, type, head);

	if (r < 0)
		reader_remove_last(reader);
	else if (inputs->spare_descriptors)
		inputs->spare_descriptors--;
	else if (is_named && type != FILE_TEXT && !(flags & FILE_GROWING))
		reader_close_last(reader, open_file);
	return MIN(r, 0);
}

static int add_file_of_folder(struct inputs *inputs, const char *path)
{
	int fd = open_file(path), error = errno;
	struct stat status;

	if (fd >= 0)
		return add_file(inputs, fd, path, true);
	if (error == ENOENT && lstat(path, &status) < 0)
		return 0; /* a recorder has just deleted this segment */
	return fail(-error, "cannot read %s: %s", path, strerror(error));
}

static int add_folder(struct inputs *inputs, const char *path)
{
	struct folder_listing listing = { 0 };
	size_t unusable = 0;
	bool is_empty;

	folder_list(&listing, path);
	for (size_t i = 0; i < listing.paths.count; i++)
		unusable += add_file_of_folder(inputs, listing.paths.items[i]) < 0;
	reader_count_skipped(inputs->reader, unusable + listing.unreadable);
	is_empty = unusable == listing.paths.count;
	folder_listing_free(&listing);
	return is_empty ? fail(-EINVAL, "%s is a folder with no recording in it", path) : 0;
}

const char *input_name(const char *path)
{
	return strcmp(path, "-") ? path : "the standard input";
}

bool input_is_stream(const char *path)
{
	struct stat status;

	return !strcmp(path, "-") ||
	       (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

int input_descriptor(const char *path)
{
	bool standard = !strcmp(path, "-");
	int fd;

	if (standard && isatty(STDIN_FILENO))
		return fail(-EINVAL,
			    "the standard input is a terminal; pipe a recording in, or name one");
	fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? fail(-errno, "cannot read %s: %s", input_name(path), strerror(errno)) : fd;
}

static int add_input(struct inputs *inputs, const char *path)
{
	bool is_stream = input_is_stream(path);
	struct stat status;
	int fd;

	if (!is_stream && stat(path, &status) == 0 && S_ISDIR(status.st_mode))
		return add_folder(inputs, path);
	fd = input_descriptor(path);
	if (fd >= 0 && is_stream) {
		int stream = fd;

		fd = pipe_copy_all(stream, input_name(path));
		close(stream);
	}
	return fd < 0 ? fd : add_file(inputs, fd, input_name(path), !is_stream);
}

int input_add_copy(struct reader *reader, int fd, const char *name, bool pipe_is_open)
{
	struct inputs inputs = { reader, .pipe_is_open = pipe_is_open };
	int r = add_file(&inputs, fd, name, false);

	buffer_free(&inputs.next_segment);
	return r;
}

static int compare_paths(const void *left, const void *right)
{
	return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool are_of_one_ring(const char *a, const char *b)
{
	size_t folder = basename(a) - a;
	uint64_t sequence;

	return ring_name_parse(RING_SEGMENT, a + folder, &sequence) && !strncmp(a, b, folder) &&
	       ring_name_parse(RING_SEGMENT, b + folder, &sequence);
}

/*
 * Sorts adjacent paths that are segments of one ring. The reader needs them in order to tell which
 * run an empty or damaged segment belonged to.
 */
static void sort_segments(const struct word_list *paths)
{
	for (size_t first = 0, end; first < paths->count; first = end) {
		for (end = first + 1;
		     end < paths->count && are_of_one_ring(paths->items[first], paths->items[end]);
		     end++)
			;
		qsort(paths->items + first, end - first, sizeof(*paths->items), compare_paths);
	}
}

int input_refuse_empty(const struct reader *reader)
{
	const struct damage *damage = reader_damage(reader, 0);

	if (!damage)
		return fail(-ENODATA, "the recording ends before its first sample");
	return fail(-ENODATA, "%s is damaged from its first sample on: at offset %" PRId64 ", %s",
		    damage->file, damage->offset, damage->reason);
}

int input_need_run(const struct reader *reader, const char *path)
{
	if (reader_run(reader, 0))
		return 0;
	return reader_damage(reader, 0) ? input_refuse_empty(reader)
					: fail(-ENODATA, "%s holds no recording yet", path);
}

struct reader *input_open_early(const struct word_list *paths)
{
	struct reader *reader = reader_new();
	struct inputs inputs = { reader };
	struct rlimit files = { 0 };
	int r = 0;

	need_memory(reader);
	getrlimit(RLIMIT_NOFILE, &files);
	inputs.spare_descriptors = MIN(files.rlim_cur / 4, MAX_OPEN_FILES);
	sort_segments(paths);
	for (size_t i = 0; r >= 0 && i < paths->count; i++)
		r = add_input(&inputs, paths->items[i]);
	buffer_free(&inputs.next_segment);
	if (r >= 0)
		return reader;
	reader_free(reader);
	return NULL;
}

struct reader *input_open(const struct word_list *paths)
{
	struct reader *reader = input_open_early(paths);

	if (!reader || input_need_run(reader, paths->items[0]) >= 0)
		return reader;
	reader_free(reader);
	return NULL;
}

/* How much of the input has been read, from 0 to 1. Each run counts in proportion to its size. */
static double share_read(const struct reader *reader, const struct run_info *run, int64_t t_ns)
{
	double share = (double)(t_ns - run->first_ns) / (double)(run->last_ns - run->first_ns + 1);
	const struct run_info *other;
	double done = 0, total = 0;

	for (size_t i = 0; (other = reader_run(reader, i)); i++) {
		if (other == run)
			done = total + MAX(share, 0) * (double)run->bytes;
		total += (double)other->bytes;
	}
	return done / total;
}

int input_next(struct reader *reader, const struct run_info *run, struct frame *frame)
{
	int r = reader_next(reader, frame);

	need_memory(r != -ENOMEM);
	if (r <= 0)
		progress_end();
	else if (progress_is_due())
		progress("reading", share_read(reader, run, frame->t_ns));
	return r < 0 ? fail(r, "cannot read the recording: %s", strerror(-r)) : r;
}

static void tell_unfinished(const struct reader *reader, bool growing, const char *words)
{
	const struct run_info *run;
	size_t count = 0, runs;

	for (runs = 0; (run = reader_run(reader, runs)); runs++)
		count += !run->ended && !run->damaged && run->growing == growing;
	if (count && runs == 1)
		message("the recording is %s", words);
	else if (count)
		message("%zu of %zu runs %s %s", count, runs, count == 1 ? "is" : "are", words);
}

int input_tell_damage(struct reader *reader)
{
	size_t count, skipped = reader_count_skipped(reader, 0);
	const struct damage *damage;

	if (skipped)
		message("skipped %zu unusable file%s", skipped, skipped == 1 ? "" : "s");
	for (count = 0; (damage = reader_damage(reader, count)); count++)
		if (count < MAX_DAMAGE_MESSAGES)
			message("%s is damaged: skipped %s from offset %" PRId64 ", where %s",
				damage->file, units_size(damage->size).text, damage->offset,
				damage->reason);
	if (count > MAX_DAMAGE_MESSAGES)
		message("there is more damage; pcap-an verify lists it");
	return count || skipped ? STATUS_DAMAGED : STATUS_OK;
}

int input_verdict(struct reader *reader)
{
	tell_unfinished(reader, true, "still being written");
	tell_unfinished(reader, false, "unfinished: killed, cut short or copied before its end");
	return input_tell_damage(reader);
}
