#include "format/container/decoder.h"

#include "format/base/decimal.h"
#include "format/edition.h"

#include <errno.h>
#include <stdlib.h>

/* Takes a 32-bit size and that many bytes from the front of @from. */
static int take_sized(struct span *from, struct span *taken)
{
	if (from->size < 4 || load_le32(from->data) > from->size - 4)
		return -EBADMSG;
	*taken = (struct span){ from->data + 4, load_le32(from->data) };
	span_skip(from, 4 + taken->size);
	return 0;
}

int decoder_start(struct decoder *decoder, struct span body)
{
	int r = take_sized(&body, &decoder->literals);

	decoder->bits = (struct bit_reader){ body.data, .limit = body.size * 8 };
	return r;
}

static int get_literal(struct decoder *decoder, struct stream *stream)
{
	struct span data;

	if (take_sized(&decoder->literals, &data) < 0)
		return -EBADMSG;
	return data.size > RECORD_MAX_SIZE ? -E2BIG : stream_set(&decoder->streams, stream, data);
}

static int get_changes(struct bit_reader *bits, struct stream *stream)
{
	unsigned pattern = stream->pattern;
	size_t next = 0;

	for (size_t i = 0; i < stream->field_count; i++)
		stream->fields[i].roles[pattern] = stream->fields[i].roles[!pattern];
	for (uint32_t left = get_small(bits); left; left--) {
		uint8_t *role;

		next += get_small(bits);
		if (next >= stream->field_count)
			return -EBADMSG;
		role = &stream->fields[next++].roles[pattern];
		*role = (*role + 1 + get_bits(bits, 1)) % ROLES;
	}
	return 0;
}

static int get_pattern(struct decoder *decoder, struct stream *stream, enum op op)
{
	int r = stream_split(&decoder->streams, stream);

	if (r < 0 || op == OP_ROW)
		return r;
	stream->pattern = !stream->pattern;
	if (op == OP_ROW_CHANGED && get_changes(&decoder->bits, stream) < 0)
		return -EBADMSG;
	if (!stream->active)
		stream->active = malloc((stream->field_count + 1) * sizeof(*stream->active));
	if (!stream->active)
		return -ENOMEM;
	stream->active_count = 0;
	for (size_t i = 0; i < stream->field_count; i++)
		if (stream->fields[i].roles[stream->pattern] != ROLE_ZERO)
			stream->active[stream->active_count++] = i;
	return 0;
}

static uint64_t get_difference(struct bit_reader *bits, struct field *field)
{
	uint64_t high = get_unary(bits, RICE_ESCAPE), difference;
	unsigned low = field_rice_bits(field);

	difference = high == RICE_ESCAPE ? get_wide(bits) : high << low | get_bits(bits, low);
	difference = field->mean + unzigzag(difference);
	field_learn(field, difference);
	return difference;
}

static struct span print_decimal(char room[DECIMAL_MAX_DIGITS], uint64_t value)
{
	char *end = room + DECIMAL_MAX_DIGITS, *first = decimal_print_before(end, value);

	return (struct span){ first, end - first };
}

/* Writes a field's new value over its old digits. Returns false if the length would change. */
static bool patch_text(struct stream *stream, const struct field *field)
{
	if (decimal_length(field->value) != field->length)
		return false;
	decimal_print_before(stream->data.data + field->offset + field->length, field->value);
	return true;
}

static int rebuild_text(struct stream *stream, struct buffer *text)
{
	size_t from = 0;

	buffer_clear(text);
	for (size_t i = 0; i < stream->field_count; i++) {
		struct field *field = &stream->fields[i];
		char room[DECIMAL_MAX_DIGITS];
		struct span digits = print_decimal(room, field->value);

		buffer_add(text, stream->data.data + from, field->offset - from);
		from = field->offset + field->length;
		field->offset = text->size;
		field->length = digits.size;
		buffer_add(text, digits.data, digits.size);
	}
	buffer_add(text, stream->data.data + from, stream->data.size - from);
	if (text->size > RECORD_MAX_SIZE)
		return -E2BIG;
	return text->failed ? -ENOMEM : buffer_set(&stream->data, buffer_span(text));
}

