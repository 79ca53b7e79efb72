/* The headers of chunks and pieces, byte by byte. docs/format.md is the specification. */
#pragma once

#include "format/record.h"

#define CHUNK_MAGIC "\x89PCREC\r\n"
#define CHUNK_MAGIC_SIZE 8
#define CHUNK_HEADER_SIZE 52
#define PIECE_HEADER_SIZE 17
#define CHECKSUM_SIZE 4

#define CHUNK_MAX_NS NS_PER_MINUTE
#define PIECE_MAX_SIZE (32 << 20)  /* of its body, compressed or not */
#define PIECE_MAX_LOAD (256 << 20) /* see frame_load() */
#define ZSTD_WINDOW_LOG 17
#define ZSTD_WINDOW_LOG_LIMIT 20

struct chunk_header {
	uint32_t version, sequence;
	struct run run;
	int64_t first_ns;
	uint32_t checksum;
};

enum piece_type {
	PIECE_FRAMES = 'F',
	PIECE_END = 'E',
};

struct piece_header {
	enum piece_type type;
	uint32_t size; /* of the body */
	int64_t last_ns;
	uint32_t checksum;
};

/* CRC-32 as zlib computes it, continuing from @crc. */
uint32_t checksum(uint32_t crc, const void *data, size_t size);

/*
 * The store functions compute the header's checksum, and the load functions return whether the
 * header is valid. A piece header's checksum continues from @previous, the checksum of the header
 * before it, so a piece that was moved or repeated is not valid.
 */
void chunk_header_store(struct chunk_header *header, char *bytes);
bool chunk_header_load(struct chunk_header *header, const char *bytes);
void piece_header_store(struct piece_header *header, uint32_t previous, char *bytes);
bool piece_header_load(struct piece_header *header, uint32_t previous, const char *bytes);

#define END_CHUNK_SIZE (CHUNK_HEADER_SIZE + PIECE_HEADER_SIZE)

/* Makes a chunk that has no frames, and ends the run at @last_ns. It follows the chunk @last. */
void end_chunk_store(struct chunk_header last, int64_t last_ns, char *bytes);

/* The size of a whole piece in the file: its header, its body and the body's checksum. */
int64_t piece_extent(const struct piece_header *header);
/* Whether the checksum after the body is right. */
bool piece_body_valid(const struct piece_header *header, const char *body);
/*
 * Estimates, in bytes, the work of reading a frame. PIECE_MAX_LOAD limits the sum for a piece, so
 * that a tiny crafted file cannot keep a reader busy for long.
 */
size_t frame_load(const struct frame *frame);
