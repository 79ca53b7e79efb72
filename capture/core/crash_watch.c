#include "capture/core/crash_watch.h"

#include "capture/core/gpu_devices.h"
#include "capture/core/message.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#define DUMPS "sys/class/devcoredump"
#define LOOK_EVERY_NS NS_PER_S
#define SAVE_DELAY_NS (50 * NS_PER_MS)
#define WRITE_WAIT_NS (5 * NS_PER_S)
#define STOP_WAIT_S 10

static int64_t elapsed_ns(const struct crash_watch *watch)
{
	return now_ns() - watch->samplers->start_ns;
}

/* Notes a dump in the run's log. Returns false if it is known not to be a GPU's or an NPU's. */
static bool note_dump(struct crash_watch *watch, int dump_fd, const char *name, bool earlier)
{
	int device_fd = openat(dump_fd, "failing_device", O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct file_name device = link_basename(dump_fd, "failing_device");
	struct file_name driver = link_basename(device_fd, "driver");
	const char *class = !device.text[0]	       ? "unknown"
			    : device_is_gpu(device_fd) ? "gpu"
						       : "other";
	char note[3 * NAME_MAX];

	if (device_fd >= 0)
		close(device_fd);
	snprintf(note, sizeof(note), "device: %s\ndriver: %s\nclass: %s\nearlier: %d\n",
		 device.text, driver.text, class, earlier);
	run_log_crash_dump(watch->samplers->log, name, note);
	return strcmp(class, "other") != 0;
}

static void take_dump(struct crash_watch *watch, int folder_fd, const char *name, bool earlier)
{
	int dump_fd = openat(folder_fd, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool is_ours;

	if (dump_fd < 0)
		return;
	is_ours = note_dump(watch, dump_fd, name, earlier);
	close(dump_fd);
	if (is_ours && !earlier) {
		spool_sync(watch->samplers->spool);
		ring_keeper_note_fault(&watch->keeper, elapsed_ns(watch));
	}
	if (is_ours && watch->sink->ring)
		snapshot_apply(&watch->uncopied, &(struct record){ RECORD_NOTE, name }, NULL);
}

/* A dump can take long to read, and lasts for minutes. So this comes after the ring is saved. */
static void copy_dumps(struct crash_watch *watch, bool earlier)
{
	const struct entry *entry;

	snapshot_each(entry, &watch->uncopied, "") {
		char path[sizeof(DUMPS "//data") + NAME_MAX];

		snprintf(path, sizeof(path), DUMPS "/%s/data", entry->name);
		ring_keeper_copy_dump(&watch->keeper, watch->root_fd, path, earlier);
	}
	snapshot_free(&watch->uncopied);
}

/* Lists the dumps into @present. Returns NULL if there is no such folder, or it cannot be read. */
static DIR *list_dumps(const struct crash_watch *watch, struct snapshot *present)
{
	int fd = openat(watch->root_fd, DUMPS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (fd >= 0 && !folder)
		close(fd);
	/* The dumps are directories; beside them stands the file "disabled". */
	while (folder && (entry = readdir(folder)))
		if (entry->d_name[0] != '.' && strcmp(entry->d_name, "disabled") != 0)
			snapshot_apply(present, &(struct record){ RECORD_NOTE, entry->d_name },
				       NULL);
	return folder;
}

static void look_for_dumps(struct crash_watch *watch, bool earlier)
{
	struct snapshot present = { 0 };
	DIR *folder = list_dumps(watch, &present);
	const struct entry *entry;

	if (!folder)
		return;
	snapshot_each(entry, &present, "")
		if (!snapshot_get(&watch->known, entry->name))
			take_dump(watch, dirfd(folder), entry->name, earlier);
	snapshot_each(entry, &watch->known, "")
		if (!snapshot_get(&present, entry->name))
			run_log_crash_dump(watch->samplers->log, entry->name, NULL);
	closedir(folder);
	snapshot_free(&watch->known);
	watch->known = present;
}

/* Waits until a time in the run, or its end. Returns whether the run is ending. */
static bool wait_until(struct crash_watch *watch, int64_t t_ns)
{
	int64_t deadline_ns = watch->samplers->start_ns + t_ns - suspended_ns();
	bool stopping;

	monitor_lock(&watch->monitor);
	while (!watch->stopping && monitor_wait(&watch->monitor, deadline_ns))
		;
	stopping = watch->stopping;
	monitor_unlock(&watch->monitor);
	return stopping;
}

static void save_ring(struct crash_watch *watch)
{
	int64_t interval_ns = watch->samplers->options->interval_ns;

	/* We woke at a deadline. A second sample at once would make a uselessly short interval. */
	wait_until(watch, elapsed_ns(watch) + MIN(interval_ns / 2, SAVE_DELAY_NS));
	samplers_sample_now(watch->samplers, NULL);
	spool_flush(watch->samplers->spool);
	sink_wait(watch->sink, deadline_in(WRITE_WAIT_NS));
	ring_keeper_save(&watch->keeper, elapsed_ns(watch));
}

static void *watch_for_dumps(void *arg)
{
	struct crash_watch *watch = arg;
	int64_t look_ns = 0;

	copy_dumps(watch, true);
	for (bool last = false; !last;) {
		/* We wake at whole seconds, when the samplers do, so that the CPU wakes only once.
		 */
		look_ns = (MAX(look_ns, elapsed_ns(watch)) / LOOK_EVERY_NS + 1) * LOOK_EVERY_NS;
		last = wait_until(watch, look_ns);
		look_for_dumps(watch, false);
		if (atomic_exchange(&watch->samplers->saw_fault, false))
			ring_keeper_note_fault(&watch->keeper, elapsed_ns(watch));
		if (watch->sink->ring && ring_keeper_wants_save(&watch->keeper, elapsed_ns(watch)))
			save_ring(watch);
		copy_dumps(watch, false);
	}
	snapshot_free(&watch->known);
	return NULL;
}

int crash_watch_start(struct crash_watch *watch, struct samplers *samplers, struct sink *sink,
		      int root_fd)
{
	int r;

	*watch = (struct crash_watch){ samplers, sink, root_fd, .keeper = { sink->ring } };
	monitor_init(&watch->monitor);
	look_for_dumps(watch, true);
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
