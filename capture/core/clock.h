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
/*
 * Waits with the lock held. Returns true after a wake-up, or false at a CLOCK_MONOTONIC deadline.
 */
bool monitor_wait(struct monitor *monitor, int64_t deadline_ns);
/* Like monitor_wait(), but holds the lock of @locked and waits for a wake-up of @other. */
bool monitor_wait_on(struct monitor *locked, struct monitor *other, int64_t deadline_ns);
/* The deadline that is @ns from now. */
int64_t deadline_in(int64_t ns);

#define FAULT_SIGNALS                                                     \
	{                                                                 \
		SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS \
	}

/*
 * Starts a thread in which every signal is blocked but FAULT_SIGNALS. Returns 0, or a negative
 * errno after a message.
 */
int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg);
