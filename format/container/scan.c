#include "format/container/scan.h"

#include <errno.h>
#include <unistd.h>

#define WINDOW_SIZE (128 << 10)
#define BLOCK_SIZE 4096

/* If the disk cannot read a block, this returns it as 0xff bytes, which then count as damage. */
static ssize_t read_at(int fd, char *to, size_t size, int64_t offset)
{
	ssize_t got = pread(fd, to, size, offset);

	if (got >= 0 || errno != EIO)
		return got < 0 ? -errno : got;
	size = MIN(size, (size_t)(BLOCK_SIZE - offset % BLOCK_SIZE));
	memset(to, 0xff, size);
	return (ssize_t)size;
}

int file_view_read(struct file_view *view, int64_t offset, size_t size, const char **bytes)
{
	struct buffer *window = &view->window;

	*bytes = "";
	if ((int64_t)size > view->size - offset)
		return -ENODATA;
	if (offset < view->offset ||
	    offset + (int64_t)size > view->offset + (int64_t)window->size) {
		size_t wanted = MIN((int64_t)MAX(size, WINDOW_SIZE), view->size - offset);

		buffer_clear(window);
		view->offset = offset;
		if (!buffer_reserve(window, wanted))
			return -ENOMEM;
		while (window->size < size) {
			ssize_t got = read_at(view->fd, window->data + window->size,
					      wanted - window->size, offset + window->size);

			if (got <= 0)
				return got ? (int)got : -ENODATA;
			window->size += got;
		}
	}
	*bytes = buffer_text(window) + (offset - view->offset);
	return 0;
}

/* The next three functions return 1 for a valid header, 0 for none, or a read error. */

static int load_chunk_header(struct file_view *view, int64_t offset, struct chunk_header *header)
{
	const char *bytes;
	int r = file_view_read(view, offset, CHUNK_HEADER_SIZE, &bytes);

	return r < 0 ? (r == -ENODATA ? 0 : r) : chunk_header_load(header, bytes);
}

static int load_piece_header(struct file_view *view, int64_t offset, uint32_t previous,
			     struct piece_header *header)
{
	const char *bytes;
	int r = file_view_read(view, offset, PIECE_HEADER_SIZE, &bytes);

	return r < 0 ? (r == -ENODATA ? 0 : r) : piece_header_load(header, previous, bytes);
}

/* Moves @offset to the next valid chunk header before @limit, or to the end of the file. */
static int find_chunk(struct file_view *view, int64_t *offset, int64_t limit,
		      struct chunk_header *header)
{
	int r = load_chunk_header(view, *offset, header);

	while (!r && *offset < limit && view->size - *offset > CHUNK_HEADER_SIZE) {
		size_t size = MIN(view->size - *offset - 1, 4096);
		const char *bytes, *found;

		r = file_view_read(view, *offset + 1, size, &bytes);
		if (r < 0)
			return r;
		found = memmem(bytes, size, CHUNK_MAGIC, CHUNK_MAGIC_SIZE);
		*offset += found ? found + 1 - bytes : (int64_t)size - CHUNK_MAGIC_SIZE;
		r = load_chunk_header(view, *offset, header);
	}
	if (!r)
		*offset = view->size;
	return r;
}

/*
 * Extends @chunk over each of its whole pieces. If a valid piece header follows them but its body
 * is incomplete or bad, @next is that header. Otherwise next->type is 0.
 */
static int walk_pieces(struct file_view *view, struct chunk *chunk, struct piece_header *next)
{
	struct piece_header last = { .checksum = chunk->header.checksum };
	struct chunk before_last = *chunk;
	const char *body;
	int r;

	while ((r = load_piece_header(view, chunk->end, last.checksum, next)) > 0 &&
	       next->size <= PIECE_MAX_SIZE && piece_extent(next) <= view->size - chunk->end) {
		before_last = *chunk;
		last = *next;
		chunk->end += piece_extent(&last);
		chunk->last_ns = MAX(chunk->last_ns, last.last_ns);
		chunk->ended = last.type == PIECE_END;
	}
	if (r <= 0)
		next->type = 0;
	if (r < 0 || !last.size)
		return MIN(r, 0);

	/*
	 * Check the last piece's body. After `cat a b`, where a stops in the middle of a piece,
	 * that piece seems whole because the start of b fills its place.
	 */
	r = file_view_read(view, before_last.end + PIECE_HEADER_SIZE, last.size + CHECKSUM_SIZE,
			   &body);
	if (r >= 0 && !piece_body_valid(&last, body)) {
		*chunk = before_last;
		*next = last;
	}
	return r;
}

