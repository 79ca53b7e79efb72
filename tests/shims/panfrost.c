/*
 * Stands in for Panfrost's ioctls. A render node is a plain file of "key value" lines, read anew
 * at each call (tests/mali.py writes it), and each call is logged to NODE.log.
 *
 * Word W of block B counts B * 64 + W for each tick of 10 us.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define TICK_NS 10000
#define WORDS 64
#define MAX_FDS 1024

struct version {
	int numbers[3];
	struct {
		size_t size;
		char *text;
	} name, date, description;
};

struct get_param {
	uint32_t param, pad;
	uint64_t value;
};

struct dump {
	uint64_t buffer;
	uint32_t state, pad;
};

/* @sampled and @ticks are what the GPU's buffer holds. */
static struct {
	int64_t cleared, sampled, ticks;
} counters[MAX_FDS];

static uint64_t setting(int fd, const char *key)
{
	char text[1024] = "\n", wanted[40];
	const char *found;

	if (pread(fd, text + 1, sizeof(text) - 2, 0) < 0)
		abort();
	snprintf(wanted, sizeof(wanted), "\n%s ", key);
	found = strstr(text, wanted);
	return found ? strtoull(found + strlen(wanted), NULL, 0) : 0;
}

static void log_call(int fd, const char *call, int64_t number)
{
	char link[40], path[PATH_MAX] = "";
	ssize_t size;
	int log;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	size = readlink(link, path, sizeof(path) - sizeof(".log"));
	if (size < 0)
		abort();
	memcpy(path + size, ".log", sizeof(".log"));
	log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
	dprintf(log, "%s %lld\n", call, (long long)number);
	close(log);
}

/* A suspend is faked by setting CLOCK_MONOTONIC back: unlike CLOCK_BOOTTIME, it stops in one. */
static _Atomic int slept_s;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	__typeof__(&clock_gettime) real = dlsym(RTLD_NEXT, "clock_gettime");
	int r = real(clock_id, tp);

	if (clock_id == CLOCK_MONOTONIC)
		tp->tv_sec -= slept_s;
	return r;
}

static int64_t now_ticks(void)
{
	struct timespec now;

	clock_gettime(CLOCK_BOOTTIME, &now);
	return (now.tv_sec * INT64_C(1000000000) + now.tv_nsec) / TICK_NS;
}

static int get_version(int fd, struct version *version)
{
	const char *name = setting(fd, "foreign") ? "rockchip" : "panfrost";

	if (version->name.text)
		memcpy(version->name.text, name, version->name.size);
	else
		log_call(fd, "open", 0);
	version->name.size = strlen(name);
	version->date.size = version->description.size = 1;
	return 0;
}

static int get_param(int fd, struct get_param *request)
{
	char key[24];

	snprintf(key, sizeof(key), "param%u", request->param);
	request->value = setting(fd, key);
	return 0;
}

static int enable(int fd, const uint32_t *on)
{
	int error = (int)setting(fd, "enable_errno");

	if (!error && !*on)
		error = EINVAL;
	if (!error && flock(fd, LOCK_EX | LOCK_NB) < 0)
		error = EBUSY;
	log_call(fd, *on ? "enable" : "disable", error);
	counters[fd].cleared = now_ticks();
	return error;
}

static int dump(int fd, struct dump *request)
{
	static unsigned dumps;
	uint32_t *words = (uint32_t *)(uintptr_t)request->buffer; /* NOLINT(performance-*) */
	int faulty = ++dumps == setting(fd, "fault_at");
	uint64_t size = setting(fd, "size");
	int64_t now = now_ticks();

	if (faulty && setting(fd, "stop")) {
		/* The kernel samples the counters, sleeps, is stopped, and restarts the call. */
		usleep(100);
		log_call(fd, "stopping", 0);
		raise(SIGSTOP);
		counters[fd].cleared = now_ticks() - 1;
		now = now_ticks();
	}
	if (faulty && setting(fd, "cancelled_stop")) {
		kill(getpid(), SIGCONT);
		counters[fd].cleared = now - 1;
	}
	if (!(faulty && setting(fd, "repeat"))) {
		counters[fd].ticks = now - counters[fd].cleared;
		counters[fd].sampled = now;
	}
	counters[fd].cleared = now;
	if (faulty && setting(fd, "sleep_us"))
		usleep(setting(fd, "sleep_us"));
	if (faulty && setting(fd, "dump_errno"))
		return (int)setting(fd, "dump_errno");
	if (faulty) {
		request->state = setting(fd, "state");
		slept_s = (int)setting(fd, "suspend_s");
	}

	for (uint64_t i = 0; i < size / sizeof(*words); i++)
		words[i] = i % WORDS == 2 ? 0xffff : i * counters[fd].ticks;
	words[0] = counters[fd].sampled;
	log_call(fd, "dump", counters[fd].ticks);
	return 0;
}

int ioctl(int fd, unsigned long request, ...)
{
	int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
	va_list args;
	void *arg;

	va_start(args, request);
	arg = va_arg(args, void *);
	va_end(args);
	if (_IOC_TYPE(request) != 'd' || fd < 0 || fd >= MAX_FDS)
		return real(fd, request, arg);

	if (_IOC_NR(request) == 0x00)
		errno = get_version(fd, arg);
	else if (_IOC_NR(request) == 0x44)
		errno = get_param(fd, arg);
	else if (_IOC_NR(request) == 0x46)
		errno = enable(fd, arg);
	else if (_IOC_NR(request) == 0x47)
		errno = dump(fd, arg);
	else
		errno = ENOTTY;
	return errno ? -1 : 0;
}
