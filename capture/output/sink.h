/*
 * The sink takes finished pieces from the spool, and writes them to the file, pipe or ring. One
 * thread writes and another syncs, so that neither a stalled write nor a slow sync holds up the
 * other, or the sampling.
 */
#pragma once

#include "capture/core/clock.h"
#include "capture/options.h"
#include "format/container/writer.h"

#include <stdatomic.h>

struct queued_piece;

struct sink {
	const char *path;
	struct ring *ring; /* NULL for one file */
	int fd;		   /* -1 for a ring */
	/* The ring refused the last piece, as the start of its chunk was deleted. */
	bool chunk_was_deleted;
	atomic_bool wants_chunk;
	atomic_llong written; /* bytes */

	struct monitor monitor, sync_monitor;
	pthread_t writing, syncing;
	struct queued_piece *first, **last;
	size_t queued; /* bytes, with those being written */
	bool dropped, unbounded, closing, synced;
	/* What is queued is to be synced as soon as it is written; and, under sync_monitor, it is.
	 */
	bool urgent, sync_due;
	atomic_int error;
};

/* Opens the output and starts the threads. A failure has been reported. */
int sink_open(struct sink *sink, const char *path, const struct options *options);
/* Queues a piece for the struct sink in its first argument. Drops it if the queue is full. */
writer_sink sink_put;
/*
 * Makes sink_put() accept pieces even if the queue is full, so that the run's end is not dropped.
 */
void sink_lift_queue_limit(struct sink *sink);
/* Has what was put made durable as soon as it is written. It does not wait for that. */
void sink_sync_soon(struct sink *sink);
/* Waits until what was put has been written: 0, -ETIMEDOUT, or the failure of the output. */
int sink_wait(struct sink *sink, int64_t deadline_ns);
/*
 * Like sink_wait(), but waits until the output is durable and closed. After -ETIMEDOUT it may be
 * called again.
 */
int sink_close(struct sink *sink, int64_t deadline_ns);
