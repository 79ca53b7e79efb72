/*
 * Stands in for a failing or slow disk, for regular files and descriptors above 2.
 *   FAIL_FROM=N      the Nth write or sync, and each after it, fails with ENOSPC
 *   KILL_AT=N        the process is killed in place of the Nth write or sync
 *   SYNC_LOG=PATH    each sync appends the time, and the size of its file
 *   SYNC_STALL=PATH  a sync does not return while this path exists
 */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static bool fails(int fd)
{
	const char *from = getenv("FAIL_FROM") ?: getenv("KILL_AT");
	static atomic_long calls;
	struct stat status;

	if (!from || fd <= STDERR_FILENO || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    ++calls < strtol(from, NULL, 10))
		return false;
	if (getenv("KILL_AT"))
		raise(SIGKILL);
	errno = ENOSPC;
	return true;
}

ssize_t write(int fd, const void *buf, size_t n)
{
	return fails(fd) ? -1 : NEXT(write)(fd, buf, n);
}

ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
	return fails(fd) ? -1 : NEXT(pwrite64)(fd, buf, n, offset);
}

/* Nothing is really synced, which only makes the tests faster. */
int fdatasync(int fildes)
{
	const char *stall = getenv("SYNC_STALL"), *path = getenv("SYNC_LOG");
	struct timespec now;
	struct stat status;
	FILE *log;

	while (stall && access(stall, F_OK) == 0)
		usleep(10000);
	if (path && fstat(fildes, &status) == 0 && S_ISREG(status.st_mode) &&
	    (log = fopen(path, "ae"))) {
		clock_gettime(CLOCK_MONOTONIC, &now);
		fprintf(log, "%lld.%09ld %lld\n", (long long)now.tv_sec, now.tv_nsec,
			(long long)status.st_size);
		fclose(log);
	}
	return fails(fildes) ? -1 : 0;
}

int fsync(int fd)
{
	return fdatasync(fd);
}
