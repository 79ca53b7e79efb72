#include "capture/sources/system/files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/*
 * A file that we keep open gets a descriptor in this range, at the top of the usual limit. So it
 * takes none from the other sources where the limit is low.
 */
#define HELD_FDS_FROM 960
#define HELD_FDS_TO 1024

static int read_extent(int fd, enum extent extent, struct buffer *into)
{
	return extent == READ_WHOLE ? read_whole(fd, into) : read_start(fd, into);
}

int system_read(const struct source *source, const char *path, enum extent extent,
		struct buffer *into)
{
	int fd = source_open(source, O_RDONLY, "%s", path), r;

	if (fd < 0)
		return fd;
	r = read_extent(fd, extent, into);
	close(fd);
	return r;
}

void system_release(int *held_fd)
{
	if (*held_fd > 0)
		close(*held_fd);
	*held_fd = 0;
}

/* The kernel hands out the lowest free number, so this one is in use only if many are. */
static bool are_fds_scarce(void)
{
	return fcntl(HELD_FDS_FROM / 2, F_GETFD) >= 0;
}

int system_reread(const struct source *source, const char *path, enum extent extent,
		  struct buffer *into, int *held_fd)
{
	int fd, r;

	if (*held_fd && !read_extent(*held_fd, extent, into))
		return 0;
	/* The file of a process that has exited fails, even if another one now has its pid. */
	system_release(held_fd);
	fd = source_open(source, O_RDONLY, "%s", path);
	if (fd < 0)
		return fd;
	r = read_extent(fd, extent, into);
	/* A plain file may be replaced by rename, which a held descriptor would not show. */
	if (!r && !are_fds_scarce() && is_in_procfs(fd))
		*held_fd = fcntl(fd, F_DUPFD_CLOEXEC, HELD_FDS_FROM);
	if (*held_fd < 0 || *held_fd >= HELD_FDS_TO)
		system_release(held_fd);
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
