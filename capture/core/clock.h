/* Clocks, and the threads that wait on them. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

int64_t clock_ns(clockid_t clock);
/* CLOCK_BOOTTIME. */
int64_t now_ns(void);
/* How long the machine has been suspended since it booted. */
int64_t suspended_ns(void);

/* A lock, and a condition to wait for under it. */
struct monitor {
	pthread_mutex_t mutex;
	pthread_cond_t changed;
};

#define FOREVER INT64_MAX

void monitor_init(struct monitor *monitor);
void monitor_lock(struct monitor *monitor);
void monitor_unlock(struct monitor *monitor);
void monitor_wake(struct monitor *monitor);
/* Waits for a wake-up, or returns false at a CLOCK_MONOTONIC deadline. */
bool monitor_wait(struct monitor *monitor, int64_t deadline_ns);
/* The same under one monitor's lock, for another's condition. */
bool monitor_wait_on(struct monitor *locked, struct monitor *other, int64_t deadline_ns);
/* The deadline that is @ns from now. */
int64_t deadline_in(int64_t ns);

#define FAULT_SIGNALS                                                     \
	{                                                                 \
		SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS \
	}

/* Starts a thread that takes no signal but its own faults. 0, or a negative errno, reported. */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);
