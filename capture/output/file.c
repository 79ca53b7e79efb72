#include "capture/output/file.h"

#include "capture/core/message.h"
#include "capture/core/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static unsigned sudo_id(const char *variable, unsigned otherwise)
{
	const char *text = getenv(variable);
	uint64_t id;

	if (geteuid() || !text || span_to_u64(span_of(text), 10, &id) < 0 || id >= UINT32_MAX)
		return otherwise;
	return id;
}

uid_t file_owner(void)
{
	return sudo_id("SUDO_UID", geteuid());
}

/* Ignores a failure: some file systems have no owners, and the file is still useful. */
void file_give_to_owner(int fd)
{
	UNUSED int r = fchown(fd, sudo_id("SUDO_UID", -1), sudo_id("SUDO_GID", -1));
}

void file_raise_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
}

/* The lock tells pcap-an that the file is still being written. Without it, nothing else fails. */
static int show_as_written(int fd)
{
	fcntl(fd, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK });
	return fd;
}

int file_create_at(int folder_fd, const char *name)
{
	int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;
	file_give_to_owner(fd);
	return show_as_written(fd);
}

/*
 * Opens a named pipe or a character device. Signals are blocked, so Ctrl-C could not end a blocking
 * open() of a pipe that has no reader. We poll instead, and check for signals.
 */
static int open_stream(const char *path, bool is_pipe)
{
	for (;;) {
		int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
		struct stat status;

		if (fd >= 0 && (fstat(fd, &status) < 0 || S_ISREG(status.st_mode))) {
			close(fd); /* someone replaced it since our lstat() */
			return -EEXIST;
		}
		if (fd >= 0 || errno != ENXIO || !is_pipe)
			return fd < 0 ? -errno : fd;
		if (signals_pending())
			return -EINTR;
		poll(NULL, 0, 20);
	}
}

static int open_existing(const char *path, mode_t mode)
{
	if (S_ISFIFO(mode) || S_ISCHR(mode))
		return open_stream(path, S_ISFIFO(mode));
	/* Replace the file and do not truncate it, since it may be a hard link to another file. */
	return unlink(path) < 0 ? -errno : file_create_at(AT_FDCWD, path);
}

int file_open_output(const char *path, bool force)
{
	struct stat status;
	int fd;

	if (!strcmp(path, "-")) {
		if (isatty(STDOUT_FILENO))
			return fail(-EINVAL, "a recording is binary: send it to a file or a pipe");
		return show_as_written(STDOUT_FILENO);
	}
	fd = file_create_at(AT_FDCWD, path);
	if (fd == -EEXIST && lstat(path, &status) == 0) {
		if (S_ISLNK(status.st_mode))
			return fail(-ELOOP,
				    "%s is a symbolic link, which is never followed; name the "
				    "file itself, or - for stdout",
				    path);
		if (S_ISDIR(status.st_mode))
			return fail(-EISDIR, "%s is a directory; name a file, or add --ring SIZE",
				    path);
		if (S_ISBLK(status.st_mode) || S_ISSOCK(status.st_mode))
			return fail(-EINVAL, "%s is a disk or a socket; name a file", path);
		if (!force)
			return fail(-EEXIST, "%s exists; choose another name, or add --force",
				    path);
		fd = open_existing(path, status.st_mode);
	}
	return fd < 0 ? fail(fd, "cannot write %s: %s", path, strerror(-fd)) : fd;
}

void file_discard(const char *path, int fd)
{
	struct stat status;

	if (fd != STDOUT_FILENO && fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		unlink(path);
}

char *file_set_aside(const char *path, const char *tag)
{
	struct stat status;
	char *aside;

	if (!strcmp(path, "-") || lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    asprintf(&aside, "%s.%.8s", path, tag) < 0)
		return NULL;
	if (rename(path, aside) == 0)
		return aside;
	free(aside);
	return NULL;
}

void file_put_back(char *aside, const char *path)
{
	if (aside && rename(aside, path) < 0)
		message("the former %s is now %s", path, aside);
	free(aside);
}

void file_delete_aside(char *aside)
{
	unlink(aside);
	free(aside);
}

int file_write(int fd, struct span bytes)
{
	while (bytes.size) {
		ssize_t written = write(fd, bytes.data, bytes.size);

		if (written > 0)
			span_skip(&bytes, written);
		else if (written < 0 && errno == EAGAIN)
			poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
		else if (!written || errno != EINTR)
			return written ? -errno : -EIO;
	}
	return 0;
}

int file_sync(int fd)
{
	return fdatasync(fd) < 0 && errno != EINVAL && errno != EROFS ? -errno : 0;
}
