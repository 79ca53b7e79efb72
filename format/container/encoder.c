#include "format/container/encoder.h"

#include <errno.h>
#include <stdlib.h>

/* One field's entry in the row that is being encoded. */
struct step_of_field {
	uint64_t difference;
	enum role role;
};

static void put_literal(struct encoder *encoder, struct span data)
{
	char size[4];

	store_le32(size, data.size);
	buffer_add(&encoder->literals, size, sizeof(size));
	buffer_add(&encoder->literals, data.data, data.size);
}

static void take_value(struct field *field, struct step_of_field *step, uint64_t value)
{
	step->difference = value - field->value;
	field->value = value;
}

/*
 * Returns whether @text fits the stream's template, and fills @row with the differences. A failure
 * may leave the fields half updated. That is harmless, because the caller then writes a literal,
 * which resets them.
 */
static bool match_text(struct stream *stream, struct span text, struct step_of_field *row)
{
	struct span old = buffer_span(&stream->data);
	size_t from = 0, at = 0;

	for (size_t i = 0; i < stream->field_count; i++) {
		struct field *field = &stream->fields[i];
		size_t gap = field->offset - from;
		uint64_t value;

		if (gap >= text.size - at || memcmp(old.data + from, text.data + at, gap))
			return false;
		from = field->offset + field->length;
		field->offset = at + gap;
		field->length =
			scan_decimal(text.data + field->offset, text.size - field->offset, &value);
		if (!field->length)
			return false;
		at = field->offset + field->length;
		take_value(field, &row[i], value);
	}
	span_skip(&old, from);
	span_skip(&text, at);
	return span_equal(old, text);
}

static bool match(struct stream *stream, struct span data, struct step_of_field *row)
{
	if (!stream->field_count)
		return false;
	if (stream->payload == PAYLOAD_BYTES)
		return match_text(stream, data, row);
	if (data.size != stream->data.size)
		return false;
	for (size_t i = 0; i < stream->field_count; i++) {
		if (stream->payload == PAYLOAD_WORDS)
			take_value(&stream->fields[i], &row[i], words_get(data, i));
		else
			row[i].difference = load_le32(data.data + i * 4);
	}
	return true;
}

/* Chooses each field's role, and counts how many roles differ from each of the two patterns. */
static void cast_roles(const struct stream *stream, struct step_of_field *row, size_t differing[2])
{
	/* A header's flags and count change once and then rest, so they must not stay coded. */
	bool is_header = !stream->key[2];
	uint64_t last = 0;

	for (size_t i = 0; i < stream->field_count; i++) {
		const struct field *field = &stream->fields[i];
		/*
		 * A small difference is often 0, or equal to the previous field's, by chance. Such
		 * a field stays coded, because changing the pattern would cost more than it saves.
		 */
		bool stays = !is_header && field->roles[stream->pattern] == ROLE_CODED &&
			     zigzag(field->mean) < 512;

		if (stays || (row[i].difference && row[i].difference != last)) {
			row[i].role = ROLE_CODED;
			last = row[i].difference;
		} else {
			row[i].role = row[i].difference ? ROLE_ECHO : ROLE_ZERO;
		}
		differing[0] += row[i].role != field->roles[0];
		differing[1] += row[i].role != field->roles[1];
	}
}

static void put_pattern(struct bit_writer *bits, struct stream *stream, struct step_of_field *row)
{
	unsigned current = stream->pattern, other = !current;
	size_t differing[2] = { 0 }, next = 0;

	cast_roles(stream, row, differing);
	if (!differing[current]) {
		put_unary(bits, OP_ROW);
		return;
	}
	stream->pattern = other;
	if (!differing[other]) {
		put_unary(bits, OP_ROW_OTHER);
		return;
	}
	put_unary(bits, OP_ROW_CHANGED);
	put_small(bits, differing[current]);
	for (size_t i = 0; i < stream->field_count; i++) {
		uint8_t *roles = stream->fields[i].roles;

		roles[other] = row[i].role;
		if (roles[other] == roles[current])
			continue;
		put_small(bits, i - next);
		put_bits(bits, (roles[other] + ROLES - roles[current]) % ROLES - 1, 1);
		next = i + 1;
	}
}

static void put_difference(struct bit_writer *bits, struct field *field, uint64_t difference)
{
	uint64_t residual = zigzag(difference - field->mean);
	unsigned low = field_rice_bits(field);

	if (residual >> low < RICE_ESCAPE) {
		put_unary(bits, residual >> low);
		put_bits(bits, residual, low);
	} else {
		put_unary(bits, RICE_ESCAPE);
		put_wide(bits, residual);
	}
	field_learn(field, difference);
}

/* Returns 1 if the data fitted the stream's template and has been written, else 0. */
static int put_row(struct encoder *encoder, struct stream *stream, struct span data)
{
	struct streams *streams = &encoder->streams;
	int r;

	if (!stream->split && streams->state > CHUNK_MAX_STATE / 2)
		return 0;
	r = stream_split(streams, stream);
	if (r < 0)
		return r;
	if (ARRAY_RESERVE(encoder->row, stream->field_count) < 0)
		return -ENOMEM;
	if (!data.size || !match(stream, data, encoder->row.items))
		return 0;
	put_pattern(&encoder->bits, stream, encoder->row.items);
	for (size_t i = 0; i < stream->field_count; i++)
		if (encoder->row.items[i].role == ROLE_CODED)
			put_difference(&encoder->bits, &stream->fields[i],
				       encoder->row.items[i].difference);
	return buffer_set(&stream->data, data) < 0 ? -ENOMEM : 1;
}

