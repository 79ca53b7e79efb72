#include "capture/sources/gpu/scan.h"

#include "capture/sources/gpu/containers.h"
#include "capture/sources/gpu/threads.h"

#include <limits.h>
#include <unistd.h>

/*
 * The time between rounds grows with the number of processes, and the period of the credit with the
 * number of descriptors. So a small machine is searched promptly, and a large one cheaply. Both are
 * capped, to keep the promises of 1 s and 10 s.
 */
#define ROUND_NS_PER_PROCESS (2 * NS_PER_MS)
#define ROUND_MIN_NS (10 * NS_PER_MS)
#define ROUND_MAX_NS (850 * NS_PER_MS)
#define CHECK_MAX_NS (900 * NS_PER_MS) /* between two checks of one process */
#define REWALK_NS_PER_DESCRIPTOR (5 * NS_PER_MS)

/* Checks are cheaper in a batch, while the caches are warm. A batch may take a fifth of a frame. */
#define BATCH_SHARE 5

#define WALK_OVERHEAD 4 /* the fixed cost of a walk, as a number of descriptors */
/* A process can save up this many walks, so one that mostly sleeps is walked as soon as it runs. */
#define SAVED_WALKS 2
/*
 * Without CPU clocks, any process may have run, so a thorough scan would walk them all. It does
 * that only if they have at most this many descriptors.
 */
#define THOROUGH_MAX_DESCRIPTORS 4096

/*
 * We were refused the stat of a descriptor's link. Could it be a GPU node? Not if it leads into
 * another user's FUSE mount, for example. But it could if we lack ptrace access and cannot even
 * read the link, or if it names a node, which a security module may be guarding.
 */
static bool may_hide_client(const struct numbers *links)
{
	char target[PATH_MAX];
	ssize_t size = readlinkat(links->fd, links->name, target, sizeof(target) - 1);

	if (size < 0)
		return is_denied(-errno);
	target[size] = '\0';
	return strstr(target, "/dev/dri/") || strstr(target, "/dev/accel/");
}

/*
 * Lists the table of one of the process's lone threads, or with a @tid of 0 its main table. With
 * @remembers, it adds each descriptor that is no holder to other_fds.
 */
static int list_table(struct scan *scan, struct process *process, int tid, bool remembers)
{
	struct task task = { process->task.pid, tid ?: process->task.tid };
	struct numbers links;
	dev_t rdev;
	int r = numbers_open(&links, scan->procfs, procfs_path(task, "fd", -1).text);

	if (r < 0)
		return r;
	while ((r = numbers_next(&links)) > 0) {
		process->descriptors++;
		if (!tid)
			process->last_fd = links.number;
		r = procfs_gpu_node(links.fd, links.name, &rdev);
		if (!r) {
			scan->guessed_scope |= kinship_is_guess(process->kinship);
			r = clients_found(scan->clients, process,
					  (struct holder_key){ tid ?: task.pid, links.number },
					  rdev);
		} else if (r == -ENODEV && remembers) {
			r = ARRAY_ADD(process->other_fds, links.number);
		}
		if (r == -ENOMEM || (is_denied(r) && may_hide_client(&links)))
			break;
	}
	numbers_close(&links);
	return r;
}

/*
 * A walk that @is_routine has no sign of a change behind it. Only such a walk may use other_fds or
 * fill it, since a file that keeps opening and closing could stand in for a new one.
 */
static int list_main_table(struct scan *scan, struct process *process, bool is_routine)
{
	int r;

	if (is_routine && process->other_fds.count &&
	    procfs_has_only_other_files(scan->procfs, process->task, process->other_fds.items,
					process->other_fds.count)) {
		process->descriptors = (unsigned)process->other_fds.count;
		return 0;
	}
	process->other_fds.count = process->descriptors = 0;
	r = list_table(scan, process, 0, is_routine && scan->procfs->real);
	if (r < 0 || process->other_fds.count != process->descriptors)
		process->other_fds.count = 0;
	return r;
}

static bool threads_are_due(const struct scan *scan, const struct process *process)
{
	return scan->source->t_ns >= process->threads_due_ns || scan->searches_threads;
}

static int list_descriptors(struct scan *scan, struct process *process, bool is_routine)
{
	int r = list_main_table(scan, process, is_routine);

	if (r < 0 || !process->descriptors || !threads_exist(process, scan->procfs)) {
		process->lone_threads.count = 0;
		process->threads_ran = false;
		return r;
	}
	if (threads_are_due(scan, process)) {
		process->threads_due_ns = scan->source->t_ns + FALLBACK_PERIOD_NS / 2;
		process->threads_ran = false;
		r = threads_search(process, scan->procfs, &scan->guessed_tables);
	}
	for (size_t i = 0; i < process->lone_threads.count && !r; i++) {
		r = list_table(scan, process, process->lone_threads.items[i], false);
		/* Other threads may have shared the table of one that has exited. */
		if (is_gone(r)) {
			process->threads_due_ns = 0;
			r = 0;
		}
	}
	return r;
}

