#include "analyze/base/output.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/input/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIGNATURE_WITHIN 400

static const char *volatile unfinished;
static bool catches_signals;

static void remove_unfinished(void)
{
	const char *path = unfinished;

	if (path)
		unlink(path);
}

static void end_by_signal(int number)
{
	remove_unfinished();
	raise(number);
}

void output_catch_signals(void (*handler)(int))
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART },
			 old;

	catches_signals = true;
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(signals[i], &action, NULL);
}

static bool is_at(const char *path, const struct stat *file)
{
	struct stat found;

	return stat(path, &found) == 0 && found.st_dev == file->st_dev &&
	       found.st_ino == file->st_ino;
}

static bool is_input(const struct stat *status, const struct word_list *inputs)
{
	struct folder_listing listing = { 0 };
	bool found = false;

	for (size_t i = 0; i < inputs->count; i++) {
		const char *path = strcmp(inputs->items[i], "-") ? inputs->items[i] : "/dev/stdin";
		struct stat input;

		if (stat(path, &input) == 0 && S_ISDIR(input.st_mode))
			folder_list(&listing, path);
		found |= is_at(path, status);
	}
	for (size_t i = 0; i < listing.paths.count; i++)
		found |= is_at(listing.paths.items[i], status);
	folder_listing_free(&listing);
	return found;
}

static bool has_signature(const char *path, const char *signature)
{
	char head[SIGNATURE_WITHIN];
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? 0 : read(fd, head, sizeof(head));

	if (fd >= 0)
		close(fd);
	return size > 0 && memmem(head, size, signature, strlen(signature));
}

static int check_existing(const char *path, const struct stat *status, const char *signature,
			  const struct arguments *arguments)
{
	if (is_input(status, &arguments->inputs) || is_input(status, &arguments->bases))
		return fail(-EEXIST, "%s is an input; write to another file", path);
	if (arguments->force || !status->st_size || (signature && has_signature(path, signature)))
		return 0;
	return fail(-EEXIST, "%s exists; choose another name, or add --force", path);
}

/* A program that writes many files does this once. One that has a handler of its own keeps it. */
static void arrange_removal(void)
{
	static bool is_arranged;

	if (!catches_signals)
		output_catch_signals(end_by_signal);
	if (!is_arranged)
		atexit(remove_unfinished);
	is_arranged = true;
}

int output_create(struct output *output, const char *path, mode_t mode)
{
	mode_t mask = umask(0);
	int fd;

	umask(mask);
	output->path = path;
	need_memory(asprintf(&output->temporary, "%s.XXXXXX", path) >= 0);
	arrange_removal();
	fd = mkstemp(output->temporary);
	if (fd >= 0) {
		fchmod(fd, mode & ~mask);
		output->file = fdopen(fd, "w");
	}
	if (output->file) {
		unfinished = output->temporary;
		return 0;
	}
	message("cannot write %s: %s", path, strerror(errno));
	free(output->temporary);
	return -EIO;
}

static bool is_link(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

int output_open(struct output *output, const char *path, const char *signature,
		const struct arguments *arguments)
{
	struct stat status = { 0 };
	bool exists = stat(path, &status) == 0;
	mode_t mode = signature ? 0666 : 0600;
	int r;

	*output = (struct output){ .path = path };
	if (!strcmp(path, "-")) {
		if (!signature && isatty(STDOUT_FILENO))
			return fail(-EINVAL, "a recording is binary: send it to a file or a pipe");
		output->file = stdout;
		return 0;
	}
	if (S_ISBLK(status.st_mode))
		return fail(-EINVAL, "%s is a disk; name a file", path);
	/* A link's target is replaced like any other file, so that a failure leaves it whole. */
	if (S_ISREG(status.st_mode) && status.st_size && is_link(path) &&
	    realpath(path, output->target))
		path = output->target;
	if (S_ISREG(status.st_mode) && check_existing(path, &status, signature, arguments) < 0)
		return -EEXIST;
	/* A device, a pipe or a link such as /dev/stdout is written to, not replaced. */
	if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
		int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_CLOEXEC, mode);

		output->file = fd < 0 ? NULL : fdopen(fd, "w");
		return output->file ? 0 : fail(-EIO, "cannot write %s: %s", path, strerror(errno));
	}
	r = output_create(output, path, mode);
	output->replaces = exists;
	return r;
}

/* Unlike rename(), link() spares a file that has just appeared. Some file systems lack it. */
static int move_into_place(const struct output *output)
{
	if (!output->replaces && link(output->temporary, output->path) == 0)
		return unlink(output->temporary) < 0 ? -errno : 0;
	if (!output->replaces && errno == EEXIST)
		return -EEXIST;
	return rename(output->temporary, output->path) < 0 ? -errno : 0;
}

int output_finish(struct output *output, bool keep)
{
	int r = 0;

	if (output->file == stdout)
		return 0;
	errno = EIO; /* for a write that failed long ago */
	if (fflush(output->file) || ferror(output->file) ||
	    (keep && output->temporary && fsync(fileno(output->file)) < 0))
		r = -errno;
	if (fclose(output->file) && r >= 0)
		r = -errno;
	if (output->temporary) {
		if (keep && r >= 0)
			r = move_into_place(output);
		if (!keep || r < 0)
			unlink(output->temporary);
		unfinished = NULL;
		free(output->temporary);
	}
	return r;
}

int output_close(struct output *output, bool keep)
{
	int r = output_finish(output, keep);

	return keep && r < 0 ? fail(r, "cannot write %s: %s", output->path, strerror(-r)) : r;
}

int output_scratch_descriptor(void)
{
	const char *set = getenv("TMPDIR"), *folder = set && *set ? set : "/tmp";
	char *path;
	int fd;

	need_memory(asprintf(&path, "%s/pcap-an.XXXXXX", folder) >= 0);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		fd = fail(-EIO,
			  "cannot make a temporary file in %s: %s; set TMPDIR to another folder",
			  folder, strerror(errno));
	else
		unlink(path);
	free(path);
	return fd;
}

FILE *output_scratch(void)
{
	int fd = output_scratch_descriptor();
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");

	need_memory(file || fd < 0);
	return file;
}
