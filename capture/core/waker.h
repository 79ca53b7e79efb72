/*
 * A thread that waits for a descriptor to become readable. A sampler sleeps on a condition, and so
 * cannot do that itself.
 */
#pragma once

#include "capture/core/clock.h"

struct waker {
	int fd; /* the waker never reads it */
	/* Is called on the waker's thread. It should return only when someone has read @fd. */
	void (*on_readable)(void *arg);
	void *arg;

	/* Private. */
	pthread_t thread;
	int stop_fd;
};

/* Returns 0, or a negative errno after a message. */
int waker_start(struct waker *waker);
/* Waits for the thread to end, so on_readable() must not block for good. */
void waker_stop(struct waker *waker);
