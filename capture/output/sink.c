#include "capture/output/sink.h"

#include "capture/core/message.h"
#include "capture/core/signals.h"
#include "capture/output/file.h"
#include "capture/output/ring.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#define QUEUE_BOUND (4 << 20)
/*
 * A power cut may lose at most 5 s. A sample waits up to 1 s for its piece and up to 2 s for the
 * next sync, which leaves 2 s for the disk itself.
 */
#define SYNC_EVERY_NS (2 * NS_PER_S)

struct queued_piece {
	struct queued_piece *next;
	bool starts_chunk;
	size_t size;
	char data[];
};

static void note_failure(struct sink *sink, int error)
{
	int none = 0;

	if (error >= 0 || !atomic_compare_exchange_strong(&sink->error, &none, error))
		return;
	if (error == -EMSGSIZE)
		message("the ring %s is too small for what is recorded; raise --ring", sink->path);
	else
		message("cannot write %s: %s; the recording ends here, and what was written is readable",
			strcmp(sink->path, "-") ? sink->path : "to stdout", strerror(-error));
	signals_raise_failure();
}

static void write_piece(struct sink *sink, const struct queued_piece *piece)
{
	struct span bytes = { piece->data, piece->size };
	int r;

	if (sink->error)
		return;
	r = sink->ring ? ring_write(sink->ring, bytes, piece->starts_chunk)
		       : file_write(sink->fd, bytes);
	if (r == RING_WANTS_CHUNK && !sink->chunk_was_deleted)
		message("the segment that was being written to %s was deleted; a few seconds are lost",
			sink->path);
	sink->wants_chunk = sink->chunk_was_deleted = r == RING_WANTS_CHUNK;
	note_failure(sink, r);
	sink->written += r ? 0 : piece->size;
}

/* Under the lock. */
static void start_urgent_sync(struct sink *sink)
{
	if (!sink->urgent || sink->queued)
		return;
	sink->urgent = false;
	monitor_lock(&sink->sync_monitor);
	sink->sync_due = true;
	monitor_wake(&sink->sync_monitor);
	monitor_unlock(&sink->sync_monitor);
}

static void *write_pieces(void *arg)
{
	struct sink *sink = arg;

	monitor_lock(&sink->monitor);
	while (sink->first || !sink->closing) {
		struct queued_piece *piece = sink->first;

		if (!piece) {
			monitor_wait(&sink->monitor, FOREVER);
			continue;
		}
		sink->first = piece->next;
		if (!sink->first)
			sink->last = &sink->first;
		monitor_unlock(&sink->monitor);
		write_piece(sink, piece);
		monitor_lock(&sink->monitor);
		sink->queued -= piece->size;
		free(piece);
		start_urgent_sync(sink);
		monitor_wake(&sink->monitor);
	}
	monitor_unlock(&sink->monitor);
	return NULL;
}

/* A new file is durable only once its directory is. This does nothing if we may not open that. */
static void sync_folder_of(const char *path)
{
	char *copy = strdup(path);
	int fd = copy ? open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;

	if (fd >= 0) {
		file_sync(fd);
		close(fd);
	}
	free(copy);
}

static void *sync_pieces(void *arg)
{
	struct sink *sink = arg;
	long long synced = 0;
	bool last = false;

	if (sink->fd != STDOUT_FILENO)
		sync_folder_of(sink->path);
	for (int64_t deadline_ns = deadline_in(SYNC_EVERY_NS); !last;) {
		long long written;

		monitor_lock(&sink->sync_monitor);
		while (!sink->closing && !sink->sync_due &&
		       monitor_wait(&sink->sync_monitor, deadline_ns))
			;
		sink->sync_due = false;
		last = sink->closing;
		monitor_unlock(&sink->sync_monitor);
		deadline_ns = deadline_in(SYNC_EVERY_NS);
		written = sink->written;
		if (written > synced)
			note_failure(sink,
				     sink->ring ? ring_sync(sink->ring) : file_sync(sink->fd));
		synced = written;
	}
	if (!sink->ring && close(sink->fd) < 0)
		note_failure(sink, -errno);
	monitor_lock(&sink->monitor);
	sink->synced = true;
	monitor_wake(&sink->monitor);
	monitor_unlock(&sink->monitor);
	return NULL;
}

int sink_open(struct sink *sink, const char *path, const struct options *options)
{
	int r;

	*sink = (struct sink){ path, .fd = -1, .last = &sink->first };
	monitor_init(&sink->monitor);
	monitor_init(&sink->sync_monitor);
	if (options->ring_bytes) {
		sink->ring = ring_open(path, options->ring_bytes);
	} else {
		sink->fd = file_open_output(path, options->force);
	}
	if (!sink->ring && sink->fd < 0)
		return -EIO;
	r = thread_start(&sink->writing, "write", write_pieces, sink);
	return r < 0 ? r : thread_start(&sink->syncing, "sync", sync_pieces, sink);
}

int sink_put(void *arg, struct span bytes, bool starts_chunk)
{
	struct queued_piece *piece;
	struct sink *sink = arg;
	bool full;

	/* Refusing this piece makes the writer start a new chunk, which is what the ring needs. */
	if (atomic_exchange(&sink->wants_chunk, false) && !starts_chunk)
		return -EAGAIN;
	piece = malloc(sizeof(*piece) + bytes.size);
	if (!piece)
		return -ENOMEM;
	*piece = (struct queued_piece){ NULL, starts_chunk, bytes.size };
	memcpy(piece->data, bytes.data, bytes.size);
	monitor_lock(&sink->monitor);
	full = sink->queued >= QUEUE_BOUND && !sink->unbounded;
	sink->dropped |= full;
	if (!full) {
		*sink->last = piece;
		sink->last = &piece->next;
		sink->queued += piece->size;
		monitor_wake(&sink->monitor);
	}
	monitor_unlock(&sink->monitor);
	if (full)
		free(piece);
	return full ? -EAGAIN : 0;
}

void sink_lift_queue_limit(struct sink *sink)
{
	monitor_lock(&sink->monitor);
	sink->unbounded = true;
	monitor_unlock(&sink->monitor);
}

void sink_sync_soon(struct sink *sink)
{
	monitor_lock(&sink->monitor);
	sink->urgent = true;
	start_urgent_sync(sink);
	monitor_unlock(&sink->monitor);
}

int sink_wait(struct sink *sink, int64_t deadline_ns)
{
	bool written;

	monitor_lock(&sink->monitor);
	while (sink->queued && monitor_wait(&sink->monitor, deadline_ns))
		;
	written = !sink->queued;
	monitor_unlock(&sink->monitor);
	return written ? sink->error : -ETIMEDOUT;
}

int sink_close(struct sink *sink, int64_t deadline_ns)
{
	bool synced;

	if (sink_wait(sink, deadline_ns) == -ETIMEDOUT && !sink->error)
		return -ETIMEDOUT;
	monitor_lock(&sink->monitor);
	monitor_lock(&sink->sync_monitor);
	sink->closing = true;
	monitor_wake(&sink->sync_monitor);
	monitor_unlock(&sink->sync_monitor);
	monitor_wake(&sink->monitor);
	while (!sink->synced && monitor_wait(&sink->monitor, deadline_ns))
		;
	synced = sink->synced && !sink->queued;
	monitor_unlock(&sink->monitor);
	if (!synced)
		return sink->error ? sink->error : -ETIMEDOUT;
	pthread_join(sink->writing, NULL);
	pthread_join(sink->syncing, NULL);
	return sink->error;
}
