/*
 * The log source: the lines of the kernel's log that concern GPUs, NPUs, PCIe links, memory and
 * heat. filter.c chooses them.
 *
 * All the lines that one frame found make one record, which the next frame removes. So a snapshot
 * never repeats old lines, and a reader that starts at a carried frame still gets that frame's.
 */
#include "capture/sources/log/filter.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* However much the kernel prints, it wakes us at most this often. */
#define REST_NS (200 * NS_PER_MS)
#define KMSG_DEVICE makedev(1, 11)
#define READ_SIZE 8192 /* the kernel refuses a read that cannot hold the next line */
/* One frame reads at most this much, so that it ends even if the kernel prints without pause. */
#define READ_MOST (64 << 20)
/* One record holds at most this much. Of the lines from before the run, the newest are kept. */
#define KEPT_MOST (256 << 10)
#define EARLIER_MOST (64 << 10)

struct log {
	int fd;
	bool is_device;
	struct log_filter filter;
	struct buffer unparsed, kept;
	int64_t next_sequence; /* 0 before the first line */
	int64_t lost, in_storms;
	bool is_history; /* the lines being read are from before the run */
};

static void drop_oldest(struct buffer *lines, size_t most)
{
	struct span rest = buffer_span(lines);
	struct kmsg_line line;

	while (rest.size > most && kmsg_next(&rest, &line))
		;
	if (rest.size < lines->size) {
		memmove(lines->data, rest.data, rest.size);
		buffer_resize(lines, rest.size);
	}
}

static void take_line(struct source *source, struct log *log, const struct kmsg_line *line)
{
	size_t size = log->kept.size;
	enum log_verdict verdict = log_filter_apply(&log->filter, source, line, &log->kept);

	if (log->is_history) {
		if (log->kept.size > KEPT_MOST)
			drop_oldest(&log->kept, EARLIER_MOST);
	} else {
		if (log->kept.size > KEPT_MOST) {
			buffer_resize(&log->kept, size);
			verdict = LOG_IN_STORM;
		}
		if (log->next_sequence && line->sequence > log->next_sequence)
			log->lost += MIN(line->sequence - log->next_sequence, INT32_MAX);
		log->in_storms += verdict == LOG_IN_STORM;
		source->saw_fault |= verdict == LOG_KEPT_FAULT;
	}
	log->next_sequence = MIN(line->sequence, INT64_MAX - 1) + 1;
}

/*
 * How much of @text is whole lines of the log. The device gives one whole line to each read. A read
 * of a regular file can end anywhere, and indented lines may still follow unless it is @at_end.
 */
static size_t whole_size(struct span text, bool at_end)
{
	for (size_t size = text.size; size; size--)
		if (text.data[size - 1] == '\n' &&
		    (size == text.size ? at_end : text.data[size] != ' '))
			return size;
	return text.size > KEPT_MOST ? text.size : 0;
}

static void take_whole_lines(struct source *source, struct log *log, bool at_end)
{
	struct buffer *unparsed = &log->unparsed;
	size_t size = whole_size(buffer_span(unparsed), at_end);
	struct span rest = { unparsed->data, size };
	struct kmsg_line line;

	while (kmsg_next(&rest, &line))
		take_line(source, log, &line);
	memmove(unparsed->data, unparsed->data + size, unparsed->size - size);
	buffer_resize(unparsed, unparsed->size - size);
}

/* Reads the new lines into log->kept. Returns 0, or the negative errno of a failed read. */
static int read_lines(struct source *source, struct log *log)
{
	buffer_clear(&log->kept);
	for (size_t total = 0; total < READ_MOST;) {
		char *to = buffer_reserve(&log->unparsed, READ_SIZE);
		ssize_t got;

		if (!to)
			return -ENOMEM;
		got = read(log->fd, to, READ_SIZE);
		/* EPIPE says that lines were overwritten. The next one's number tells how many. */
		if (got < 0 && errno == EPIPE)
			continue;
		if (got < 0)
			return errno == EAGAIN ? 0 : -errno;
		buffer_resize(&log->unparsed, log->unparsed.size + got);
		take_whole_lines(source, log, log->is_device || !got);
		if (log->kept.failed)
			return -ENOMEM;
		if (!got)
			break;
		total += got;
	}
	return 0;
}