/* Updates the records of a process that has holders. Returns false if its pid has been reused. */
static bool refresh_description(struct scan *scan, struct process *process, bool fully)
{
	if (!process->described ||
	    process_describe(process, scan->procfs, scan->source, fully) != -ESTALE)
		return true;
	clients_end_walk(scan->clients, process);
	return false;
}

static int walk_process(struct scan *scan, struct process *process, bool is_routine)
{
	enum process_life life = PROCESS_ALIVE;
	int r;

	refresh_description(scan, process, true);
	r = list_descriptors(scan, process, is_routine);
	if (clients_release_fds(scan->clients, r))
		r = list_descriptors(scan, process, false);
	if (r == -ENOMEM)
		return r;
	if (r < 0 || !process->descriptors)
		life = process_examine(process, scan->procfs);
	if (life == PROCESS_MOVED)
		r = list_descriptors(scan, process, false);
	if (r == -ENOMEM)
		return r;

	process->ran = false;
	process->rests_until_ns =
		life == PROCESS_KERNEL_THREAD ? scan->source->t_ns + FALLBACK_PERIOD_NS : 0;
	process->needs_walk = is_out_of_fds(r);
	if (!process->needs_walk)
		clients_end_walk(scan->clients, process);
	process_table_set_unreadable(
		scan->table, process,
		life != PROCESS_EMPTY && life != PROCESS_KERNEL_THREAD &&
			(is_denied(r) || process->needs_walk || process->read_failed));
	process->read_failed = false;
	return 0;
}

/* A walk that left out the threads has not seen all that the process may have done. */
static bool has_run_unseen(const struct scan *scan, const struct process *process)
{
	return process->ran || (process->threads_ran && threads_are_due(scan, process));
}

static bool spend_credit(const struct scan *scan, struct process *process)
{
	if (scan->credit - process->credit_spent < 1)
		return false;
	process->credit_spent = MAX(process->credit_spent, scan->credit - SAVED_WALKS) + 1;
	return true;
}

/*
 * Reads the CPU clock and the fingerprint before it walks. A change during the walk then shows at
 * the next check.
 */
static int check_process(struct scan *scan, struct process *process, bool thorough)
{
	int64_t cpu_ns;
	bool due = process->needs_walk, ran;

	if ((!due && !thorough && scan->source->t_ns < process->rests_until_ns) ||
	    !process_table_wants(scan->table, process))
		return 0;
	if (process->rests_until_ns)
		process->rests_until_ns = scan->source->t_ns + FALLBACK_PERIOD_NS;
	cpu_ns = procfs_cpu_time(scan->procfs, process->task.pid);
	process->exited = cpu_ns < 0 && scan->procfs->has_clocks;
	if (process->exited) {
		process_table_reset_process(scan->table, process);
		return 0;
	}
	ran = cpu_ns < 0 || cpu_ns != process->cpu_ns;
	process->cpu_ns = cpu_ns;
	process->ran |= ran;
	process->threads_ran |= ran;
	if (ran || due) {
		uint64_t fingerprint = procfs_fd_fingerprint(scan->procfs, process->task);

		/*
		 * After a change, walk at the next check too. The last walk may have seen a file
		 * that was open only briefly, and a client that replaces it leaves the count the
		 * same.
		 */
		due |= process->fds_were_changing || fingerprint != process->fd_fingerprint;
		process->fds_were_changing = fingerprint != process->fd_fingerprint;
		process->fd_fingerprint = fingerprint;
		scan->active_fds += process->descriptors + WALK_OVERHEAD;
	}
	/* Entering a container is as good as certain to start a process or to open some file. */
	if (due)
		containers_watch(scan->clients->nodes, scan->procfs, process->task);
	if (due || (has_run_unseen(scan, process) && (thorough || spend_credit(scan, process))))
		return walk_process(scan, process, !due && !thorough);

	due = process->described &&
	      (scan->source->t_ns - process->described_ns >= FALLBACK_PERIOD_NS ||
	       scan->source->last);
	if (ran)
		return refresh_description(scan, process, due) ? 0
							       : walk_process(scan, process, false);
	if (due)
		process_describe_cgroup(process, scan->source);
	return 0;
}

static int64_t frame_gap_ns(const struct scan *scan)
{
	return MIN(scan->source->options->interval_ns, SCAN_MAX_GAP_NS);
}

/* Whether the next frame would be more than @limit_ns after @since_ns. */
static bool cannot_wait(const struct scan *scan, int64_t since_ns, int64_t limit_ns)
{
	return scan->source->t_ns + frame_gap_ns(scan) - since_ns >= limit_ns;
}

/*
 * Checks the processes that need a walk, ahead of the others. A new one may already have waited a
 * whole round to be noticed.
 */
static int check_urgent(struct scan *scan)
{
	const struct process_table *table = scan->table;
	int r = 0;

	for (size_t i = 0; i < table->processes.count && !r; i++)
		if (table->processes.items[i]->needs_walk)
			r = check_process(scan, table->processes.items[i], false);
	return r;
}

