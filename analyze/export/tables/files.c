#include "analyze/export/tables/files.h"

#include "analyze/base/message.h"
#include "format/base/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static int cannot(const char *verb, const char *path)
{
	int error = errno;

	message("cannot %s %s: %s", verb, path, strerror(error));
	return -error;
}

int files_make_folder(const char *path)
{
	char *part = copy_text(span_of(path)), *end = part;
	int r = 0;

	while (r >= 0 && *end) {
		end = strchrnul(end + 1, '/');
		*end = '\0';
		if (mkdir(part, 0777) < 0 && errno != EEXIST)
			r = cannot("make the folder", part);
		*end = path[end - part];
	}
	free(part);
	return r;
}

static bool copy_extent(int to, int from, struct extent part)
{
	for (off_t end = part.offset + part.size; part.offset < end;)
		if (sendfile(to, from, &part.offset, end - part.offset) <= 0)
			return false;
	return true;
}

static bool write_file(const char *path, mode_t mode, FILE *scratch, const struct extent *parts,
		       size_t count)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
	bool written = fd >= 0;

	for (size_t i = 0; written && i < count; i++)
		written = copy_extent(fd, fileno(scratch), parts[i]);
	written = written && fsync(fd) == 0;
	return fd >= 0 && close(fd) == 0 && written;
}

int files_put(const char *path, mode_t mode, FILE *scratch, const struct extent *parts,
	      size_t count)
{
	struct arena arena = { 0 };
	const char *name = basename(path);
	const char *folder = arena_printf(&arena, "%.*s", (int)(name - path - 1), path);
	/* Engines skip hidden files. If a kill leaves this one, the next export reuses it. */
	const char *hidden = arena_printf(&arena, "%s/.%s.new", folder, name);
	int r = fflush(scratch) || ferror(scratch) ? cannot("write a temporary file for", path) : 0;

	if (r >= 0)
		r = files_make_folder(folder);
	if (r >= 0 &&
	    (!write_file(hidden, mode, scratch, parts, count) || rename(hidden, path) < 0)) {
		r = cannot("write", path);
		unlink(hidden);
	}
	arena_free(&arena);
	return r;
}

int files_remove(const char *path)
{
	return unlink(path) < 0 && errno != ENOENT ? cannot("remove", path) : 0;
}

int files_find(const char *folder, const char *name, struct arena *arena, struct word_list *paths)
{
	DIR *dates = opendir(folder);
	struct buffer path = { 0 };
	struct dirent *entry;

	if (!dates)
		return errno == ENOENT ? 0 : cannot("read", folder);
	while ((entry = readdir(dates))) {
		buffer_clear(&path);
		buffer_printf(&path, "%s/%s/%s", folder, entry->d_name, name);
		if (!strncmp(entry->d_name, "date=", strlen("date=")) &&
		    access(path.data, F_OK) == 0)
			*APPEND(*paths) = arena_printf(arena, "%s", path.data);
	}
	closedir(dates);
	buffer_free(&path);
	return 0;
}

int files_lock(const char *path)
{
	for (;;) {
		int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666), r = 0;
		struct stat held, named;

		if (fd < 0 || flock(fd, LOCK_EX) < 0 || fstat(fd, &held) < 0)
			r = cannot("lock", path);
		/* If its last holder has removed the file, then this lock keeps nobody out. */
		else if (stat(path, &named) == 0 && named.st_ino == held.st_ino)
			return fd;
		if (fd >= 0)
			close(fd);
		if (r < 0)
			return r;
	}
}

void files_unlock(const char *path, int fd)
{
	unlink(path);
	close(fd);
}
