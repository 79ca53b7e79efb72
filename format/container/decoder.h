/* The inverse of encoder.h. It trusts nothing in its input. */
#pragma once

#include "format/container/stream.h"

#define DECODER_PADDING 8

/* Starts as { 0 }, and lasts for one chunk. After a failure it can only be freed. */
struct decoder {
	struct streams streams;
	struct span literals;
	struct bit_reader bits;
	ARRAY(struct record) records;
	uint64_t frames;
	struct buffer scratch;
	ARRAY(char *) copies; /* data of a stream that came twice in the frame */
};

/* Failures are -ENOMEM, -EBADMSG, or -E2BIG past a limit. */

/* @body stays the caller's, and is followed by DECODER_PADDING readable bytes. */
int decoder_start(struct decoder *decoder, struct span body);
/* Returns 1 and a frame that is valid until the next call, or 0 at the end of the body. */
int decoder_next(struct decoder *decoder, struct frame *frame);
void decoder_free(struct decoder *decoder);
