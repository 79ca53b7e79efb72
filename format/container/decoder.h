/* Turns the body of a piece back into frames; see stream.h. It trusts nothing in its input. */
#pragma once

#include "format/container/stream.h"

#define DECODER_PADDING 8

/* A decoder starts as { 0 } and serves one chunk. After a failure it can only be freed. */
struct decoder {
	struct streams streams;
	struct span literals;
	struct bit_reader bits;
	ARRAY(struct record) records;
	uint64_t frames;
	struct buffer scratch;
	ARRAY(char *) copies; /* record data that detach() has copied for the current frame */
};

/* The functions fail with -ENOMEM, -EBADMSG for invalid input, or -E2BIG if it exceeds a limit. */

/* The caller keeps @body alive, and must put DECODER_PADDING readable bytes after it. */
int decoder_start(struct decoder *decoder, struct span body);
/* Returns 1 and a frame that is valid until the next call, or 0 at the end of the body. */
int decoder_next(struct decoder *decoder, struct frame *frame);
void decoder_free(struct decoder *decoder);
