/*
 * Writes and reads single bits, starting with the lowest bit of each byte. A number is written in
 * one of three codes: unary, small or wide. docs/format.md specifies them.
 */
#pragma once

#include "format/base/buffer.h"
#include "format/base/bytes.h"

/* Each starts as { 0 }. */
struct bit_writer {
	struct buffer bytes;
	uint64_t pending;
	unsigned count;
};

struct bit_reader {
	const char *data; /* followed by 8 readable bytes */
	size_t position, limit;
	/* Set on reading past the end or meeting an impossible code. Such a read gives 0. */
	bool failed;
};

static inline unsigned bit_length(uint64_t value)
{
	return value ? 64 - __builtin_clzll(value) : 0;
}

static inline uint64_t low_bits(uint64_t value, unsigned count)
{
	return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

/* Maps 0, -1, 1, -2 ... to 0, 1, 2, 3 ... */
static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ -(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* Writes the low @count bits of @value. @count must be below 64. */
static inline void put_bits(struct bit_writer *out, uint64_t value, unsigned count)
{
	char word[8];

	value = low_bits(value, count);
	out->pending |= value << out->count;
	out->count += count;
	if (out->count < 64)
		return;
	store_le64(word, out->pending);
	buffer_add(&out->bytes, word, sizeof(word));
	out->count -= 64;
	out->pending = value >> (count - out->count);
}

/* Writes out the pending bits, and pads the last byte with zeros. */
static inline void put_last_bits(struct bit_writer *out)
{
	char word[8];

	store_le64(word, out->pending);
	buffer_add(&out->bytes, word, (out->count + 7) / 8);
	out->pending = out->count = 0;
}

/* Returns the next bits without consuming them. At least the lowest 57 are valid. */
static inline uint64_t peek_bits(const struct bit_reader *in)
{
	return load_le64(in->data + in->position / 8) >> in->position % 8;
}

static inline bool skip_bits(struct bit_reader *in, unsigned count)
{
	if (count > in->limit - in->position) {
		in->failed = true;
		in->position = in->limit;
		return false;
	}
	in->position += count;
	return true;
}

static inline uint64_t get_bits(struct bit_reader *in, unsigned count)
{
	unsigned first = MIN(count, 56);
	uint64_t value = low_bits(peek_bits(in), first);

	if (!skip_bits(in, first))
		return 0;
	if (count > first) {
		value |= low_bits(peek_bits(in), count - first) << first;
		skip_bits(in, count - first);
	}
	return value;
}

/* The unary code is @value zeros and then a one. So 0 is "1", and 3 is "0001". */
static inline void put_unary(struct bit_writer *out, unsigned value)
{
	put_bits(out, UINT64_C(1) << value, value + 1);
}

static inline unsigned get_unary(struct bit_reader *in, unsigned most)
{
	unsigned value = __builtin_ctzll(peek_bits(in) | UINT64_C(1) << 56);

	if (value <= most && skip_bits(in, value + 1))
		return value;
	in->failed = true;
	return 0;
}

/*
 * The small code is for values below 2^31. Take @value + 1 in binary and drop its top bit; write
 * the number of remaining bits in unary, and then those bits. So 0 takes one bit, 1 and 2 take
 * three, and 3 to 6 take five.
 */
static inline void put_small(struct bit_writer *out, uint32_t value)
{
	unsigned count = bit_length((value + 1) >> 1);

	put_unary(out, count);
	put_bits(out, value + 1, count);
}

static inline uint32_t get_small(struct bit_reader *in)
{
	unsigned count = get_unary(in, 30);

	return (UINT32_C(1) << count | get_bits(in, count)) - 1;
}

/* The wide code takes any value: its bit length in 7 bits, then the bits below its top bit. */
static inline void put_wide(struct bit_writer *out, uint64_t value)
{
	put_bits(out, bit_length(value), 7);
	put_bits(out, value, bit_length(value >> 1));
}

static inline uint64_t get_wide(struct bit_reader *in)
{
	unsigned length = get_bits(in, 7);

	in->failed |= length > 64;
	if (!length || length > 64)
		return 0;
	return UINT64_C(1) << (length - 1) | get_bits(in, length - 1);
}
