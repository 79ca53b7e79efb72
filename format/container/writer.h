/* Turns the frames of one run into chunks and pieces. It does no I/O of its own. */
#pragma once

#include "format/record.h"

/*
 * The writer hands its output to a sink, one whole piece at a time. If @starts_chunk is set, the
 * bytes start with the chunk's header. The sink returns 0 or a negative errno. -EAGAIN means that
 * it threw the piece away, and the writer then starts a new chunk that marks the gap. The writer
 * returns any other error to its caller.
 */
typedef int writer_sink(void *arg, struct span bytes, bool starts_chunk);

/* A sink whose @arg is a FILE *. */
writer_sink writer_to_file;

struct writer;

struct writer *writer_new(const struct run *run, writer_sink *sink, void *arg);
void writer_free(struct writer *writer);
/* Makes the writer end a chunk at about this many bytes. A chunk also ends after a minute. */
void writer_limit_chunks(struct writer *writer, size_t bytes);

/*
 * Adds a frame. The writer ends a piece by itself once the piece spans a second. A carried frame
 * replaces its source's snapshot and starts a new chunk.
 *
 * This fails with the sink's error, with -ENOMEM, with -E2BIG if the frame exceeds a limit, or with
 * -EINVAL if it is malformed or not later than its source's previous frame. After a failure, the
 * writer can only be freed.
 */
int writer_add(struct writer *writer, const struct frame *frame);
/* Ends the current piece at once, and hands it to the sink. */
int writer_flush(struct writer *writer);
/* Flushes. If @ended is set, it also writes the piece that says that the run ended cleanly. */
int writer_finish(struct writer *writer, bool ended);
