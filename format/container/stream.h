/*
 * What the encoder and the decoder both remember within a chunk. A stream is the records of one
 * source, kind and name. It keeps the last one's data, seen as a template with numeric fields, and
 * for each field a running guess at its next difference. docs/format.md is the specification.
 */
#pragma once

#include "format/base/map.h"
#include "format/container/bits.h"
#include "format/record.h"

#define CHUNK_MAX_STREAMS 100000
#define CHUNK_MAX_STATE (32 << 20)
#define SPLIT_MAX_SIZE (64 << 10) /* larger data has no fields */
#define FIELD_COST 56		  /* what a field adds to the chunk's state */
#define RICE_ESCAPE 8

/* What comes next in a frame, written in unary. */
enum op {
	OP_SAME,	/* the expected stream, with the same data */
	OP_ROW,		/* the expected stream, with differences in its current pattern */
	OP_ROW_OTHER,	/* the same in its other pattern, which becomes current */
	OP_ROW_CHANGED, /* the same in a changed copy of the current pattern */
	OP_TIME,	/* a new time for this record and those after it */
	OP_STREAM,	/* another stream than the expected one */
	OP_LITERAL,	/* the expected stream, with data as it is */
	OP_NEW,		/* a new stream, with data as it is */
};

/* A field's part in a pattern. */
enum role {
	ROLE_ZERO,  /* its difference is 0 */
	ROLE_CODED, /* its difference is written */
	ROLE_ECHO,  /* its difference is that of the last coded field before it */
	ROLES,
};

/* The words of a frame's header, which is a stream like any other. */
enum header_word {
	HEADER_T,
	HEADER_FLAGS,
	HEADER_COUNT,
	HEADER_MISSED,
	HEADER_SLEPT_BEFORE,
	HEADER_SLEPT_AFTER,
	HEADER_WORDS,
};

struct field {
	uint64_t value, mean, spread;
	uint32_t offset;
	uint8_t length, seen, roles[2];
};

struct stream {
	struct buffer data;
	struct stream *next; /* the one that followed it last time */
	enum payload payload;
	unsigned id, pattern;
	size_t most_data;

	bool split;
	struct field *fields;
	size_t field_count;

	/* The decoder's: the fields whose role is not zero, and where in which frame it last was.
	 */
	uint32_t *active;
	size_t active_count, place;
	uint64_t frame, edition;

	size_t key_size;
	char key[]; /* source, kind, name, NUL */
};

/* Starts as { 0 }. */
struct streams {
	ARRAY(struct stream *) by_id;
	struct stream *headers[SOURCE_LIMIT];
	size_t state; /* bytes, as the specification counts them */
};

/* These return 0, -ENOMEM, or -E2BIG past a limit above. */
int streams_add(struct streams *streams, unsigned source, unsigned kind, struct span name,
		struct stream **added);
/* A source's header stream, which starts as zeros. */
int streams_header(struct streams *streams, unsigned source, struct stream **header);
/* Replaces the data, and forgets the fields. */
int stream_set(struct streams *streams, struct stream *stream, struct span data);
/* Finds the fields, unless that is done. */
int stream_split(struct streams *streams, struct stream *stream);
void streams_free(struct streams *streams);

/* The number that @text starts with: "0", or up to 19 digits. Returns its length, or 0. */
static inline size_t scan_decimal(const char *text, size_t size, uint64_t *value)
{
	uint64_t sum = 0;
	size_t length = 0;

	while (length < size && length < 19 && (uint8_t)(text[length] - '0') <= 9) {
		sum = sum * 10 + (text[length++] - '0');
		if (!sum)
			break;
	}
	*value = sum;
	return length;
}

/* How many low bits of a residual are written as they are. */
static inline unsigned field_rice_bits(const struct field *field)
{
	return bit_length(field->spread >> 4);
}

/* The mean moves by all, a half, a quarter and then an eighth of the miss; spread is 8 misses. */
static inline void field_learn(struct field *field, uint64_t difference)
{
	uint64_t miss = difference - field->mean, size = MIN(zigzag(miss), UINT64_C(1) << 58);
	unsigned shift = field->seen;

	field->mean += (uint64_t)((int64_t)(miss + (1U << shift >> 1)) >> shift);
	if (field->seen)
		field->spread += size - (field->spread + 7) / 8;
	else
		field->spread = size;
	field->seen += field->seen < 3;
}
