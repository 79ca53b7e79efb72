/* leak NODE: holds a GPU's node open, and takes 16 MiB more every 100 ms until it is killed. */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define STEP_SIZE (16 << 20)
#define STEP_US 100000

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: leak NODE");
	if (open(argv[1], O_RDWR | O_CLOEXEC) < 0)
		err(1, "%s", argv[1]);
	for (;;) {
		if (mmap(NULL, STEP_SIZE, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED)
			err(1, "mmap");
		usleep(STEP_US);
	}
}
