/*
 * mali-jobs SECONDS [FRAGMENT_US VERTEX_US [IDLE_US]]
 *
 * Draws "frames" on the rig's Mali for SECONDS (one frame if 0), then prints how many, and its own
 * fdinfo. A frame is a vertex job, a fragment job and a pause; a length of 0 leaves that part out.
 * A job of over half a second is a hang, which the driver ends by resetting the GPU.
 * With LINGER=SECONDS in the environment, it stays that long afterwards as an idle client.
 */
#include "panfrost.h"

static void print_fdinfo(int fd)
{
	char line[256];
	FILE *fdinfo;

	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d", fd);
	fdinfo = fopen(line, "re");
	if (!fdinfo)
		err(1, "%s", line);
	while (fgets(line, sizeof(line), fdinfo))
		fputs(line, stdout);
	fclose(fdinfo);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	unsigned long fragment_us = argc > 3 ? strtoul(argv[2], NULL, 10) : 20000;
	unsigned long vertex_us = argc > 3 ? strtoul(argv[3], NULL, 10) : 10000;
	unsigned long idle_us = argc > 4 ? strtoul(argv[4], NULL, 10) : 0;
	const char *linger_s = getenv("LINGER");
	struct create_bo buffer = { .size = 4 << 20 };
	unsigned long frames = 0;
	double end_s;
	int gpu;

	if (argc < 2)
		errx(2, "usage: mali-jobs SECONDS [FRAGMENT_US VERTEX_US [IDLE_US]]");
	gpu = open(NODE, O_RDWR | O_CLOEXEC);
	if (gpu < 0 || ioctl(gpu, PANFROST_CREATE_BO, &buffer))
		err(1, NODE);

	end_s = now_s() + strtod(argv[1], NULL);
	do {
		run_job(gpu, buffer.handle, 0, vertex_us);
		run_job(gpu, buffer.handle, REQUIRES_FRAGMENT_SLOT, fragment_us);
		if (idle_us)
			usleep((useconds_t)idle_us);
		frames++;
	} while (now_s() < end_s);
	printf("frames:\t%lu\n", frames);
	print_fdinfo(gpu);

	/* A client's totals go with it, so stay until a recorder has had time to read them. */
	usleep((useconds_t)(1e6 * (linger_s ? strtod(linger_s, NULL) : 0)));
	return 0;
}
