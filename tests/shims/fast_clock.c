/* Makes the boot and monotonic clocks run SPEED times as fast, for a long run in a short time. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#define SPEED 50
#define NS_PER_S INT64_C(1000000000)

static __typeof__(clock_gettime) *real_gettime;
static __typeof__(pthread_cond_timedwait) *real_wait;
static __typeof__(timerfd_settime) *real_settime;
static int64_t origin_ns;

static int64_t to_ns(const struct timespec *time)
{
	return time->tv_sec * NS_PER_S + time->tv_nsec;
}

static struct timespec scaled(const struct timespec *time, int64_t times, int64_t over)
{
	int64_t ns = origin_ns + (to_ns(time) - origin_ns) * times / over;

	return (struct timespec){ ns / NS_PER_S, ns % NS_PER_S };
}

__attribute__((constructor)) static void start(void)
{
	struct timespec now;

	real_gettime = dlsym(RTLD_NEXT, "clock_gettime");
	real_wait = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
	real_settime = dlsym(RTLD_NEXT, "timerfd_settime");
	real_gettime(CLOCK_BOOTTIME, &now);
	origin_ns = to_ns(&now);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	int r = real_gettime(clock_id, tp);

	if (clock_id == CLOCK_BOOTTIME || clock_id == CLOCK_MONOTONIC ||
	    clock_id == CLOCK_MONOTONIC_COARSE)
		*tp = scaled(tp, SPEED, 1);
	return r;
}

int pthread_cond_timedwait(pthread_cond_t *cond, pthread_mutex_t *mutex,
			   const struct timespec *abstime)
{
	struct timespec deadline = scaled(abstime, 1, SPEED);

	return real_wait(cond, mutex, &deadline);
}

int timerfd_settime(int ufd, int flags, const struct itimerspec *utmr, struct itimerspec *otmr)
{
	struct itimerspec timer = *utmr;

	if (flags == TFD_TIMER_ABSTIME)
		timer.it_value = scaled(&utmr->it_value, 1, SPEED);
	return real_settime(ufd, flags, &timer, otmr);
}

int usleep(useconds_t useconds)
{
	int64_t ns = useconds * INT64_C(1000) / SPEED;

	return nanosleep(&(struct timespec){ ns / NS_PER_S, ns % NS_PER_S }, NULL);
}
