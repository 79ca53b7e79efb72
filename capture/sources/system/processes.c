#include "capture/sources/system/processes.h"

#include "format/gpu/process.h"
#include "format/system/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * A thread costs as much to read as a process. So we read them only at first, and then for
 * BUSY_HOLD_NS after each sample in which the process used a tenth of a CPU or more.
 */
#define BUSY_DIVISOR 10
#define BUSY_HOLD_NS (10 * NS_PER_S)
#define THREADS_MOST 1024

struct watched_process {
	int pid;
	uint64_t frame; /* the last one that wanted it */
	int64_t ticks, read_ns, busy_until_ns;
	int stat_fd;
};

struct process_path {
	char text[64];
};

static struct process_path path_of(int pid, const char *name)
{
	struct process_path path;

	snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, name);
	return path;
}

/* Leaves a line for each thread in processes->lines. Returns false unless it has all of them. */
static bool list_threads(struct processes *processes, struct source *source, int pid)
{
	int fd = source_open(source, O_RDONLY | O_DIRECTORY, "/proc/%d/task", pid);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	size_t count = 0;
	bool whole = true;

	if (!folder) {
		if (fd >= 0)
			close(fd);
		return false;
	}
	buffer_clear(&processes->lines);
	while (whole && (entry = readdir(folder))) {
		struct task_usage usage;
		char path[64];
		int64_t tid;
		int r;

		if (span_to_i64(span_of(entry->d_name), &tid) < 0)
			continue;
		snprintf(path, sizeof(path), "/proc/%d/task/%" PRId64 "/stat", pid, tid);
		r = system_read(source, path, READ_START, &processes->text);
		if (r == -ENOENT || r == -ESRCH)
			continue;
		whole = r >= 0 && proc_parse_task(buffer_span(&processes->text), &usage) &&
			++count <= THREADS_MOST;
		if (whole)
			buffer_printf(&processes->lines, "%" PRId64 ": %" PRId64 " %" PRId64 "\n",
				      tid, usage.user_ticks, usage.system_ticks);
	}
	closedir(folder);
	return whole && count && !processes->lines.failed;
}

static bool is_busy(struct watched_process *process, const struct source *source, int64_t ticks)
{
	int64_t least_ticks = (source->t_ns - process->read_ns) / (BUSY_DIVISOR * PROCESS_TICK_NS);

	if (ticks - process->ticks >= MAX(least_ticks, 1))
		process->busy_until_ns = source->t_ns + BUSY_HOLD_NS;
	process->ticks = ticks;
	process->read_ns = source->t_ns;
	return source->t_ns <= process->busy_until_ns;
}

/* stat holds memory addresses too, so we record only the fields that are needed. */
static void read_process(struct processes *processes, struct source *source,
			 struct watched_process *process)
{
	int pid = process->pid;
	int r = system_reread(source, path_of(pid, "stat").text, READ_START, &processes->text,
			      &process->stat_fd);
	struct task_usage usage;

	if (r < 0 || !proc_parse_task(buffer_span(&processes->text), &usage)) {
		source_gone_below(source, path_of(pid, "").text);
		return;
	}
	source_update(source, RECORD_FILE, path_of(pid, "comm").text, usage.comm);
	source_note(source, path_of(pid, "stat").text,
		    "start: %" PRId64 "\nuser: %" PRId64 "\nsystem: %" PRId64 "\nthreads: %" PRId64
		    "\nrss: %" PRId64 "\n",
		    usage.start_ticks, usage.user_ticks, usage.system_ticks, usage.threads,
		    usage.rss_pages);
	if (is_busy(process, source, usage.user_ticks + usage.system_ticks) && usage.threads > 1 &&
	    list_threads(processes, source, pid))
		source_update(source, RECORD_NOTE, path_of(pid, "task").text,
			      buffer_span(&processes->lines));
	else
		source_gone(source, path_of(pid, "task").text);
}

static struct watched_process *watch(struct processes *processes, const struct source *source,
				     int pid)
{
	struct watched_process *process = map_get(&processes->by_pid, MAP_KEY(pid));

	if (process)
		return process;
	process = malloc(sizeof(*process));
	if (!process)
		return NULL;
	*process = (struct watched_process){ pid, .ticks = INT64_MAX / 2, .read_ns = source->t_ns,
					     .busy_until_ns = source->t_ns };
	if (map_put(&processes->by_pid, MAP_KEY(process->pid), process) >= 0)
		return process;
	free(process);
	return NULL;
}

static void process_free(void *object)
{
	struct watched_process *process = object;

	system_release(&process->stat_fd);
	free(process);
}

/* Uses processes->wanted for the pids to forget, since a map must not change during a walk. */
static int forget_unwanted(struct processes *processes, struct source *source)
{
	struct pid_list *unwanted = &processes->wanted;
	const struct watched_process *process;

	unwanted->count = 0;
	for (size_t cursor = 0; (process = map_next(&processes->by_pid, &cursor));)
		if (process->frame != processes->frame && ARRAY_ADD(*unwanted, process->pid) < 0)
			return -ENOMEM;
	for (size_t i = 0; i < unwanted->count; i++) {
		source_gone_below(source, path_of(unwanted->items[i], "").text);
		process_free(map_remove(&processes->by_pid, MAP_KEY(unwanted->items[i])));
	}
	return 0;
}

int processes_sample(struct processes *processes, struct source *source)
{
	if (gpu_users_get(&processes->wanted) < 0)
		return -ENOMEM;
	processes->frame++;
	for (size_t i = 0; i < processes->wanted.count; i++) {
		struct watched_process *process =
			watch(processes, source, processes->wanted.items[i]);

		if (!process)
			return -ENOMEM;
		process->frame = processes->frame;
		read_process(processes, source, process);
	}
	return forget_unwanted(processes, source);
}

void processes_free(struct processes *processes)
{
	map_free(&processes->by_pid, process_free);
	free(processes->wanted.items);
	buffer_free(&processes->text);
	buffer_free(&processes->lines);
}
