#include "capture/sources/gpu/process.h"

#include <errno.h>
#include <stdio.h>

void process_describe_cgroup(struct process *process, struct source *source)
{
	source_describe(source, "/proc/%d/cgroup", process->task.pid);
	process->described_ns = source->t_ns;
}

static void record_stat(struct source *source, const char *name, struct span text)
{
	struct buffer safe = { 0 };

	process_stat_without_addresses(text, &safe);
	if (!safe.failed)
		source_put(source, RECORD_FILE, name, buffer_span(&safe));
	buffer_free(&safe);
}

int process_describe(struct process *process, struct procfs *procfs, struct source *source,
		     bool fully)
{
	int pid = process->task.pid;
	struct process_stat now, before;
	int r = procfs_read_stat(procfs, pid, &now);
	char name[32];

	if (is_out_of_fds(r))
		return r;
	snprintf(name, sizeof(name), "/proc/%d/stat", pid);
	if (!r) {
		struct span recorded = snapshot_data(&source->snapshot, RECORD_FILE, "%s", name);
		bool known = recorded.data && !process_parse_stat(recorded, &before);

		if (known && now.start_ns != before.start_ns)
			return -ESTALE;
		if (!known || !span_equal(now.comm, before.comm) ||
		    now.forked_only != before.forked_only) {
			record_stat(source, name, buffer_span(&procfs->text));
			fully = true;
		}
	} else if (procfs->real && process->described) {
		return 0; /* It has just exited. Keep its records until its holders are dropped. */
	}
	if (fully) {
		source_describe(source, "/proc/%d/comm", pid);
		process_describe_cgroup(process, source);
	}
	process->described = true;
	return 0;
}

void process_forget(struct process *process, struct source *source)
{
	char prefix[32];

	snprintf(prefix, sizeof(prefix), "/proc/%d/", process->task.pid);
	source_gone_below(source, prefix);
	process->described = false;
}

enum process_life process_examine(struct process *process, struct procfs *procfs)
{
	struct process_stat stat;
	int r = procfs_read_stat(procfs, process->task.pid, &stat);
	int tid = 0;

	if (r < 0)
		return procfs->real && is_gone(r) ? PROCESS_EMPTY : PROCESS_ALIVE;
	if (stat.kernel_thread)
		return PROCESS_KERNEL_THREAD;
	/*
	 * When the main thread exits, /proc/PID/fd becomes empty, but the other threads still have
	 * the descriptors.
	 */
	if (stat.exiting || stat.state == 'Z') {
		tid = stat.threads > 1 ? procfs_other_thread(procfs, process->task.pid) : 0;
		if (!tid)
			return PROCESS_EMPTY;
	}
	if (tid == process->task.tid)
		return PROCESS_ALIVE;
	process->task.tid = tid;
	return PROCESS_MOVED;
}
