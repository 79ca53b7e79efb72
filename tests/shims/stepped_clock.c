/*
 * Stops pcap-rec's clocks, so that time passes only when a test says so. tests/stepped.py is the
 * other half, and docs/testing.md shows how to use the two.
 *
 * $STEPPED_CLOCK is the number of a descriptor that leads to the test. The test sends the new time
 * since boot. The shim sets the clocks to it, ends each timed wait that is then due, and answers
 * with the earliest deadline that is left. Both numbers are nanoseconds in an int64_t.
 *
 * The timed waits are pthread_cond_timedwait(), usleep(), nanosleep() and one absolute timerfd.
 * CPU clocks and the timeout of poll() stay real. Other programs that inherit the shim, such as a
 * wrapper around the recorder or the command that it runs, keep the real clocks.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_S INT64_C(1000000000)
#define NEVER INT64_MAX
#define MAX_WAITS 64
#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

/* A thread in a timed wait. The slot is free if @cond is NULL. */
struct timed_wait {
	pthread_cond_t *cond;
	pthread_mutex_t *mutex;
	int64_t deadline_ns;
};

static bool stepped;
static int test_fd;
static _Atomic int64_t now_ns; /* the boot and the monotonic clock alike */
static int64_t boot_unix_ns;

/* Guards the waits and the timer. It is taken after the mutex of a wait, never before. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct timed_wait waits[MAX_WAITS];
static int timer_fd;
static int64_t timer_ns = NEVER;

static int64_t to_ns(const struct timespec *time)
{
	return time->tv_sec * NS_PER_S + time->tv_nsec;
}

static struct timespec from_ns(int64_t ns)
{
	return (struct timespec){ ns / NS_PER_S, ns % NS_PER_S };
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	if (stepped && (clock_id == CLOCK_BOOTTIME || clock_id == CLOCK_MONOTONIC))
		*tp = from_ns(now_ns);
	else if (stepped && clock_id == CLOCK_REALTIME)
		*tp = from_ns(boot_unix_ns + now_ns);
	else
		return NEXT(clock_gettime)(clock_id, tp);
	return 0;
}

/* Returns the slot, or NULL if the deadline has passed. */
static struct timed_wait *add_wait(struct timed_wait wait)
{
	struct timed_wait *slot = NULL;

	pthread_mutex_lock(&lock);
	if (now_ns < wait.deadline_ns) {
		for (slot = waits; slot->cond;)
			if (++slot == waits + MAX_WAITS)
				abort();
		*slot = wait;
	}
	pthread_mutex_unlock(&lock);
	return slot;
}

/* By the clock that the recorder sees: another shim may set that back, to fake a suspend. */
static int64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return to_ns(&now);
}

/* @abstime is taken to be on the monotonic clock, as all the recorder's deadlines are. */
int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
			   const struct timespec *abstime)
{
	struct timed_wait *slot;
	int64_t deadline_ns;

	if (!stepped)
		return NEXT(pthread_cond_timedwait)(cond, mutex, abstime);
	deadline_ns = now_ns + to_ns(abstime) - monotonic_ns();
	slot = add_wait((struct timed_wait){ cond, mutex, deadline_ns });
	if (slot) {
		pthread_cond_wait(cond, mutex); /* NOLINT(*-spuriously-wake-up-*): callers loop */
		pthread_mutex_lock(&lock);
		slot->cond = NULL;
		pthread_mutex_unlock(&lock);
	}
	return now_ns < deadline_ns ? 0 : ETIMEDOUT;
}

int nanosleep(const struct timespec *requested_time, struct timespec *remaining)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
	struct timespec deadline = from_ns(monotonic_ns() + to_ns(requested_time));

	if (!stepped)
		return NEXT(nanosleep)(requested_time, remaining);
	pthread_mutex_lock(&mutex);
	while (pthread_cond_timedwait(&cond, &mutex, &deadline) == 0)
		;
	pthread_mutex_unlock(&mutex);
	return 0;
}

int usleep(useconds_t useconds)
{
	struct timespec time = from_ns(useconds * INT64_C(1000));

	return nanosleep(&time, NULL);
}

/* Under the lock. The kernel fires a timer by an interrupt, so wait until that has happened. */
static void fire_timer_if_due(void)
{
	if (now_ns < timer_ns)
		return;
	timer_ns = NEVER;
	NEXT(timerfd_settime)(timer_fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL);
	while (poll(&(struct pollfd){ timer_fd, POLLIN }, 1, 0) == 0)
		;
}

int timerfd_settime(int ufd, int flags, const struct itimerspec *utmr, struct itimerspec *otmr)
{
	int r;

	if (!stepped || flags != TFD_TIMER_ABSTIME)
		return NEXT(timerfd_settime)(ufd, flags, utmr, otmr);
	pthread_mutex_lock(&lock);
	r = NEXT(timerfd_settime)(ufd, 0, &(struct itimerspec){ 0 }, otmr);
	timer_fd = ufd;
	timer_ns = to_ns(&utmr->it_value) ?: NEVER;
	fire_timer_if_due();
	pthread_mutex_unlock(&lock);
	return r;
}

/* Returns the earliest deadline that is left. */
static int64_t set_time(int64_t ns)
{
	struct timed_wait seen[MAX_WAITS];
	int64_t next_ns;

	pthread_mutex_lock(&lock);
	now_ns = ns;
	fire_timer_if_due();
	next_ns = timer_ns;
	memcpy(seen, waits, sizeof(seen));
	pthread_mutex_unlock(&lock);

	for (struct timed_wait *wait = seen; wait < seen + MAX_WAITS; wait++) {
		if (wait->cond && wait->deadline_ns > ns) {
			next_ns = MIN(next_ns, wait->deadline_ns);
		} else if (wait->cond) {
			pthread_mutex_lock(wait->mutex);
			pthread_cond_broadcast(wait->cond);
			pthread_mutex_unlock(wait->mutex);
		}
	}
	return next_ns;
}

/* Answers one message from the test. Returns false if the test has gone. */
static bool serve_once(void)
{
	int64_t ns;

	if (recv(test_fd, &ns, sizeof(ns), 0) != sizeof(ns))
		return false;
	ns = set_time(ns);
	return send(test_fd, &ns, sizeof(ns), MSG_NOSIGNAL) == sizeof(ns);
}

static void *serve(void *unused)
{
	while (serve_once())
		;
	_exit(1); /* nothing else would ever move the clocks */
}

__attribute__((constructor)) static void start(void)
{
	const char *number = getenv("STEPPED_CLOCK");
	struct timespec unix_time;
	sigset_t all, before;
	pthread_t thread;

	if (!number || !*number || strcmp(program_invocation_short_name, "pcap-rec") != 0)
		return;
	test_fd = (int)strtol(number, NULL, 10);
	/* Emptied, not removed: other shims look for it. */
	setenv("STEPPED_CLOCK", "", true);
	if (fcntl(test_fd, F_SETFD, FD_CLOEXEC) < 0 || !serve_once())
		abort();
	clock_gettime(CLOCK_REALTIME, &unix_time);
	boot_unix_ns = to_ns(&unix_time) - now_ns;
	stepped = true;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (pthread_create(&thread, NULL, serve, NULL))
		abort();
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