static int get_row(struct decoder *decoder, struct stream *stream, enum op op)
{
	int r = get_pattern(decoder, stream, op);
	uint64_t difference = 0;
	bool in_place = true;

	if (r < 0)
		return r;
	if (!stream->field_count)
		return -EBADMSG;
	if (stream->payload == PAYLOAD_AMOUNTS)
		memset(stream->data.data, 0, stream->data.size);
	for (size_t i = 0; i < stream->active_count; i++) {
		size_t index = stream->active[i];
		struct field *field = &stream->fields[index];

		if (field->roles[stream->pattern] == ROLE_CODED)
			difference = get_difference(&decoder->bits, field);
		if (stream->payload == PAYLOAD_AMOUNTS) {
			store_le32(stream->data.data + index * 4, difference);
			continue;
		}
		field->value += difference;
		if (stream->payload == PAYLOAD_WORDS)
			store_le64(stream->data.data + index * 8, field->value);
		else
			in_place &= patch_text(stream, field);
	}
	return in_place ? 0 : rebuild_text(stream, &decoder->scratch);
}

static uint64_t next_edition(uint64_t edition, enum op op)
{
	/* not in the decoder, so that two chunks never use the same edition */
	static _Thread_local uint64_t shapes;

	if (op != OP_LITERAL && editions_share_shape(edition, edition + 1))
		return edition + 1;
	return ++shapes << EDITION_CHANGE_BITS;
}

static int get_data(struct decoder *decoder, struct stream *stream, enum op op)
{
	if (op != OP_SAME || !stream->edition)
		stream->edition = next_edition(stream->edition, op);
	switch (op) {
	case OP_SAME:
		return 0;
	case OP_ROW:
	case OP_ROW_OTHER:
	case OP_ROW_CHANGED:
		return get_row(decoder, stream, op);
	case OP_LITERAL:
		return get_literal(decoder, stream);
	default:
		return -EBADMSG;
	}
}

static int get_new_stream(struct decoder *decoder, struct stream *before)
{
	struct span *literals = &decoder->literals, name;
	uint8_t kind;
	int r;

	if (!literals->size)
		return -EBADMSG;
	kind = literals->data[0];
	span_skip(literals, 1);
	if (!span_cut(literals, '\0', &name) || !name.size)
		return -EBADMSG;
	if (name.size > RECORD_MAX_NAME)
		return -E2BIG;
	r = streams_add(&decoder->streams, before->key[0], kind, name, &before->next);
	return r < 0 ? r : get_literal(decoder, before->next);
}

static int get_other_stream(struct decoder *decoder, struct stream *before)
{
	uint32_t id = get_small(&decoder->bits);
	struct stream *stream =
		id < decoder->streams.by_id.count ? decoder->streams.by_id.items[id] : NULL;

	/* The stream must belong to this source, and must not be a header, which has no name. */
	if (!stream || stream->key[0] != before->key[0] || !stream->key[2])
		return -EBADMSG;
	before->next = stream;
	return 0;
}

/*
 * A record's data points into its stream. If a frame has two records of one stream, decoding the
 * second would overwrite the first, so this gives the first its own copy.
 */
static int detach(struct decoder *decoder, struct record *record)
{
	char *copy;

	if (ARRAY_RESERVE(decoder->copies, decoder->copies.count + 1) < 0)
		return -ENOMEM;
	copy = span_dup(record->data);
	if (!copy)
		return -ENOMEM;
	record->data.data = decoder->copies.items[decoder->copies.count++] = copy;
	return 0;
}

