#include "capture/core/waker.h"

#include "capture/core/message.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

static void *run_waker(void *arg)
{
	struct waker *waker = arg;
	struct pollfd watched[] = { { waker->fd, POLLIN }, { waker->stop_fd, POLLIN } };

	for (;;) {
		int ready = poll(watched, COUNT_OF(watched), -1);

		if (ready < 0 && errno == EINTR)
			continue;
		/* /dev/kmsg adds POLLERR when lines were overwritten, and is still readable. */
		if (ready < 0 || watched[1].revents || !(watched[0].revents & POLLIN))
			return NULL;
		waker->on_readable(waker->arg);
	}
}

int waker_start(struct waker *waker)
{
	int r;

	waker->stop_fd = eventfd(0, EFD_CLOEXEC);
	if (waker->stop_fd < 0)
		return fail(-errno, "cannot wait for events between samples: %s", strerror(errno));
	r = thread_start(&waker->thread, "waker", run_waker, waker);
	if (r < 0)
		close(waker->stop_fd);
	return r;
}

void waker_stop(struct waker *waker)
{
	eventfd_write(waker->stop_fd, 1);
	pthread_join(waker->thread, NULL);
	close(waker->stop_fd);
}
