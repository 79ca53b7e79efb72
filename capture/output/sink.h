/*
 * Where sealed pieces go. One thread writes them and another makes them durable, so that neither a
 * stalled write nor a slow sync holds up sampling, or the other.
 */
#pragma once

#include "capture/core/clock.h"
#include "capture/options.h"
#include "format/container/writer.h"

#include <stdatomic.h>

struct queued_piece;

struct sink {
	const char *path;
	struct ring *ring;	/* NULL for one file */
	int fd;			/* -1 for a ring */
	bool chunk_was_deleted; /* the last piece had no chunk to go on with */
	atomic_bool wants_chunk;
	atomic_llong written; /* bytes */

	struct monitor monitor, sync_monitor;
	pthread_t writing, syncing;
	struct queued_piece *first, **last;
	size_t queued; /* bytes, with those being written */
	bool dropped, unbounded, closing, synced;
	atomic_int error;
};

/* Opens the output and starts the threads. A failure has been reported. */
int sink_open(struct sink *sink, const char *path, const struct options *options);
/* Takes a struct sink. Past the bound on what is queued, it drops the piece. */
writer_sink sink_put;
/* Takes the last pieces whatever is queued. */
void sink_lift_queue_limit(struct sink *sink);
/* Waits until what was put has been written: 0, -ETIMEDOUT, or the failure of the output. */
int sink_wait(struct sink *sink, int64_t deadline_ns);
/* The same until it is durable and closed. After -ETIMEDOUT it may be called again. */
int sink_close(struct sink *sink, int64_t deadline_ns);
