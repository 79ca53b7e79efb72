#include "format/container/writer.h"

#include "format/container/encoder.h"
#include "format/container/layout.h"
#include "format/snapshot.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

/*
 * After the transform, only the literals at the start of a chunk still compress well. So zstd gets
 * a fairly high level to find their repeats, and small tables to save memory.
 */
#define ZSTD_LEVEL 7
#define ZSTD_TABLE_LOG 14
#define PIECE_TARGET_SIZE (256 << 10)
#define CHUNK_TARGET_SIZE (8 << 20)
/* Clients that come and go keep adding streams. These limit such growth within one chunk. */
#define CHUNK_TARGET_GROWTH (4 << 20)
#define CHUNK_TARGET_STREAMS 8192

struct source_state {
	bool seen;
	struct frame last; /* the header of its latest frame */
	struct snapshot snapshot;
};

struct writer {
	struct run run;
	writer_sink *sink;
	void *arg;
	size_t chunk_limit;
	struct source_state sources[SOURCE_LIMIT];
	int64_t latest_ns; /* the latest time of any frame; -1 before the first */
	uint32_t sequence;
	bool dropped; /* the sink dropped a piece, and no chunk marks that gap yet */
	/* The source of the latest carried frame that is not in a chunk yet, or -1. */
	int carried_source;

	/* The open chunk. */
	bool open;
	struct chunk_header header;
	struct encoder encoder;
	ZSTD_CCtx *zstd;
	uint32_t checksum; /* of the last header */
	int64_t chunk_from_ns;
	size_t chunk_bytes, first_state, first_streams;

	/* The open piece. */
	size_t load;
	int64_t piece_from_ns;
	struct buffer body, bytes;
};

int writer_to_file(void *arg, struct span bytes, bool starts_chunk UNUSED)
{
	return fwrite(bytes.data, 1, bytes.size, arg) == bytes.size ? 0 : -errno;
}

struct writer *writer_new(const struct run *run, writer_sink *sink, void *arg)
{
	struct writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return NULL;
	writer->run = *run;
	writer->sink = sink;
	writer->arg = arg;
	writer->chunk_limit = CHUNK_TARGET_SIZE;
	writer->latest_ns = writer->carried_source = -1;
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd) {
		free(writer);
		return NULL;
	}
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_windowLog, ZSTD_WINDOW_LOG);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_hashLog, ZSTD_TABLE_LOG);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_chainLog, ZSTD_TABLE_LOG);
	return writer;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	for (size_t i = 0; i < SOURCE_LIMIT; i++)
		snapshot_free(&writer->sources[i].snapshot);
	encoder_free(&writer->encoder);
	ZSTD_freeCCtx(writer->zstd);
	buffer_free(&writer->body);
	buffer_free(&writer->bytes);
	free(writer);
}

void writer_limit_chunks(struct writer *writer, size_t bytes)
{
	writer->chunk_limit = MIN(bytes, CHUNK_TARGET_SIZE);
}

/* Compresses the body to @to, and returns its size or a negative errno. */
static int compress_body(struct writer *writer, char *to, size_t room)
{
	ZSTD_inBuffer in = { writer->body.data, writer->body.size };
	ZSTD_outBuffer out = { to, room };

	if (ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush))
		return -ENOMEM;
	return MAX(in.size, out.pos) > PIECE_MAX_SIZE ? -E2BIG : (int)out.pos;
}

static int put_piece(struct writer *writer, enum piece_type type)
{
	struct piece_header piece = { type, .last_ns = MAX(writer->latest_ns, 0) };
	size_t room = ZSTD_compressBound(writer->body.size) + 64;
	bool starts_chunk = !writer->chunk_bytes;
	char *start, *header, *body;
	struct span bytes;
	int r;

	start = buffer_reserve(&writer->bytes,
			       CHUNK_HEADER_SIZE + PIECE_HEADER_SIZE + room + CHECKSUM_SIZE);
	if (!start)
		return -ENOMEM;
	if (starts_chunk) {
		chunk_header_store(&writer->header, start);
		writer->checksum = writer->header.checksum;
	}
	header = start + (starts_chunk ? CHUNK_HEADER_SIZE : 0);
	body = header + PIECE_HEADER_SIZE;
	r = type == PIECE_FRAMES ? compress_body(writer, body, room) : 0;
	if (r < 0)
		return r;
	piece.size = r;
	piece_header_store(&piece, writer->checksum, header);
	store_le32(body + piece.size, checksum(piece.checksum, body, piece.size));
	writer->checksum = piece.checksum;

	bytes = (struct span){ start, header - start + piece_extent(&piece) };
	writer->chunk_bytes += bytes.size;
	r = writer->sink(writer->arg, bytes, starts_chunk);
	if (r != -EAGAIN)
		return r;
	writer->dropped = true;
	writer->open = false;
	return 0;
}

int writer_flush(struct writer *writer)
{
	int r;

	if (!writer->load)
		return 0;
	writer->load = 0;
	r = encoder_finish(&writer->encoder, &writer->body);
	return r < 0 ? r : put_piece(writer, PIECE_FRAMES);
}

static int encode(struct writer *writer, const struct frame *frame)
{
	size_t size = 0;

	for (size_t i = 0; i < frame->count; i++)
		size += MIN(frame->records[i].data.size, FRAME_MAX_SIZE + 1 - size);
	if (size > FRAME_MAX_SIZE || frame->count > FRAME_MAX_RECORDS)
		return -E2BIG;
	writer->load += frame_load(frame);
	return encoder_add(&writer->encoder, frame);
}

