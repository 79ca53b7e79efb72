#include "capture/sources/nvidia/nvidia.h"

#include "capture/core/gpu_users.h"
#include "capture/sources/gpu/process.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#define NVIDIA_MAJOR 195
#define GPU_MINORS 254 /* the last two are nvidia-modeset and nvidiactl */
#define PID_KTHREADD 2
#define CGROUP_PERIOD_NS (10 * NS_PER_S)
/* A walk visits every descriptor of the machine, so it may take only this share of the time. */
#define WALK_SHARE 200

struct nvidia_process {
	struct process process;
	bool is_named; /* by a record of this round */
};

/* Marks each minor of NVIDIA's that the process has open. Returns how many, or a negative errno. */
static int find_nodes(const struct nvidia *nvidia, int pid, bool minors[256])
{
	struct numbers links;
	int r = numbers_open(&links, &nvidia->procfs,
			     procfs_path((struct task){ pid }, "fd", -1).text);
	int found = 0, refusal = 0;

	if (r < 0)
		return r;
	while (numbers_next(&links) > 0) {
		struct statx file;

		if (statx(links.fd, links.name, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_TYPE,
			  &file) < 0) {
			refusal = is_denied(-errno) ? -errno : refusal;
		} else if (S_ISCHR(file.stx_mode) && file.stx_rdev_major == NVIDIA_MAJOR &&
			   file.stx_rdev_minor < 256) {
			minors[file.stx_rdev_minor] = true;
			found++;
		}
	}
	numbers_close(&links);
	return found ?: refusal;
}

/*
 * NVML's pids may be those of another namespace than our /proc, where the same number is some other
 * process. So a pid is taken for ours only if that process has the driver open. If we may not look,
 * both we and our /proc must be of the host, which is the only namespace with kernel threads.
 */
static bool is_same_process(struct nvidia *nvidia, int pid)
{
	bool minors[256] = { 0 };
	int r = find_nodes(nvidia, pid, minors);
	struct process_stat stat;

	if (!is_denied(r))
		return r > 0;
	return nvidia->procfs.ours && !procfs_read_stat(&nvidia->procfs, PID_KTHREADD, &stat) &&
	       stat.kernel_thread;
}

static struct nvidia_process *find_process(const struct nvidia *nvidia, int pid)
{
	for (size_t i = 0; i < nvidia->processes.count; i++)
		if (nvidia->processes.items[i]->process.task.pid == pid)
			return nvidia->processes.items[i];
	return NULL;
}

/* A process that was in scope stays so, also after it has exited or lost its parent. */
bool nvidia_is_in_scope(struct nvidia *nvidia, int pid)
{
	int head = nvidia->source->options->pid;
	enum kinship kinship = KIN_NO;
	struct process_stat stat;

	if (!head || find_process(nvidia, pid))
		return true;
	for (int i = 0; i < MAX_ANCESTORS && pid != head && kinship == KIN_NO; i++) {
		if (pid <= 0 || procfs_read_stat(&nvidia->procfs, pid, &stat) < 0)
			return false;
		kinship = orphans_judge(&nvidia->orphans, &nvidia->procfs, &stat);
		pid = (int)stat.parent;
	}
	if (kinship_is_guess(kinship))
		source_note(nvidia->source, "unplaced", "%s", "");
	return pid == head || kinship >= KIN_LIKELY;
}

static bool lacks_lists(const struct nvidia *nvidia, const struct nvidia_gpu *gpu)
{
	return gpu->state != NVIDIA_ASLEEP &&
	       !nvidia_has_lists(&nvidia->source->snapshot, gpu->name.text);
}

static struct nvidia_gpu *gpu_of_minor(struct nvidia *nvidia, int64_t minor)
{
	each_gpu(gpu, nvidia) {
		int64_t its = nvidia_minor(&nvidia->source->snapshot, gpu->name.text);

		if (its == minor || its == NVIDIA_ANY_MINOR)
			return gpu;
	}
	return NULL;
}

static bool has_pid(struct span pids, uint64_t pid)
{
	for (size_t i = 0; i < words_count(pids); i++)
		if (words_get(pids, i) == pid)
			return true;
	return false;
}

static void record_holders(struct nvidia *nvidia, int minor, struct span pids, bool is_first_walk)
{
	struct source *source = nvidia->source;
	struct nvidia_gpu *gpu = pids.size ? gpu_of_minor(nvidia, minor) : NULL;
	struct span before;
	char name[32];

	snprintf(name, sizeof(name), NVIDIA_HOLDERS "%d", minor);
	if (!pids.size || (gpu && !lacks_lists(nvidia, gpu) && gpu->state != NVIDIA_ASLEEP)) {
		source_gone(source, name);
		return;
	}
	before = snapshot_data(&source->snapshot, RECORD_COUNTS, "%s", name);
	for (size_t i = 0; gpu && !is_first_walk && i < words_count(pids); i++)
		if (gpu->state == NVIDIA_RESTING && !has_pid(before, words_get(pids, i)))
			nvidia_end_rest(nvidia, gpu);
	source_update(source, RECORD_COUNTS, name, pids);
}

