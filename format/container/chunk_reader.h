/*
 * Reads the frames of one chunk in the order in which they were written, carried frames included.
 */
#pragma once

#include "format/container/decoder.h"
#include "format/container/scan.h"

#include <zstd.h>

/* Starts as { 0 }. */
struct chunk_reader {
	struct file_view *view;
	/* File offsets: the current piece's start, the next piece's start, and the chunk's end. */
	int64_t offset, next, end;
	int64_t last_ns; /* the latest frame time before the current piece */
	struct piece_header piece;
	bool in_piece;
	size_t load;
	ZSTD_DCtx *zstd;
	struct buffer body;
	struct decoder decoder;
	const char *reason;
};

int chunk_reader_start(struct chunk_reader *reader, struct file_view *view,
		       const struct chunk *chunk);
/*
 * Returns 1 and a frame, 0 at the end of the chunk, or a negative errno. -EBADMSG means that the
 * chunk is damaged from reader->offset on, and reader->reason says how.
 */
int chunk_reader_next(struct chunk_reader *reader, struct frame *frame);
void chunk_reader_free(struct chunk_reader *reader);
