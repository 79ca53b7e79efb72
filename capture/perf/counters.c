#include "capture/perf/counters.h"

#include "format/perf/hisilicon.h"
#include "format/perf/refusal.h"
#include "format/perf/terms.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Headers before Linux 6.3 lack config3, which follows the 128 bytes that they know. */
union open_attr {
	struct perf_event_attr known;
	uint64_t words[17];
};

#define CONFIG3_WORD 16

static int open_event(const struct pmu_attr *event, int cpu, int leader)
{
	union open_attr attr;
	long fd;

	/* No exclude_* bit is set: uncore drivers refuse them all. */
	memset(&attr, 0, sizeof(attr));
	attr.known.size = sizeof(attr);
	attr.known.type = event->type;
	attr.known.config = event->config[0];
	attr.known.config1 = event->config[1];
	attr.known.config2 = event->config[2];
	attr.words[CONFIG3_WORD] = event->config[3];
	attr.known.read_format =
		PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	/* The members start together, once all have joined. */
	attr.known.disabled = leader < 0;
	fd = syscall(SYS_perf_event_open, &attr, -1L, (long)cpu, (long)leader,
		     (unsigned long)PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

int counters_probe(const struct pmu_attr *attr, int cpu)
{
	int fd = open_event(attr, cpu, -1);

	return fd < 0 ? fd : close(fd);
}

static void group_free(struct counter_group *group)
{
	if (!group)
		return;
	while (group->count)
		close(group->fds[--group->count]);
	free(group->record);
	free(group);
}

static int group_start(struct counter_group *group, const struct group_event *events, size_t count)
{
	while (group->count < count) {
		int fd = open_event(&events[group->count].attr, group->cpu,
				    group->count ? group->fds[0] : -1);

		if (fd < 0)
			return fd;
		group->fds[group->count++] = fd;
	}
	return ioctl(group->fds[0], PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
}

static const char *reason(const struct snapshot *snapshot, const struct group_event *event,
			  bool joined, int code)
{
	const char *fault = code == -EINVAL ? hisilicon_fault(snapshot, event) : NULL;

	if (code == -ENOENT && event->attr.type != PERF_TYPE_SOFTWARE &&
	    !pmu_file(snapshot, event->pmu, "type").data)
		return "this machine has no PMU for processor events, as is usual in a virtual "
		       "machine; cpu-clock and the other software events work without one";
	return fault ? fault : refusal_reason(-code, &event->attr, joined);
}

static void explain(const struct source *source, const struct group_event *event, bool joined,
		    int cpu, int code, struct error *error)
{
	struct buffer name = { 0 };

	if (event->text.size) {
		buffer_add(&name, event->text.data, event->text.size);
	} else {
		buffer_printf(&name, "%s/", event->pmu);
		terms_decode(&name, &source->snapshot, event->pmu, &event->attr);
		buffer_add(&name, "/", 1);
	}
	error_print(error, "cannot count %.200s on CPU %d: %s", buffer_text(&name), cpu,
		    reason(&source->snapshot, event, joined, code));
	buffer_free(&name);
}

static int record_note(struct source *source, const char *name, int cpu, uint64_t serial,
		       const struct group_event *events, size_t count)
{
	char record[RECORD_MAX_NAME];
	struct buffer note = { 0 };
	int r;

	snprintf(record, sizeof(record), GROUP_NOTE "%s", name);
	group_note_print(&note, cpu, serial, events, count);
	r = note.failed ? -ENOMEM : 0;
	if (!r)
		source_update(source, RECORD_NOTE, record, buffer_span(&note));
	buffer_free(&note);
	return r;
}

int counters_open(struct counters *counters, struct source *source, const char *name, int cpu,
		  const struct group_event *events, size_t count, struct error *error)
{
	struct counter_group *group = calloc(1, sizeof(*group) + count * sizeof(group->fds[0]));
	char record[RECORD_MAX_NAME];
	int r;

	snprintf(record, sizeof(record), GROUP_COUNTS "%s", name);
	if (group)
		group->record = strdup(record);
	if (!group || !group->record ||
	    ARRAY_RESERVE(counters->groups, counters->groups.count + 1) < 0 ||
	    record_note(source, name, cpu, ++counters->serial, events, count) < 0) {
		group_free(group);
		return error_set(error, -ENOMEM, "out of memory");
	}
	group->cpu = cpu;
	r = group_start(group, events, count);
	if (r < 0) {
		const struct group_event *refused = &events[group->count % count];

		/*
		 * If the kernel accepts the event on its own, the cause is its being in this group.
		 */
		explain(source, refused, refused != events && !counters_probe(&refused->attr, cpu),
			cpu, r, error);
		group_free(group);
		source_error(source, record, r);
		return r;
	}
	/* A reading of an earlier open must not stay beside the new note. */
	source_gone(source, record);
	counters->groups.items[counters->groups.count++] = group;
	return 0;
}

/* Like perf's clock, this one stands still in a suspend. */
static int64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void group_read(struct counter_group *group, struct source *source, int64_t before_ns)
{
	uint64_t words[GROUP_WORD_VALUES + GROUP_MAX_EVENTS];
	size_t whole = (GROUP_WORD_VALUES + group->count) * sizeof(words[0]);
	ssize_t size = read(group->fds[0], words, whole);

	if (size < (ssize_t)(GROUP_WORD_VALUES * sizeof(words[0]))) {
		/* End of file means that the kernel has put the event in its error state. */
		source_error(source, group->record, size < 0 ? -errno : -ENODEV);
		group->stalled = true;
		return;
	}
	source_put_words(source, RECORD_COUNTS, group->record, words, size / sizeof(words[0]));
	/*
	 * We measure from just after the previous read to just before this one. That is never
	 * longer than the time between the reads, so a delay of our thread cannot look like a
	 * stall.
	 */
	group->stalled = (size_t)size < whole ||
			 (group->read_ns &&
			  group_fell_behind(words[GROUP_WORD_ENABLED_NS] - group->enabled_ns,
					    before_ns - group->read_ns));
	group->enabled_ns = words[GROUP_WORD_ENABLED_NS];
}

size_t counters_read(struct counters *counters, struct source *source, size_t first)
{
	int64_t now = monotonic_ns();
	size_t stalled = 0;

	for (size_t i = first; i < counters->groups.count; i++) {
		struct counter_group *group = counters->groups.items[i];

		group_read(group, source, now);
		group->read_ns = now = monotonic_ns();
		stalled += group->stalled;
	}
	return stalled;
}

void counters_close(struct counters *counters, struct source *source,
		    bool (*unwanted)(const struct counter_group *group, void *arg), void *arg)
{
	size_t kept = 0;

	for (size_t i = 0; i < counters->groups.count; i++) {
		struct counter_group *group = counters->groups.items[i];

		if (unwanted(group, arg)) {
			counters_forget(source, group->record + strlen(GROUP_COUNTS));
			group_free(group);
		} else {
			counters->groups.items[kept++] = group;
		}
	}
	counters->groups.count = kept;
}

void counters_forget(struct source *source, const char *name)
{
	char record[RECORD_MAX_NAME];

	snprintf(record, sizeof(record), GROUP_COUNTS "%s", name);
	source_gone(source, record);
	snprintf(record, sizeof(record), GROUP_NOTE "%s", name);
	source_gone(source, record);
}

void counters_free(struct counters *counters)
{
	for (size_t i = 0; i < counters->groups.count; i++)
		group_free(counters->groups.items[i]);
	free(counters->groups.items);
	*counters = (struct counters){ 0 };
}
