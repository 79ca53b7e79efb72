#include "capture/sources/system/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define START_SIZE 4096

static int read_start(int fd, struct buffer *into)
{
	ssize_t size;
	char *to;

	buffer_clear(into);
	to = buffer_reserve(into, START_SIZE);
	if (!to)
		return -ENOMEM;
	size = read(fd, to, START_SIZE);
	if (size < 0)
		return -errno;
	buffer_resize(into, size);
	return 0;
}

int system_read(const struct source *source, const char *path, enum extent extent,
		struct buffer *into)
{
	int fd = source_open(source, O_RDONLY, "%s", path), r;

	if (fd < 0)
		return fd;
	r = extent == READ_WHOLE ? read_whole(fd, into) : read_start(fd, into);
	close(fd);
	return r;
}

void system_failed(struct source *source, const char *name, int error)
{
	if (error == -ENOENT || error == -ESRCH)
		source_gone(source, name);
	else
		source_error(source, name, error);
}