/* Reads a record. @before is the previous record's stream; its ->next becomes this record's. */
static int get_record(struct decoder *decoder, struct stream *before, uint64_t *time_ns)
{
	enum op op = get_unary(&decoder->bits, OP_NEW);
	struct stream *stream;

	if (op == OP_TIME) {
		*time_ns += unzigzag(get_wide(&decoder->bits));
		op = get_unary(&decoder->bits, OP_NEW);
	}
	if (op == OP_NEW)
		return get_new_stream(decoder, before);
	if (op == OP_STREAM) {
		if (get_other_stream(decoder, before) < 0)
			return -EBADMSG;
		op = get_unary(&decoder->bits, OP_NEW);
	}
	stream = before->next;
	if (!stream)
		return -EBADMSG;
	if (stream->frame == decoder->frames &&
	    detach(decoder, &decoder->records.items[stream->place]) < 0)
		return -ENOMEM;
	return get_data(decoder, stream, op);
}

static int get_header(struct decoder *decoder, struct stream *stream, struct frame *frame)
{
	int r = get_data(decoder, stream, get_unary(&decoder->bits, OP_NEW));
	struct span words = buffer_span(&stream->data);

	if (r < 0)
		return r;
	for (size_t i = 0; i < HEADER_WORDS; i++)
		if (words_get(words, i) >= TIME_LIMIT_NS)
			return -EBADMSG;
	if (words_get(words, HEADER_FLAGS) > FRAME_FLAGS || decoder->bits.failed)
		return -EBADMSG;
	if (words_get(words, HEADER_COUNT) > FRAME_MAX_RECORDS)
		return -E2BIG;
	*frame = (struct frame){
		.source = (uint8_t)stream->key[0],
		.flags = words_get(words, HEADER_FLAGS),
		.t_ns = words_get(words, HEADER_T),
		.missed = words_get(words, HEADER_MISSED),
		.slept_before_ns = words_get(words, HEADER_SLEPT_BEFORE),
		.slept_after_ns = words_get(words, HEADER_SLEPT_AFTER),
		.count = words_get(words, HEADER_COUNT),
	};
	r = ARRAY_RESERVE(decoder->records, frame->count);
	frame->records = decoder->records.items;
	return r;
}

static int get_records(struct decoder *decoder, struct stream *stream, const struct frame *frame)
{
	uint64_t time_ns = frame->t_ns;
	size_t size = 0;

	for (size_t i = 0; i < frame->count; i++) {
		int r = get_record(decoder, stream, &time_ns);

		if (r < 0)
			return r;
		if (time_ns >= TIME_LIMIT_NS || decoder->bits.failed)
			return -EBADMSG;
		stream = stream->next;
		stream->frame = decoder->frames;
		stream->place = i;
		decoder->records.items[i] =
			(struct record){ (uint8_t)stream->key[1], stream->key + 2,
					 buffer_span(&stream->data), time_ns, stream->edition };
		size += stream->data.size;
		if (size > FRAME_MAX_SIZE)
			return -E2BIG;
	}
	return 0;
}

static void free_copies(struct decoder *decoder)
{
	while (decoder->copies.count)
		free(decoder->copies.items[--decoder->copies.count]);
}

int decoder_next(struct decoder *decoder, struct frame *frame)
{
	uint32_t code = get_small(&decoder->bits);
	struct stream *header;
	int r;

	free_copies(decoder);
	if (decoder->bits.failed || code > SOURCE_LIMIT)
		return -EBADMSG;
	if (!code)
		return 0;
	decoder->frames++;
	r = streams_header(&decoder->streams, code - 1, &header);
	if (r >= 0)
		r = get_header(decoder, header, frame);
	if (r >= 0)
		r = get_records(decoder, header, frame);
	return r < 0 ? r : 1;
}

void decoder_free(struct decoder *decoder)
{
	free_copies(decoder);
	free(decoder->copies.items);
	free(decoder->records.items);
	buffer_free(&decoder->scratch);
	streams_free(&decoder->streams);
	*decoder = (struct decoder){ 0 };
}