static int encode_snapshot(struct writer *writer, const struct source_state *source)
{
	struct frame frame = source->last;
	struct record *records = snapshot_records(&source->snapshot, &frame.count);
	int r;

	if (!records)
		return -ENOMEM;
	frame.flags |= FRAME_CARRIED | (writer->dropped ? FRAME_DROPPED : 0);
	frame.records = records;
	r = encode(writer, &frame);
	free(records);
	return r;
}

static int close_chunk(struct writer *writer)
{
	int r = writer_flush(writer);

	writer->open = false;
	return r;
}

/* @t_ns is the time of the chunk's first frame. */
static int open_chunk(struct writer *writer, int64_t t_ns)
{
	int r = 0;

	encoder_free(&writer->encoder);
	ZSTD_CCtx_reset(writer->zstd, ZSTD_reset_session_only);
	writer->header = (struct chunk_header){ FORMAT_VERSION, writer->sequence++, writer->run,
						writer->latest_ns < 0 ? t_ns : writer->latest_ns };
	for (size_t i = 0; i < SOURCE_LIMIT && r >= 0; i++)
		if (writer->sources[i].seen)
			r = encode_snapshot(writer, &writer->sources[i]);
	writer->open = true;
	writer->dropped = false;
	writer->carried_source = -1;
	writer->chunk_bytes = 0;
	writer->chunk_from_ns = writer->piece_from_ns = t_ns;
	writer->first_state = writer->encoder.streams.state;
	writer->first_streams = writer->encoder.streams.by_id.count;
	return r;
}

static bool chunk_is_full(const struct writer *writer, int64_t t_ns)
{
	const struct streams *streams = &writer->encoder.streams;

	return t_ns - writer->chunk_from_ns >= CHUNK_MAX_NS ||
	       writer->chunk_bytes >= writer->chunk_limit ||
	       streams->state > 8 * writer->first_state + CHUNK_TARGET_GROWTH ||
	       streams->state > CHUNK_MAX_STATE / 4 * 3 ||
	       streams->by_id.count > writer->first_streams + CHUNK_TARGET_STREAMS;
}

static bool piece_is_full(const struct writer *writer, int64_t t_ns)
{
	return t_ns - writer->piece_from_ns >= NS_PER_S || writer->load >= PIECE_MAX_LOAD / 4 ||
	       encoder_pending(&writer->encoder) >= MIN(writer->chunk_limit, PIECE_TARGET_SIZE);
}

static int check(const struct writer *writer, const struct frame *frame)
{
	if (frame->source >= SOURCE_LIMIT || frame->flags > FRAME_FLAGS ||
	    !time_is_valid(frame->t_ns) || !time_is_valid(frame->missed) ||
	    !time_is_valid(frame->slept_before_ns) || !time_is_valid(frame->slept_after_ns))
		return -EINVAL;
	if (writer->sources[frame->source].seen &&
	    frame->t_ns <= writer->sources[frame->source].last.t_ns)
		return -EINVAL;
	for (size_t i = 0; i < frame->count; i++) {
		const struct record *record = &frame->records[i];

		if (record->kind >= RECORD_KIND_LIMIT || !record->name[0] ||
		    !time_is_valid(record->time_ns))
			return -EINVAL;
		if (strlen(record->name) > RECORD_MAX_NAME || record->data.size > RECORD_MAX_SIZE)
			return -E2BIG;
	}
	return 0;
}

static int remember(struct writer *writer, const struct frame *frame)
{
	struct source_state *source = &writer->sources[frame->source];

	if (frame->flags & FRAME_CARRIED)
		snapshot_free(&source->snapshot);
	source->seen = true;
	source->last = *frame;
	writer->latest_ns = MAX(writer->latest_ns, frame->t_ns);
	for (size_t i = 0; i < frame->count; i++)
		if (snapshot_apply(&source->snapshot, &frame->records[i], NULL) < 0)
			return -ENOMEM;
	return source->snapshot.size > FRAME_MAX_SIZE ? -E2BIG : 0;
}

/*
 * A carried frame only updates the snapshot, which the next chunk then starts with. A chunk holds
 * one snapshot of each source, in order of source number. So if this frame's source does not come
 * after that of the carried frame that is waiting, the waiting ones get a chunk of their own.
 */
static int add_carried(struct writer *writer, const struct frame *frame)
{
	int r = 0;

	if (writer->carried_source >= (int)frame->source)
		r = open_chunk(writer, writer->latest_ns);
	if (r >= 0)
		r = close_chunk(writer);
	writer->carried_source = (int)frame->source;
	return r < 0 ? r : remember(writer, frame);
}

int writer_add(struct writer *writer, const struct frame *frame)
{
	int r = check(writer, frame);

	if (r >= 0 && frame->flags & FRAME_CARRIED)
		return add_carried(writer, frame);
	if (r >= 0 && writer->open && piece_is_full(writer, frame->t_ns))
		r = writer_flush(writer);
	if (r >= 0 && writer->open && chunk_is_full(writer, frame->t_ns))
		r = close_chunk(writer);
	if (r >= 0 && !writer->open)
		r = open_chunk(writer, frame->t_ns);
	if (r < 0)
		return r;
	if (!writer->load)
		writer->piece_from_ns = frame->t_ns;
	r = encode(writer, frame);
	return r < 0 ? r : remember(writer, frame);
}

int writer_finish(struct writer *writer, bool ended)
{
	int r = writer_flush(writer);

	/* If the last frames were carried or dropped, one more chunk has to store the snapshots. */
	if (r >= 0 && !writer->open) {
		r = open_chunk(writer, 0);
		if (r >= 0)
			r = writer_flush(writer);
	}
	return r < 0 || !ended ? r : put_piece(writer, PIECE_END);
}
