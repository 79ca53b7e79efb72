#include "capture/core/crash_watch.h"

#include "capture/core/message.h"
#include "capture/output/ring_save.h"
#include "format/ring.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>

#define LOOK_EVERY_NS NS_PER_S
#define WRITE_WAIT_NS (5 * NS_PER_S)
#define STOP_WAIT_S 10

/*
 * Returns whether a dump has appeared since the last call, and notes each such dump in the run's
 * log. With @quietly, it only remembers which dumps exist.
 */
static bool find_new_dumps(struct crash_watch *watch, bool quietly)
{
	int fd =
		openat(watch->root_fd, "sys/class/devcoredump", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	struct snapshot present = { 0 };
	const struct dirent *entry;
	bool found = false;

	while (folder && (entry = readdir(folder))) {
		/* The dumps are directories; beside them stands the file "disabled". */
		if (entry->d_name[0] == '.' || !strcmp(entry->d_name, "disabled"))
			continue;
		snapshot_apply(&present, &(struct record){ RECORD_NOTE, entry->d_name }, NULL);
		if (quietly || snapshot_get(&watch->known, entry->d_name))
			continue;
		run_log_crash_dump(watch->samplers->log, entry->d_name);
		found = true;
	}
	if (folder)
		closedir(folder);
	snapshot_free(&watch->known);
	watch->known = present;
	return found;
}

static void save_ring(struct crash_watch *watch)
{
	struct ring *ring = watch->sink->ring;
	uint64_t sequence;
	int r;

	samplers_sample_now(watch->samplers, NULL);
	spool_flush(watch->samplers->spool);
	sink_wait(watch->sink, deadline_in(WRITE_WAIT_NS));
	r = ring_save_inside(ring, &sequence);
	if (r < 0)
		message("a driver left a crash dump, but the ring cannot be saved: %s",
			strerror(-r));
	else
		message("a driver left a crash dump; saved %s/%s", ring_path(ring),
			ring_name(RING_SAVED, sequence).text);
}

static void *watch_for_dumps(void *arg)
{
	struct crash_watch *watch = arg;

	for (bool last = false; !last;) {
		monitor_lock(&watch->monitor);
		if (!watch->stopping)
			monitor_wait(&watch->monitor, deadline_in(LOOK_EVERY_NS));
		last = watch->stopping;
		monitor_unlock(&watch->monitor);
		if (find_new_dumps(watch, false))
			save_ring(watch);
	}
	snapshot_free(&watch->known);
	return NULL;
}

int crash_watch_start(struct crash_watch *watch, struct samplers *samplers, struct sink *sink,
		      int root_fd)
{
	int r;

	*watch = (struct crash_watch){ samplers, sink, root_fd };
	monitor_init(&watch->monitor);
	find_new_dumps(watch, true);
	r = thread_start(&watch->thread, "crash-watch", watch_for_dumps, watch);
	watch->started = r >= 0;
	return r;
}

bool crash_watch_stop(struct crash_watch *watch)
{
	struct timespec deadline = { time(NULL) + STOP_WAIT_S };

	if (!watch->started)
		return true;
	monitor_lock(&watch->monitor);
	watch->stopping = true;
	monitor_wake(&watch->monitor);
	monitor_unlock(&watch->monitor);
	return !pthread_timedjoin_np(watch->thread, NULL, &deadline);
}
