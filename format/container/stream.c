#include "format/container/stream.h"

#include <errno.h>
#include <stdlib.h>

/* Counts @bytes towards the chunk's limit on state. */
static int charge(struct streams *streams, size_t bytes)
{
	streams->state += bytes;
	return streams->state > CHUNK_MAX_STATE ? -E2BIG : 0;
}

int streams_add(struct streams *streams, unsigned source, unsigned kind, struct span name,
		struct stream **added)
{
	struct stream *stream;

	if (streams->by_id.count >= CHUNK_MAX_STREAMS || charge(streams, name.size) < 0)
		return -E2BIG;
	if (ARRAY_RESERVE(streams->by_id, streams->by_id.count + 1) < 0)
		return -ENOMEM;
	stream = calloc(1, sizeof(*stream) + name.size + 3);
	if (!stream)
		return -ENOMEM;
	stream->id = streams->by_id.count;
	stream->payload = record_type(kind)->payload;
	stream->key[0] = (char)source;
	stream->key[1] = (char)kind;
	memcpy(stream->key + 2, name.data, name.size);
	stream->key_size = name.size + 2;
	*added = streams->by_id.items[streams->by_id.count++] = stream;
	return 0;
}

int streams_header(struct streams *streams, unsigned source, struct stream **header)
{
	static const char zeros[HEADER_WORDS * 8];
	int r;

	*header = streams->headers[source];
	if (*header)
		return 0;
	r = streams_add(streams, source, RECORD_COUNTS, span_of(""), header);
	if (r < 0)
		return r;
	streams->headers[source] = *header;
	return stream_set(streams, *header, (struct span){ zeros, sizeof(zeros) });
}

static void forget_fields(struct stream *stream)
{
	free(stream->fields);
	free(stream->active);
	stream->fields = NULL;
	stream->active = NULL;
	stream->field_count = stream->active_count = stream->pattern = 0;
	stream->split = false;
}

int stream_set(struct streams *streams, struct stream *stream, struct span data)
{
	size_t growth = MAX(data.size, stream->most_data) - stream->most_data;

	streams->state -= stream->field_count * FIELD_COST;
	forget_fields(stream);
	stream->most_data += growth;
	if (charge(streams, growth) < 0)
		return -E2BIG;
	return buffer_set(&stream->data, data);
}

/* Returns the number of fields in @text, and stores them in @fields unless that is NULL. */
static size_t split_text(struct span text, struct field *fields)
{
	size_t count = 0;

	for (size_t at = 0; at < text.size;) {
		uint64_t value;
		size_t length;

		if (!is_decimal_digit(text.data[at])) {
			at++;
			continue;
		}
		length = scan_decimal(text.data + at, text.size - at, &value);
		if (fields)
			fields[count] = (struct field){ value, .offset = at, .length = length };
		count++;
		at += length;
	}
	return count;
}

static size_t split(const struct stream *stream, struct field *fields)
{
	struct span data = buffer_span(&stream->data);
	size_t width = stream->payload == PAYLOAD_WORDS ? 8 : 4;

	if (data.size > SPLIT_MAX_SIZE)
		return 0;
	if (stream->payload == PAYLOAD_BYTES)
		return split_text(data, fields);
	if (data.size % width)
		return 0;
	/* Amounts are stored as they are, not as differences, so their fields' values stay 0. */
	for (size_t i = 0; fields && width == 8 && i < words_count(data); i++)
		fields[i].value = words_get(data, i);
	return data.size / width;
}

int stream_split(struct streams *streams, struct stream *stream)
{
	size_t count;

	if (stream->split)
		return 0;
	count = split(stream, NULL);
	if (charge(streams, count * FIELD_COST) < 0)
		return -E2BIG;
	stream->fields = calloc(count + 1, sizeof(*stream->fields));
	if (!stream->fields)
		return -ENOMEM;
	stream->field_count = split(stream, stream->fields);
	stream->split = true;
	return 0;
}

void streams_free(struct streams *streams)
{
	for (size_t i = 0; i < streams->by_id.count; i++) {
		forget_fields(streams->by_id.items[i]);
		buffer_free(&streams->by_id.items[i]->data);
		free(streams->by_id.items[i]);
	}
	free(streams->by_id.items);
	*streams = (struct streams){ 0 };
}
