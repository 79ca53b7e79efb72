#include "format/container/layout.h"

static uint32_t crc_table[256];

__attribute__((constructor)) static void fill_crc_table(void)
{
	for (uint32_t byte = 0; byte < COUNT_OF(crc_table); byte++) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
		crc_table[byte] = crc;
	}
}

uint32_t checksum(uint32_t crc, const void *data, size_t size)
{
	const uint8_t *bytes = data;

	crc = ~crc;
	for (size_t i = 0; i < size; i++)
		crc = crc >> 8 ^ crc_table[(crc ^ bytes[i]) & 0xff];
	return ~crc;
}

void chunk_header_store(struct chunk_header *header, char *bytes)
{
	static const char magic[] = CHUNK_MAGIC;

	memcpy(bytes, magic, sizeof(magic)); /* the version overwrites the final NUL */
	store_le32(bytes + 8, header->version);
	store_le32(bytes + 12, header->sequence);
	memcpy(bytes + 16, header->run.id, sizeof(header->run.id));
	store_le64(bytes + 32, header->run.start_ns);
	store_le64(bytes + 40, header->first_ns);
	header->checksum = checksum(0, bytes, 48);
	store_le32(bytes + 48, header->checksum);
}

bool chunk_header_load(struct chunk_header *header, const char *bytes)
{
	if (memcmp(bytes, CHUNK_MAGIC, CHUNK_MAGIC_SIZE))
		return false;
	header->version = load_le32(bytes + 8);
	header->sequence = load_le32(bytes + 12);
	memcpy(header->run.id, bytes + 16, sizeof(header->run.id));
	header->run.start_ns = load_le64(bytes + 32);
	header->first_ns = load_le64(bytes + 40);
	header->checksum = load_le32(bytes + 48);
	if (header->checksum != checksum(0, bytes, 48))
		return false;
	return header->version != FORMAT_VERSION ||
	       (time_is_valid(header->run.start_ns) && time_is_valid(header->first_ns));
}

void piece_header_store(struct piece_header *header, uint32_t previous, char *bytes)
{
	bytes[0] = (char)header->type;
	store_le32(bytes + 1, header->size);
	store_le64(bytes + 5, header->last_ns);
	header->checksum = checksum(previous, bytes, 13);
	store_le32(bytes + 13, header->checksum);
}

bool piece_header_load(struct piece_header *header, uint32_t previous, const char *bytes)
{
	header->type = (uint8_t)bytes[0];
	header->size = load_le32(bytes + 1);
	header->last_ns = load_le64(bytes + 5);
	header->checksum = load_le32(bytes + 13);
	return header->type == (header->size ? PIECE_FRAMES : PIECE_END) &&
	       time_is_valid(header->last_ns) && header->checksum == checksum(previous, bytes, 13);
}

void end_chunk_store(struct chunk_header last, int64_t last_ns, char *bytes)
{
	struct piece_header end = { PIECE_END, .last_ns = last_ns };

	last.sequence++;
	last.first_ns = last_ns;
	chunk_header_store(&last, bytes);
	piece_header_store(&end, last.checksum, bytes + CHUNK_HEADER_SIZE);
}

int64_t piece_extent(const struct piece_header *header)
{
	return PIECE_HEADER_SIZE + (header->size ? (int64_t)header->size + CHECKSUM_SIZE : 0);
}

bool piece_body_valid(const struct piece_header *header, const char *body)
{
	return load_le32(body + header->size) == checksum(header->checksum, body, header->size);
}

size_t frame_load(const struct frame *frame)
{
	size_t load = 256 * (frame->count + 1);

	for (size_t i = 0; i < frame->count; i++)
		load += frame->records[i].data.size;
	return load;
}
