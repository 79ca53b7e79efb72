/*
 * short-clients COUNT WAIT_MS WORK_MS
 *
 * A test suite of COUNT processes, one after another. Each opens the GPU, waits for WAIT_MS as if
 * it compiled shaders, works for WORK_MS, reads its own fdinfo and exits. On the rig's Mali the
 * work is fragment jobs of 1 ms. rig_drm needs no jobs, as it counts each client as busy.
 * The program prints the sum of the processes' own busy times, in ns.
 */
#include "panfrost.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define JOB_US 1000

static char *read_fdinfo(int fd)
{
	static char text[4096];
	char path[64];
	int info;

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", fd);
	info = open(path, O_RDONLY | O_CLOEXEC);
	memset(text, 0, sizeof(text));
	if (info < 0 || read(info, text, sizeof(text) - 1) < 0)
		err(1, "%s", path);
	close(info);
	return text;
}

static unsigned long long run_test(unsigned long wait_ms, unsigned long work_ms)
{
	struct create_bo buffer = { .size = 4096 };
	int gpu = open(NODE, O_RDWR | O_CLOEXEC);
	const char *key = "drm-engine-render:", *line;
	double end_s;

	if (gpu < 0)
		err(1, NODE);
	if (strstr(read_fdinfo(gpu), "panfrost")) {
		key = "drm-engine-fragment:";
		if (ioctl(gpu, PANFROST_CREATE_BO, &buffer))
			err(1, "cannot make a buffer");
	}
	usleep((useconds_t)(wait_ms * 1000));
	end_s = now_s() + (double)work_ms / 1000;
	while (now_s() < end_s) {
		if (buffer.handle)
			run_job(gpu, buffer.handle, REQUIRES_FRAGMENT_SLOT, JOB_US);
		else
			usleep(JOB_US);
	}
	line = strstr(read_fdinfo(gpu), key);
	if (!line)
		errx(1, "fdinfo has no %s", key);
	return strtoull(line + strlen(key), NULL, 10);
}

int main(int argc, char **argv)
{
	unsigned long long *total_ns = mmap(NULL, sizeof(*total_ns), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (argc != 4 || total_ns == MAP_FAILED)
		errx(2, "usage: short-clients COUNT WAIT_MS WORK_MS");
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
		pid_t child = fork();
		int status;

		if (!child) {
			*total_ns +=
				run_test(strtoul(argv[2], NULL, 10), strtoul(argv[3], NULL, 10));
			_exit(0);
		}
		if (child < 0 || waitpid(child, &status, 0) < 0 || status)
			errx(1, "a test failed");
	}
	printf("%llu\n", *total_ns);
	return 0;
}
