/*
 * Stands in for perf_event_open() and its counters. $FAKE_PERF names a file of rules, one a line:
 *
 *   type=20 config=0x70f000000483 cpu=28 rate=1e6 share=0.5
 *
 * An event takes the first rule all of whose type, config, config1, config2, config3 and cpu it
 * matches; without one it counts nothing. The rest of a rule says what happens:
 *
 *   rate=R    it counts R a second while it has a counter
 *   share=S   it has a counter for this share of the time (default 1; the leader's holds)
 *   level=N   it reads N, as a .snapshot event does
 *   error=E   opening it fails with errno E
 *   room=N    opening it fails with EINVAL if its group already has N events
 *   stop=1    it stops for good and its group is dissolved, as when its CPU goes offline
 *
 * Replace the file by rename() to change the rules; they hold from each counter's previous read.
 * Each open is appended to $FAKE_PERF_LOG, if set, as KEY=VALUE words; `group` numbers the groups.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define MAX_FDS 65536
#define MAX_MEMBERS 64
/*
 * On a busy machine two reads can be so close that whole counts would give a coarse rate, so a read
 * waits until this long after the last. On the stepped clock, the test decides that distance.
 */
#define LEAST_GAP_NS 2000000
#define CONFIG3_OFFSET 128
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

enum key {
	TYPE,
	CONFIG,
	CONFIG1,
	CONFIG2,
	CONFIG3,
	CPU,
	KEYS
};
enum effect {
	RATE,
	SHARE,
	LEVEL,
	ERROR,
	ROOM,
	STOP,
	EFFECTS
};

static const char *const key_names[] = { "type", "config", "config1", "config2", "config3", "cpu" };
static const char *const effect_names[] = { "rate", "share", "level", "error", "room", "stop" };

struct rule {
	bool wants[KEYS];
	uint64_t keys[KEYS];
	double effects[EFFECTS];
};

struct event {
	uint64_t keys[KEYS];
	double value;
	/* The rest is used in a group's leader. */
	int group;
	struct event *members[MAX_MEMBERS];
	size_t count;
	int64_t read_ns, enabled_ns, running_ns;
	bool counting, stopped;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct event *) events[MAX_FDS];
static struct rule *rules;
static size_t rule_count;

