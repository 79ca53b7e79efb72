#include "capture/core/clock.h"

#include "capture/core/message.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#define THREAD_STACK_SIZE (512 << 10)

int64_t clock_ns(clockid_t clock)
{
	struct timespec time = { 0 };

	clock_gettime(clock, &time);
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

int64_t now_ns(void)
{
	return clock_ns(CLOCK_BOOTTIME);
}

/*
 * CLOCK_BOOTTIME runs during a suspend and CLOCK_MONOTONIC does not, so their difference is the
 * time suspended. If we are preempted between the two reads, it comes out too small. So we measure
 * twice and keep the larger result.
 */
int64_t suspended_ns(void)
{
	int64_t best = INT64_MIN;

	for (int i = 0; i < 2; i++) {
		int64_t boot = now_ns(), monotonic = clock_ns(CLOCK_MONOTONIC);

		best = MAX(best, boot - monotonic);
	}
	return best;
}

void monitor_init(struct monitor *monitor)
{
	pthread_condattr_t attributes;

	pthread_mutex_init(&monitor->mutex, NULL);
	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&monitor->changed, &attributes);
	pthread_condattr_destroy(&attributes);
}

void monitor_lock(struct monitor *monitor)
{
	pthread_mutex_lock(&monitor->mutex);
}

void monitor_unlock(struct monitor *monitor)
{
	pthread_mutex_unlock(&monitor->mutex);
}

void monitor_wake(struct monitor *monitor)
{
	pthread_cond_broadcast(&monitor->changed);
}

bool monitor_wait(struct monitor *monitor, int64_t deadline_ns)
{
	return monitor_wait_on(monitor, monitor, deadline_ns);
}

bool monitor_wait_on(struct monitor *locked, struct monitor *other, int64_t deadline_ns)
{
	struct timespec deadline = { deadline_ns / NS_PER_S, deadline_ns % NS_PER_S };

	if (deadline_ns == FOREVER)
		return !pthread_cond_wait(&other->changed, &locked->mutex);
	return !pthread_cond_timedwait(&other->changed, &locked->mutex, &deadline);
}

int64_t deadline_in(int64_t ns)
{
	return clock_ns(CLOCK_MONOTONIC) + ns;
}

int thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *arg)
{
	static const int faults[] = FAULT_SIGNALS;
	pthread_attr_t attributes;
	sigset_t blocked, before;
	int r;

	sigfillset(&blocked);
	for (size_t i = 0; i < COUNT_OF(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	r = pthread_create(thread, &attributes, run, arg);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (r)
		return fail(-r, "cannot start a thread: %s", strerror(r));
	pthread_setname_np(*thread, name);
	return 0;
}
