/* The flight recorder's directory: numbered segments whose total size has a bound. */
#pragma once

#include "format/record.h"

#define RING_WANTS_CHUNK 1

struct ring;

/* Makes the directory if need be, and locks it. NULL after a message. */
struct ring *ring_open(const char *path, int64_t limit);
void ring_close(struct ring *ring);
/* Its absolute path. */
const char *ring_path(const struct ring *ring);
int ring_folder_fd(const struct ring *ring);
int64_t ring_limit(const struct ring *ring);
/* A chunk should stay about this small, so that a segment is a small part of the ring. */
size_t ring_chunk_limit(const struct ring *ring);

/* These return 0 or a negative errno, and report nothing. */

/*
 * Appends a piece, first deleting the oldest segments to make room. -EMSGSIZE if it cannot fit, and
 * RING_WANTS_CHUNK if somebody deleted the start of its chunk.
 */
int ring_write(struct ring *ring, struct span piece, bool starts_chunk);
/* Makes what was written durable. One other thread may call it meanwhile. */
int ring_sync(struct ring *ring);