/* The driver's file may wake the GPU, and it would wait for a start of NVML that hangs. */
static void read_minors(struct nvidia *nvidia)
{
	each_gpu(gpu, nvidia) {
		if (gpu->has_information || gpu->state == NVIDIA_ASLEEP || nvidia_is_attaching())
			continue;
		source_describe(nvidia->source, NVIDIA_INFORMATION, gpu->name.text);
		gpu->has_information = true;
	}
}

static int walk(struct nvidia *nvidia)
{
	struct buffer holders[GPU_MINORS] = { 0 };
	int64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	struct numbers pids;
	bool failed = false;

	numbers_of_processes(&pids, &nvidia->procfs);
	while (numbers_next(&pids) > 0) {
		bool minors[256] = { 0 };

		if (pids.number == nvidia->procfs.self ||
		    find_nodes(nvidia, pids.number, minors) <= 0 ||
		    !nvidia_is_in_scope(nvidia, pids.number))
			continue;
		for (int minor = 0; minor < GPU_MINORS; minor++)
			if (minors[minor])
				words_add(&holders[minor], pids.number);
	}
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	read_minors(nvidia);
	for (int minor = 0; minor < GPU_MINORS; minor++) {
		failed |= holders[minor].failed;
		record_holders(nvidia, minor, buffer_span(&holders[minor]), !nvidia->walk_ns);
		buffer_free(&holders[minor]);
	}
	nvidia->walk_ns = nvidia->source->t_ns + MAX(cpu_ns * WALK_SHARE, 1);
	return failed ? -ENOMEM : 0;
}

static int find_holders(struct nvidia *nvidia)
{
	struct source *source = nvidia->source;
	bool is_needed = false, any_asleep = false;

	each_gpu(gpu, nvidia) {
		is_needed |= lacks_lists(nvidia, gpu);
		any_asleep |= gpu->state == NVIDIA_ASLEEP;
	}
	if (is_needed)
		return source->t_ns >= nvidia->walk_ns || source->last ? walk(nvidia) : 0;
	/* Opening or closing a sleeping GPU would wake it, so its holders are still the same. */
	if (!any_asleep)
		source_gone_below(source, NVIDIA_HOLDERS);
	nvidia->walk_ns = 0;
	return 0;
}

/* Marks the process in every @step th of the @words. */
static int mark_named(struct nvidia *nvidia, struct span words, size_t step)
{
	for (size_t i = 0; i < words_count(words); i += step) {
		int pid = (int)MIN(words_get(words, i), INT_MAX);
		struct nvidia_process *process = find_process(nvidia, pid);

		if (!process) {
			process = calloc(1, sizeof(*process));
			if (!process || ARRAY_ADD(nvidia->processes, process) < 0) {
				free(process);
				return -ENOMEM;
			}
			process->process.task.pid = pid;
		}
		process->is_named = true;
	}
	return 0;
}

static int mark_all_named(struct nvidia *nvidia)
{
	const struct snapshot *snapshot = &nvidia->source->snapshot;
	const struct entry *entry;
	int r = 0;

	snapshot_each(entry, snapshot, NVIDIA_HOLDERS)
		r = r ?: mark_named(nvidia, buffer_span(&entry->data), 1);
	each_gpu(gpu, nvidia) {
		const char *address = gpu->name.text;

		for (size_t i = 0; i < NVIDIA_LISTS; i++)
			r = r
				    ?: mark_named(nvidia,
						  nvidia_answer(snapshot, address,
								nvidia_list_names[i])
							  .words,
						  LISTED_WORDS);
		r = r
			    ?: mark_named(nvidia,
					  nvidia_answer(snapshot, address, "process_load").words,
					  LOAD_WORDS);
	}
	return r;
}

static void forget(const struct nvidia *nvidia, struct process *process)
{
	process_forget(process, nvidia->source);
	gpu_users_remove(SOURCE_NVIDIA, process->task.pid);
}

static void describe(struct nvidia *nvidia, struct process *process)
{
	struct source *source = nvidia->source;
	bool fully = source->t_ns - process->described_ns >= CGROUP_PERIOD_NS || source->last;

	if (process->described) {
		if (process_describe(process, &nvidia->procfs, source, fully) != -ESTALE)
			return;
		forget(nvidia, process);
	}
	if (!is_same_process(nvidia, process->task.pid))
		return;
	process_describe(process, &nvidia->procfs, source, true);
	if (gpu_users_add(SOURCE_NVIDIA, process->task.pid) < 0)
		source->error = -ENOMEM;
}

int nvidia_describe_processes(struct nvidia *nvidia)
{
	int r = find_holders(nvidia) ?: mark_all_named(nvidia);
	size_t kept = 0;

	for (size_t i = 0; i < nvidia->processes.count; i++) {
		struct nvidia_process *process = nvidia->processes.items[i];

		if (!process->is_named) {
			forget(nvidia, &process->process);
			free(process);
			continue;
		}
		describe(nvidia, &process->process);
		process->is_named = false;
		nvidia->processes.items[kept++] = process;
	}
	nvidia->processes.count = kept;
	return r;
}

void nvidia_free_processes(struct nvidia *nvidia)
{
	for (size_t i = 0; i < nvidia->processes.count; i++)
		free(nvidia->processes.items[i]);
	free(nvidia->processes.items);
}
