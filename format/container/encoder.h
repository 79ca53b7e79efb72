/* The lossless transform that comes before zstd: frames in, the body of a piece out. */
#pragma once

#include "format/container/stream.h"

struct step_of_field;

/* Starts as { 0 }, and lasts for one chunk. After a failure it can only be freed. */
struct encoder {
	struct streams streams;
	struct map by_key;
	struct buffer literals;
	struct bit_writer bits;
	ARRAY(struct step_of_field) row;
};

/* 0, -ENOMEM or -E2BIG. */
int encoder_add(struct encoder *encoder, const struct frame *frame);
/* About how large the body would be now. */
size_t encoder_pending(const struct encoder *encoder);
/* Replaces @body with the frames added since the last call. */
int encoder_finish(struct encoder *encoder, struct buffer *body);
void encoder_free(struct encoder *encoder);
