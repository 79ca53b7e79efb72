#include "capture/output/ring_save.h"

#include "capture/output/file.h"
#include "capture/output/ring_files.h"
#include "format/container/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define COPY_SIZE (64 << 10)

static int note_chunk(void *arg, const struct chunk *chunk)
{
	*(struct chunk *)arg = *chunk;
	return 0;
}

static int ignore_damage(void *arg UNUSED, int64_t offset UNUSED, int64_t size UNUSED,
			 const char *reason UNUSED)
{
	return 0;
}

/* Copies a segment as it is. Of the @newest, which may be growing, only whole pieces are taken. */
static int copy_segment(struct file_view *view, bool newest, struct chunk *last, int fd)
{
	const struct scan_listener listener = { note_chunk, ignore_damage, last };
	struct error error;
	int r;

	last->end = 0;
	r = scan_file(view, 0, &listener, &error);
	if (newest)
		view->size = last->end;
	if (r == -EPROTONOSUPPORT)
		r = 0;
	for (int64_t offset = 0; r >= 0 && offset < view->size; offset += COPY_SIZE) {
		struct span part = { NULL, MIN(view->size - offset, COPY_SIZE) };

		r = file_view_read(view, offset, part.size, &part.data);
		if (r >= 0)
			r = file_write(fd, part);
	}
	return r;
}

static int write_end(const struct chunk *last, int fd)
{
	char bytes[END_CHUNK_SIZE];

	end_chunk_store(last->header, last->last_ns, bytes);
	return file_write(fd, (struct span){ bytes, sizeof(bytes) });
}

int ring_save(int folder_fd, int fd)
{
	struct listing segments;
	struct chunk last = { 0 };
	int r = ring_list(folder_fd, RING_SEGMENT, &segments);
	int *fds = calloc(segments.count + 1, sizeof(*fds));
	size_t opened = 0;

	if (!fds)
		r = -ENOMEM;
	/* Open all segments first. If @fd is slow, the recorder may delete them while we copy. */
	for (; r >= 0 && opened < segments.count; opened++) {
		fds[opened] =
			ring_open_file(folder_fd, RING_SEGMENT, segments.items[opened].sequence);
		r = fds[opened] == -ENOENT ? 0 : fds[opened];
	}
	for (size_t i = 0; i < opened; i++) {
		struct file_view view = { fds[i], segments.items[i].size };

		if (view.fd < 0)
			continue;
		if (r >= 0)
			r = copy_segment(&view, i + 1 == segments.count, &last, fd);
		close(view.fd);
		buffer_free(&view.window);
	}
	free(fds);
	free(segments.items);
	if (r >= 0)
		r = last.header.version ? write_end(&last, fd) : -ENODATA;
	return r < 0 ? r : file_sync(fd);
}