static int open_kmsg(struct source *source, struct log *log)
{
	struct stat status;

	if (fstatat(source->root_fd, &KMSG_NEW[1], &status, 0) < 0)
		return -errno;
	/* Some containers link it to the console, and a read of that would take the user's input.
	 */
	log->is_device = S_ISCHR(status.st_mode) && status.st_rdev == KMSG_DEVICE;
	if (!log->is_device && !S_ISREG(status.st_mode))
		return -ENOENT;
	log->fd = source_open(source, O_RDONLY | O_NONBLOCK, KMSG_NEW);
	return MIN(log->fd, 0);
}

static int refuse(struct source *source, int error)
{
	const char *root = source->options->root;

	if (error == -ENOENT)
		return error_set(
			&source->status, error,
			"there is no %s/dev/kmsg, so the kernel's reports of hangs and faults "
			"are not seen; in a container, add --device /dev/kmsg",
			root);
	return error_set(
		&source->status, error,
		"cannot read %s/dev/kmsg (%s), so the kernel's reports of hangs and faults "
		"are not seen%s",
		root, strerror(-error),
		error == -EPERM || error == -EACCES ? "; that takes root or CAP_SYSLOG" : "");
}

static int log_open(struct source *source)
{
	struct log *log = source->state = calloc(1, sizeof(*log));
	int r;

	if (!log)
		return -ENOMEM;
	log->fd = -1;
	r = open_kmsg(source, log);
	if (r < 0)
		return refuse(source, r);
	log_filter_list_gpus(&log->filter, source);
	log->is_history = true;
	r = read_lines(source, log);
	log->is_history = false;
	if (r < 0)
		return refuse(source, r);
	drop_oldest(&log->kept, EARLIER_MOST);
	if (log->kept.size)
		source_put(source, RECORD_FILE, KMSG_EARLIER, buffer_span(&log->kept));
	/* What happened before the run must not use up its budgets. */
	memset(log->filter.spent_until_ns, 0, sizeof(log->filter.spent_until_ns));

	/* A regular file cannot wake us, so it is read at every sample. */
	if (log->is_device) {
		source->wake_fd = log->fd;
		source->min_gap_ns = NS_PER_S;
	} else {
		source->max_gap_ns = NS_PER_S;
	}
	error_print(&source->status, "the kernel's messages about GPUs, PCIe, memory and heat");
	return 0;
}

static int log_sample(struct source *source)
{
	struct log *log = source->state;
	int r = read_lines(source, log);

	if (r == -ENOMEM)
		return r;
	if (source->extra)
		source->rest_until_ns = source->t_ns + REST_NS;
	if (source->t_ns)
		source_gone(source, KMSG_EARLIER);
	if (log->kept.size)
		source_put(source, RECORD_FILE, KMSG_NEW, buffer_span(&log->kept));
	else if (r < 0)
		source_error(source, KMSG_NEW, r);
	else
		source_gone(source, KMSG_NEW);
	if (log->lost || log->in_storms)
		source_note(source, KMSG_SKIPPED, "lost: %" PRId64 "\nstorm: %" PRId64 "\n",
			    log->lost, log->in_storms);
	return 0;
}

static void log_close(struct source *source)
{
	struct log *log = source->state;

	if (!log)
		return;
	if (log->fd >= 0)
		close(log->fd);
	log_filter_free(&log->filter);
	buffer_free(&log->unparsed);
	buffer_free(&log->kept);
	free(log);
}

const struct source_type log_source = {
	.id = SOURCE_LOG,
	.flags = SOURCE_SELECTABLE | SOURCE_BY_DEFAULT,
	.open = log_open,
	.sample = log_sample,
	.close = log_close,
};
