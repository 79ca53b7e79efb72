/*
 * The transform that runs before zstd, and the state that its encoder and decoder both keep for one
 * chunk. docs/format.md is the specification.
 *
 * Most records differ from the previous record of their name only in a few numbers, so the
 * transform stores just the changes in those numbers. Its terms are:
 *
 *   stream      The records of one source, kind and name, such as one fdinfo file.
 *   literal     A record's data, stored as it is.
 *   field       A number in a stream's data: a decimal number in text, or a binary word.
 *   template    The text around the fields.
 *   difference  A field's value minus its value in the previous record.
 *   row         The differences of all the fields of one record.
 *   role        How a row gives one field's difference; see enum role.
 *   pattern     A role for each field. A stream remembers two patterns, so that a client
 *               that alternates between two kinds of work can switch between them cheaply.
 *   miss        A difference minus the field's recent mean difference, which predicts it.
 *
 * For example, four successive records of one stream are stored like this:
 *
 *   "busy: 1000 ns"   OP_NEW and a literal. The only field is 1000.
 *   "busy: 1500 ns"   OP_ROW_CHANGED gives the field ROLE_CODED. The difference is 500 and
 *                     the mean is 0, so the miss is 500. The mean becomes 500.
 *   "busy: 2003 ns"   OP_ROW. The difference is 503, so the miss is only 3.
 *   "busy: 2003 ns"   OP_SAME, which takes one bit.
 *
 * A miss is written in a Rice code: its high part in unary, and its low bits as they are. Data that
 * does not fit the template is stored as a new literal.
 *
 * Names are predicted too. A source reads its files in the same order each time, so the "expected
 * stream" of a record is the one that followed the previous record's stream last time.
 */
#pragma once

#include "format/base/map.h"
#include "format/container/bits.h"
#include "format/record.h"

#define CHUNK_MAX_STREAMS 100000
#define CHUNK_MAX_STATE (32 << 20)
#define SPLIT_MAX_SIZE (64 << 10) /* larger data has no fields */
#define FIELD_COST 56		  /* what a field adds to the chunk's state */
/* A miss whose high part reaches this is written in the wide code instead. */
#define RICE_ESCAPE 8

/* The operations that describe a record. They are written in unary, so the first are cheapest. */
enum op {
	OP_SAME,	/* the expected stream, with the same data */
	OP_ROW,		/* the expected stream, with a row in its current pattern */
	OP_ROW_OTHER,	/* a row in the other pattern, which becomes current */
	OP_ROW_CHANGED, /* a row in a changed copy of the current pattern */
	OP_TIME,	/* a new time for this record and those after it */
	OP_STREAM,	/* another stream than the expected one */
	OP_LITERAL,	/* the expected stream, with a literal */
	OP_NEW,		/* a new stream, with a literal */
};

/* How a row gives a field's difference. */
enum role {
	ROLE_ZERO,  /* its difference is 0 */
	ROLE_CODED, /* its difference is written */
	ROLE_ECHO,  /* its difference is that of the last coded field before it */
	ROLES,
};

/* The words of a frame's header. Each source's headers are coded as a stream without a name. */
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
	/* The latest value, and the predictor that field_learn() updates. */
	uint64_t value, mean, spread;
	/* In text, the field's digits are @length bytes at @offset of the stream's data. */
	uint32_t offset;
	uint8_t length, seen, roles[2];
};

struct stream {
	struct buffer data;
	struct stream *next; /* the stream that followed this one last time */
	enum payload payload;
	unsigned id, pattern;
	/* The size of its largest literal, which counts towards the chunk's state. */
	size_t most_data;

	/* Whether stream_split() has found the fields of the last literal. */
	bool split;
	struct field *fields;
	size_t field_count;

	/*
	 * Only the decoder uses these. @active lists the fields whose role is not ROLE_ZERO. The
	 * stream's latest record was record number @place of frame number @frame.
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
	size_t state; /* bytes that count towards CHUNK_MAX_STATE, as docs/format.md defines them */
};

/* These functions return 0, -ENOMEM, or -E2BIG if the chunk would exceed a limit above. */
int streams_add(struct streams *streams, unsigned source, unsigned kind, struct span name,
		struct stream **added);
/* Finds a source's header stream, and at its first use creates it with all words 0. */
int streams_header(struct streams *streams, unsigned source, struct stream **header);
/* Replaces the stream's data with a literal, and forgets its fields. */
int stream_set(struct streams *streams, struct stream *stream, struct span data);
/* Finds the fields in the stream's data, unless they are known already. */
int stream_split(struct streams *streams, struct stream *stream);
void streams_free(struct streams *streams);

static inline bool is_decimal_digit(char c)
{
	return (uint8_t)(c - '0') <= 9;
}

/*
 * Parses the field that @text starts with: a lone "0", or up to 19 digits. Returns its length, or 0
 * if there is none. "007" is three fields, so printing the fields back restores the zeros.
 */
static inline size_t scan_decimal(const char *text, size_t size, uint64_t *value)
{
	uint64_t sum = 0;
	size_t length = 0;

	while (length < size && length < 19 && is_decimal_digit(text[length])) {
		sum = sum * 10 + (text[length++] - '0');
		if (!sum)
			break;
	}
	*value = sum;
	return length;
}

/*
 * How many low bits of a miss the Rice code writes as they are: more, if recent misses were large.
 */
static inline unsigned field_rice_bits(const struct field *field)
{
	return bit_length(field->spread >> 4);
}

/*
 * Updates the field's predictor after a coded difference. The mean moves by the whole of the first
 * miss, half of the second, a quarter of the third, and an eighth of each later one. The spread is
 * a decaying sum of the misses' sizes, which settles at about eight times their mean.
 */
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