/* The number of bytes from @offset to @end, not counting the zeros at their end. */
static int64_t size_before_zeros(struct file_view *view, int64_t offset, int64_t end)
{
	while (end > offset) {
		size_t size = MIN(end - offset, WINDOW_SIZE);
		const char *bytes;
		int r = file_view_read(view, end - size, size, &bytes);

		if (r < 0)
			return r;
		for (; size; size--, end--)
			if (bytes[size - 1])
				return end - offset;
	}
	return 0;
}

/*
 * Whether the bytes from @offset to @end are "torn": the start of a piece or header whose rest is
 * missing or all zeros. A killed recorder or a power cut leaves that behind.
 */
static int is_torn(struct file_view *view, int64_t offset, int64_t end,
		   const struct piece_header *piece)
{
	int64_t written = size_before_zeros(view, offset, end), whole;
	size_t known = MIN(written, CHUNK_MAGIC_SIZE);
	const char *bytes;
	int r;

	if (written <= 0)
		return written < 0 ? (int)written : 1;
	r = file_view_read(view, offset, known, &bytes);
	if (r < 0)
		return r;
	if (piece->type)
		whole = piece_extent(piece);
	else if (bytes[0] == PIECE_FRAMES || bytes[0] == PIECE_END)
		whole = PIECE_HEADER_SIZE;
	else if (!memcmp(bytes, CHUNK_MAGIC, known))
		whole = CHUNK_HEADER_SIZE;
	else
		return 0;
	/*
	 * Pieces and headers end in a checksum. Zeros count as torn only if they cover all four of
	 * its bytes, because one corrupted byte will not do that.
	 */
	return end - offset < whole || written <= whole - CHECKSUM_SIZE;
}

static bool continues(const struct chunk_header *before, const struct chunk_header *after)
{
	return !memcmp(before->run.id, after->run.id, sizeof(before->run.id)) &&
	       after->sequence > before->sequence;
}

/*
 * Decides whether the bytes between the end of @chunk and @end are damage or only an unfinished
 * write, and tells the listener. @next is the chunk header at @end, or NULL at the end of the file.
 */
static int judge_gap(struct file_view *view, const struct scan_listener *listener,
		     const struct chunk *chunk, const struct piece_header *piece, int64_t end,
		     const struct chunk_header *next)
{
	const char *reason = piece->type ? "a piece fails its checksum"
					 : "a header is unreadable, or of another format version";
	int torn = is_torn(view, chunk->end, end, piece);

	if (torn < 0)
		return torn;
	if (piece->type && piece->size > PIECE_MAX_SIZE)
		reason = "a piece is past the limit of 32 MiB";
	else if (torn && next && chunk->end && continues(&chunk->header, next))
		reason = "a piece is cut short";
	else if (torn && !next)
		reason = NULL;
	else if (torn && (chunk->end || !next->sequence))
		return 0;
	return listener->damage(listener->arg, chunk->end, end - chunk->end, reason);
}

int scan_file(struct file_view *view, int64_t start, const struct scan_listener *listener,
	      struct error *error)
{
	struct piece_header piece = { 0 };
	struct chunk chunk = { .end = start };

	for (;;) {
		int64_t offset = chunk.end;
		struct chunk_header header;
		int found =
			find_chunk(view, &offset, offset ? view->size : FIRST_CHUNK_LIMIT, &header);
		int r = MIN(found, 0);

		if (r >= 0 && offset > chunk.end)
			r = judge_gap(view, listener, &chunk, &piece, offset,
				      found ? &header : NULL);
		if (r < 0 || !found)
			return r;
		if (header.version != FORMAT_VERSION)
			return error_set(
				error, -EPROTONOSUPPORT,
				"it has format version %u, and this program reads version %d; "
				"use a newer pcap-an",
				header.version, FORMAT_VERSION);
		chunk = (struct chunk){ header, .offset = offset, .end = offset + CHUNK_HEADER_SIZE,
					.last_ns = header.first_ns };
		r = walk_pieces(view, &chunk, &piece);
		if (r >= 0 && chunk.end > offset + CHUNK_HEADER_SIZE)
			r = listener->chunk(listener->arg, &chunk);
		if (r < 0)
			return r;
	}
}
