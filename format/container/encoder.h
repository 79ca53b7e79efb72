/* Turns frames into the body of a piece, ready for zstd. stream.h explains the transform. */
#pragma once

#include "format/container/stream.h"

struct step_of_field;

/* An encoder starts as { 0 } and serves one chunk. After a failure it can only be freed. */
struct encoder {
	struct streams streams;
	struct map by_key;
	struct buffer literals;
	struct bit_writer bits;
	ARRAY(struct step_of_field) row;
};

/* Returns 0, -ENOMEM or -E2BIG. */
int encoder_add(struct encoder *encoder, const struct frame *frame);
/* Roughly how many bytes encoder_finish() would produce. */
size_t encoder_pending(const struct encoder *encoder);
/* Sets @body to the encoding of the frames that were added since the last call. */
int encoder_finish(struct encoder *encoder, struct buffer *body);
void encoder_free(struct encoder *encoder);