static int start_round(struct scan *scan, bool list)
{
	scan->round_start_ns = scan->source->t_ns;
	scan->active_fds = scan->checked = 0;
	return process_table_update(scan->table, list) ?: check_urgent(scan);
}

/*
 * Continues the round until @end_ns. It goes past that for any process whose check would be overdue
 * by the next frame.
 */
static int check_until(struct scan *scan, int64_t end_ns, bool thorough)
{
	int r = 0;

	while (scan->checked < scan->table->processes.count && !r) {
		struct process *process = scan->table->processes.items[scan->checked];

		if (!cannot_wait(scan, process->checked_ns, CHECK_MAX_NS) && now_ns() >= end_ns)
			break;
		process->checked_ns = scan->source->t_ns;
		scan->checked++;
		r = check_process(scan, process, thorough);
	}
	return r;
}

static int continue_round(struct scan *scan)
{
	int64_t round_ns =
		MAX((int64_t)scan->table->processes.count * ROUND_NS_PER_PROCESS, ROUND_MIN_NS);
	int r = 0;

	if (scan->source->t_ns - scan->round_start_ns >= round_ns ||
	    cannot_wait(scan, scan->round_start_ns, ROUND_MAX_NS)) {
		r = check_until(scan, FOREVER, false);
		scan->active_fds_before = scan->active_fds;
		if (!r)
			r = start_round(scan, false);
	}
	return r ?: check_until(scan, now_ns() + frame_gap_ns(scan) / BATCH_SHARE, false);
}

int scan_run(struct scan *scan, enum scan_effort effort)
{
	int64_t period_ns = (int64_t)(scan->active_fds_before + 1) * REWALK_NS_PER_DESCRIPTOR;
	bool thorough =
		effort >= SCAN_THOROUGH &&
		(scan->procfs->has_clocks || scan->active_fds_before <= THOROUGH_MAX_DESCRIPTORS);
	int r;

	scan->credit += (double)(scan->source->t_ns - scan->credit_ns) /
			(double)MIN(period_ns, FALLBACK_PERIOD_NS);
	scan->credit_ns = scan->source->t_ns;
	if (effort == SCAN_STEP)
		return continue_round(scan);

	scan->searches_threads = effort == SCAN_THREADS;
	r = start_round(scan, true);
	if (!r)
		r = check_until(scan, FOREVER, thorough);
	scan->searches_threads = false;
	/*
	 * This round came early, so fewer processes have run than usual. Keep the larger estimate.
	 */
	scan->active_fds = scan->active_fds_before = MAX(scan->active_fds_before, scan->active_fds);
	return r;
}

int scan_likely(struct scan *scan, bool walk_all)
{
	const struct process_table *table = scan->table;
	size_t dropped = table->dropped;
	uint64_t active_fds = scan->active_fds;
	int r = process_table_update(scan->table, false);

	/* The processes after one that was dropped have moved up. The round must not skip any. */
	scan->checked -= MIN(scan->checked, table->dropped - dropped);
	for (size_t i = 0; i < table->processes.count && !r; i++) {
		struct process *process = table->processes.items[i];
		bool likely = scan->source->t_ns < process->likely_until_ns;

		process->needs_walk |= likely && walk_all && process->descriptors;
		if (likely || process->needs_walk)
			r = check_process(scan, process, false);
	}
	scan->active_fds = active_fds;
	return r;
}

/* For a process outside -p. If it opens a GPU after the start, inotify tells of that. */
static bool holds_gpu(const struct scan *scan, const struct process *process)
{
	struct numbers links;
	bool found = false;
	dev_t rdev;

	if (numbers_open(&links, scan->procfs, procfs_path(process->task, "fd", -1).text) < 0)
		return false;
	while (!found && numbers_next(&links) > 0)
		found = !procfs_gpu_node(links.fd, links.name, &rdev);
	numbers_close(&links);
	return found;
}

int scan_start(struct scan *scan, struct process_table *table)
{
	int r;

	*scan = (struct scan){ table->source, table->procfs, table->clients, table };
	r = check_urgent(scan);

	/*
	 * Give each process one saved walk and a different fraction of the next, so that their
	 * later walks are spread over the period.
	 */
	scan->credit = SAVED_WALKS;
	for (size_t i = 0; i < table->processes.count; i++) {
		struct process *process = table->processes.items[i];

		process->credit_spent = scan->credit - 1 - (double)(i % 64) / 64;
		process->fds_were_changing = false;
		if (process->kinship == KIN_UNLIKELY && process->task.pid != scan->procfs->self &&
		    !scan->guessed_scope)
			scan->guessed_scope = holds_gpu(scan, process);
		scan->active_fds_before += process->descriptors + WALK_OVERHEAD;
	}
	scan->active_fds = scan->active_fds_before;
	scan->checked = table->processes.count;
	return r;
}
