/*
 * Makes every fdinfo file that of a client which is busy half of the time. Every third read
 * returns 30 ms after its text was made, as if the reader had been stopped in between. While the
 * path in HOLD exists, a read hangs before its text is made.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define STALL_US 30000

static int is_fdinfo(int fd)
{
	char link[32], target[4096] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	return readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, "/fdinfo/");
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
	__typeof__(&pread64) real = dlsym(RTLD_NEXT, "pread64");
	const char *hold = getenv("HOLD");
	static unsigned reads;
	struct timespec now;
	int size;

	if (!is_fdinfo(fd))
		return real(fd, buf, nbytes, offset);
	if (offset)
		return 0;
	while (hold && access(hold, F_OK) == 0)
		usleep(100000);
	clock_gettime(CLOCK_BOOTTIME, &now);
	size = snprintf(buf, nbytes,
			"drm-driver:\tv3d\ndrm-client-id:\t1\ndrm-engine-bin:\t%lld ns\n",
			(now.tv_sec * 1000000000LL + now.tv_nsec) / 2);
	if (++reads % 3 == 0)
		usleep(STALL_US);
	return size;
}