static int put_whole(struct encoder *encoder, struct stream *stream, struct span data)
{
	put_unary(&encoder->bits, OP_LITERAL);
	put_literal(encoder, data);
	return stream_set(&encoder->streams, stream, data);
}

static int put_data(struct encoder *encoder, struct stream *stream, struct span data)
{
	int r;

	if (span_equal(buffer_span(&stream->data), data)) {
		put_unary(&encoder->bits, OP_SAME);
		return 0;
	}
	r = put_row(encoder, stream, data);
	return r ? MIN(r, 0) : put_whole(encoder, stream, data);
}

static int put_new_stream(struct encoder *encoder, struct span key, struct span data,
			  struct stream **added)
{
	struct span name = { key.data + 2, key.size - 2 };
	int r = streams_add(&encoder->streams, key.data[0], (uint8_t)key.data[1], name, added);

	if (r < 0)
		return r;
	put_unary(&encoder->bits, OP_NEW);
	buffer_add(&encoder->literals, key.data + 1, key.size); /* kind, name, NUL */
	put_literal(encoder, data);
	r = map_put(&encoder->by_key, (struct span){ (*added)->key, key.size }, *added);
	return r < 0 ? r : stream_set(&encoder->streams, *added, data);
}

/* Writes a record. @before is the previous record's stream; its ->next becomes this record's. */
static int put_record(struct encoder *encoder, struct stream *before, const struct record *record)
{
	struct stream *stream = before->next;
	char text[RECORD_MAX_NAME + 3];
	struct span key = { text, 2 };

	if (stream && (uint8_t)stream->key[1] == record->kind &&
	    !strcmp(stream->key + 2, record->name))
		return put_data(encoder, stream, record->data);

	text[0] = before->key[0];
	text[1] = (char)record->kind;
	span_copy(span_of(record->name), text + 2, sizeof(text) - 2);
	key.size += strlen(text + 2);
	stream = map_get(&encoder->by_key, key);
	if (!stream)
		return put_new_stream(encoder, key, record->data, &before->next);
	put_unary(&encoder->bits, OP_STREAM);
	put_small(&encoder->bits, stream->id);
	before->next = stream;
	return put_data(encoder, stream, record->data);
}

int encoder_add(struct encoder *encoder, const struct frame *frame)
{
	const int64_t words[HEADER_WORDS] = {
		[HEADER_T] = frame->t_ns,
		[HEADER_FLAGS] = frame->flags,
		[HEADER_COUNT] = frame->count,
		[HEADER_MISSED] = frame->missed,
		[HEADER_SLEPT_BEFORE] = frame->slept_before_ns,
		[HEADER_SLEPT_AFTER] = frame->slept_after_ns,
	};
	bool first = !encoder->streams.headers[frame->source];
	int64_t time_ns = frame->t_ns;
	char header[sizeof(words)];
	struct stream *stream;
	int r;

	for (size_t i = 0; i < HEADER_WORDS; i++)
		store_le64(header + i * 8, words[i]);
	r = streams_header(&encoder->streams, frame->source, &stream);
	if (r < 0)
		return r;
	put_small(&encoder->bits, frame->source + 1);
	/*
	 * The first header is written as a literal. As a difference from 0, its time would be so
	 * large that it would spoil the predictions for many frames.
	 */
	r = (first ? put_whole : put_data)(encoder, stream,
					   (struct span){ header, sizeof(header) });

	for (size_t i = 0; i < frame->count && r >= 0; i++) {
		const struct record *record = &frame->records[i];

		if (record->time_ns != time_ns) {
			put_unary(&encoder->bits, OP_TIME);
			put_wide(&encoder->bits, zigzag(record->time_ns - time_ns));
			time_ns = record->time_ns;
		}
		r = put_record(encoder, stream, record);
		stream = stream->next;
	}
	return encoder->literals.failed || encoder->bits.bytes.failed ? -ENOMEM : r;
}

size_t encoder_pending(const struct encoder *encoder)
{
	return encoder->literals.size + encoder->bits.bytes.size;
}

int encoder_finish(struct encoder *encoder, struct buffer *body)
{
	struct bit_writer *bits = &encoder->bits;
	char size[4];

	put_small(bits, 0);
	put_last_bits(bits);
	store_le32(size, encoder->literals.size);
	buffer_set(body, (struct span){ size, sizeof(size) });
	buffer_add(body, encoder->literals.data, encoder->literals.size);
	buffer_add(body, bits->bytes.data, bits->bytes.size);
	if (body->failed || bits->bytes.failed)
		return -ENOMEM;
	buffer_clear(&encoder->literals);
	buffer_clear(&bits->bytes);
	return 0;
}

void encoder_free(struct encoder *encoder)
{
	map_free(&encoder->by_key, NULL);
	streams_free(&encoder->streams);
	buffer_free(&encoder->literals);
	buffer_free(&encoder->bits.bytes);
	free(encoder->row.items);
	*encoder = (struct encoder){ 0 };
}
