/*
 * A ring is a directory that keeps only the newest data, up to a limit on its total size.
 *
 * The data is in numbered files, called segments. The recorder appends pieces to the newest one.
 * Once that holds a sixteenth of the limit, the next chunk goes into a new segment, so each segment
 * starts with a chunk and can be read without the earlier ones. Before each write, the recorder
 * deletes as many of the oldest segments as it must to stay within the limit.
 *
 * For example, a ring of 64 MiB has segments of about 4 MiB. It may hold ring-0000000007.pcrec to
 * ring-0000000022.pcrec. When the next piece would take it past 64 MiB, number 7 is deleted.
 */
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
 * Appends a piece, first deleting the oldest segments to make room. Returns -EMSGSIZE if the piece
 * cannot fit. Returns RING_WANTS_CHUNK, and writes nothing, if somebody has deleted the segment
 * with the start of the piece's chunk: the caller must then start a new chunk.
 */
int ring_write(struct ring *ring, struct span piece, bool starts_chunk);
/* Makes what was written durable. One thread may call it while another is in ring_write(). */
int ring_sync(struct ring *ring);