static int64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void parse_rule(char *line, struct rule *rule)
{
	char *rest, *value;

	*rule = (struct rule){ .effects[SHARE] = 1 };
	for (char *word = strtok_r(line, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
		value = word + strcspn(word, "=");
		if (*value)
			*value++ = 0;
		for (int i = 0; i < KEYS; i++) {
			if (!strcmp(word, key_names[i])) {
				rule->wants[i] = true;
				rule->keys[i] = strtoull(value, NULL, 0);
			}
		}
		for (int i = 0; i < EFFECTS; i++)
			if (!strcmp(word, effect_names[i]))
				rule->effects[i] = strtod(value, NULL);
	}
}

static void load_rules(void)
{
	static struct stat loaded;
	const char *path = getenv("FAKE_PERF");
	struct stat now;
	char line[512];
	FILE *file;

	if (!path || stat(path, &now) < 0 ||
	    (now.st_ino == loaded.st_ino && now.st_size == loaded.st_size &&
	     !memcmp(&now.st_mtim, &loaded.st_mtim, sizeof(now.st_mtim))))
		return;
	file = fopen(path, "re");
	if (!file)
		return;
	loaded = now;
	for (rule_count = 0; fgets(line, sizeof(line), file);) {
		if (!strchr(line, '='))
			continue;
		rules = reallocarray(rules, rule_count + 1, sizeof(*rules));
		if (!rules)
			abort();
		parse_rule(line, &rules[rule_count++]);
	}
	fclose(file);
}

static const double *effects_on(const struct event *event)
{
	static const double nothing[EFFECTS] = { [SHARE] = 1 };

	for (size_t r = 0; r < rule_count; r++) {
		int i = 0;

		while (i < KEYS && (!rules[r].wants[i] || rules[r].keys[i] == event->keys[i]))
			i++;
		if (i == KEYS)
			return rules[r].effects;
	}
	return nothing;
}

static struct event *event_at(long fd)
{
	return fd >= 0 && fd < MAX_FDS ? events[fd] : NULL;
}

static void log_open(const struct event *event, int group, int error)
{
	const char *path = getenv("FAKE_PERF_LOG");
	FILE *file = path ? fopen(path, "ae") : NULL;

	if (!file)
		return;
	for (int i = 0; i < KEYS; i++)
		fprintf(file, i == TYPE || i == CPU ? "%s=%" PRIu64 " " : "%s=0x%" PRIx64 " ",
			key_names[i], event->keys[i]);
	fprintf(file, "group=%d error=%d\n", group, error);
	fclose(file);
}

static int refusal(const struct perf_event_attr *attr, const struct event *event,
		   const struct event *leader)
{
	const double *effects = effects_on(event);

	if (effects[ERROR])
		return (int)effects[ERROR];
	if (attr->exclude_user || attr->exclude_kernel || attr->exclude_guest ||
	    leader->keys[CPU] != event->keys[CPU] || leader->count == MAX_MEMBERS ||
	    (effects[ROOM] && (double)leader->count >= effects[ROOM]))
		return EINVAL;
	return 0;
}

/* A descriptor or a negative errno. */
static int open_event(const struct perf_event_attr *attr, int cpu, int leader_fd)
{
	static int groups;
	struct event *event = calloc(1, sizeof(*event)), *leader = event_at(leader_fd);
	int error, fd = -1;

	if (!event)
		return -ENOMEM;
	*event = (struct event){
		.keys = { attr->type, attr->config, attr->config1, attr->config2, 0, cpu },
		.read_ns = clock_ns(),
		.counting = !attr->disabled,
	};
	if (attr->size > CONFIG3_OFFSET)
		memcpy(&event->keys[CONFIG3], (const char *)attr + CONFIG3_OFFSET, 8);
	if (!leader) {
		leader = event;
		event->group = groups++;
	}
	load_rules();
	error = refusal(attr, event, leader);
	if (!error) {
		fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
		error = fd < 0 || fd >= MAX_FDS ? EMFILE : 0;
	}
	log_open(event, leader->group, error);
	if (error) {
		free(event);
		return -error;
	}
	leader->members[leader->count++] = event;
	events[fd] = event;
	return fd;
}

static void advance(struct event *leader)
{
	int64_t now = clock_ns(), passed_ns = now - leader->read_ns, running_ns;

	load_rules();
	leader->read_ns = now;
	leader->stopped |= effects_on(leader)[STOP] != 0;
	if (leader->stopped || !leader->counting)
		return;
	running_ns = (int64_t)((double)passed_ns * effects_on(leader)[SHARE]);
	leader->enabled_ns += passed_ns;
	leader->running_ns += running_ns;
	for (size_t i = 0; i < leader->count; i++) {
		struct event *member = leader->members[i];
		const double *effects = effects_on(member);

		member->value += effects[RATE] * (double)running_ns / 1e9;
		if (effects[LEVEL])
			member->value = effects[LEVEL];
	}
}

long syscall(long sysno, ...)
{
	long args[6];
	va_list list;
	void *attr;
	int fd;

	va_start(list, sysno);
	attr = va_arg(list, void *);
	for (int i = 1; i < 6; i++)
		args[i] = va_arg(list, long);
	va_end(list);
	if (sysno != SYS_perf_event_open)
		return REAL(syscall)(sysno, attr, args[1], args[2], args[3], args[4], args[5]);
	pthread_mutex_lock(&lock);
	fd = open_event(attr, (int)args[2], (int)args[3]);
	pthread_mutex_unlock(&lock);
	if (fd < 0)
		errno = -fd;
	return fd < 0 ? -1 : fd;
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
	struct event *leader = event_at(fd);
	uint64_t words[3 + MAX_MEMBERS];
	size_t size;

	if (!leader)
		return REAL(read)(fd, buf, nbytes);
	while (!getenv("STEPPED_CLOCK") && clock_ns() - leader->read_ns < LEAST_GAP_NS)
		usleep(LEAST_GAP_NS / 4000);
	pthread_mutex_lock(&lock);
	advance(leader);
	words[0] = leader->stopped ? 1 : leader->count;
	words[1] = leader->enabled_ns;
	words[2] = leader->running_ns;
	for (size_t i = 0; i < leader->count; i++)
		words[3 + i] = (uint64_t)leader->members[i]->value;
	pthread_mutex_unlock(&lock);
	size = (3 + words[0]) * sizeof(words[0]);
	if (size > nbytes) {
		errno = ENOSPC;
		return -1;
	}
	memcpy(buf, words, size);
	return (ssize_t)size;
}

/* What read() becomes under _FORTIFY_SOURCE. */
ssize_t __read_chk(int fd, void *buf, size_t nbytes, size_t buflen)
{
	if (nbytes > buflen)
		abort();
	return read(fd, buf, nbytes);
}

int ioctl(int fd, unsigned long request, ...)
{
	struct event *leader = event_at(fd);
	va_list list;
	void *arg;

	va_start(list, request);
	arg = va_arg(list, void *);
	va_end(list);
	if (!leader)
		return REAL(ioctl)(fd, request, arg);
	leader->counting = request == PERF_EVENT_IOC_ENABLE;
	leader->read_ns = clock_ns();
	return 0;
}

int close(int fd)
{
	if (event_at(fd))
		free(atomic_exchange(&events[fd], NULL));
	return REAL(close)(fd);
}
