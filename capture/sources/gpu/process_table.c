#include "capture/sources/gpu/process_table.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PID_KTHREADD 2

static struct process *find(const struct process_table *table, int pid)
{
	return map_get(&table->by_pid, MAP_KEY(pid));
}

static bool is_own(const struct process_table *table, const struct process *process)
{
	struct stat folder;

	if (table->source->options->pid)
		return true;
	return !fstatat(table->procfs->fd, procfs_path(process->task, "", -1).text, &folder, 0) &&
	       folder.st_uid == geteuid();
}

void process_table_set_unreadable(struct process_table *table, struct process *process,
				  bool unreadable)
{
	table->unreadable -= process->unreadable;
	table->unreadable_own -= process->unreadable_own;
	process->unreadable = unreadable;
	process->unreadable_own = unreadable && is_own(table, process);
	table->unreadable += process->unreadable;
	table->unreadable_own += process->unreadable_own;
}

void process_table_reset_process(struct process_table *table, struct process *process)
{
	clients_end_walk(table->clients, process);
	process_table_set_unreadable(table, process, false);
}

/*
 * A process is in scope if its parent is, or if it is one of the orphans of orphans.h. We decide
 * once, so it stays in scope if its parent exits.
 */
static enum scope find_scope(struct process_table *table, struct process *process)
{
	struct process_stat stat;
	struct process *parent;

	if (process->scope != SCOPE_UNKNOWN ||
	    procfs_read_stat(table->procfs, process->task.pid, &stat) < 0)
		return process->scope;
	process->start_ns = stat.start_ns;
	process->scope = SCOPE_OUT; /* set before the recursion, in case the parents form a loop */
	parent = find(table, (int)stat.parent);
	process->kinship = KIN_NO;
	if (parent && find_scope(table, parent) != SCOPE_UNKNOWN)
		process->kinship = parent->kinship;
	if (process->kinship == KIN_NO)
		process->kinship = orphans_judge(&table->orphans, table->procfs, &stat);
	if (process->kinship >= KIN_LIKELY)
		process->scope = SCOPE_IN;
	return process->scope;
}

bool process_table_wants(struct process_table *table, struct process *process)
{
	/* The recorder has a client of its own while it counts on a Mali GPU. */
	return find_scope(table, process) == SCOPE_IN && process->task.pid != table->procfs->self;
}

/*
 * A new process must not be taken for an earlier kernel thread with the same pid. With -p, it must
 * not inherit an earlier process's scope either.
 */
static void check_reuse(struct process_table *table, struct process *process)
{
	struct process_stat stat;

	process->needs_walk |= process->rests_until_ns > 0;
	if (!table->source->options->pid ||
	    procfs_read_stat(table->procfs, process->task.pid, &stat) < 0 ||
	    stat.start_ns == process->start_ns)
		return;
	process_table_reset_process(table, process);
	process->scope = SCOPE_UNKNOWN;
	process->needs_walk = true;
}

static struct process *add_process(struct process_table *table, int pid, uint64_t inode)
{
	struct process *process;

	if (ARRAY_RESERVE(table->processes, table->processes.count + 1) < 0)
		return NULL;
	process = malloc(sizeof(*process));
	if (!process)
		return NULL;
	*process = (struct process){
		.task = { pid },
		.inode = inode,
		.checked_ns = table->source->t_ns,
		.likely_until_ns =
			table->source->t_ns ? table->source->t_ns + PROCESS_LIKELY_NS : 0,
		.threads_due_ns = table->source->t_ns ? table->source->t_ns + NS_PER_S : 0,
		.needs_walk = true,
		.scope = table->source->options->pid ? SCOPE_UNKNOWN : SCOPE_IN,
	};
	if (map_put(&table->by_pid, MAP_KEY(process->task.pid), process) < 0) {
		free(process);
		return NULL;
	}
	return table->processes.items[table->processes.count++] = process;
}

static void process_free(void *object)
{
	struct process *process = object;

	free(process->other_fds.items);
	free(process->lone_threads.items);
	free(process);
}

static void drop_exited(struct process_table *table)
{
	size_t kept = 0;

	for (size_t i = 0; i < table->processes.count; i++) {
		struct process *process = table->processes.items[i];

		if (!process->exited) {
			table->processes.items[kept++] = process;
			continue;
		}
		process_table_reset_process(table, process);
		map_remove(&table->by_pid, MAP_KEY(process->task.pid));
		process_free(process);
	}
	table->dropped += table->processes.count - kept;
	table->processes.count = kept;
}

static void set_all_exited(struct process_table *table, bool exited)
{
	for (size_t i = 0; i < table->processes.count; i++)
		table->processes.items[i]->exited = exited;
}

static int list_processes(struct process_table *table)
{
	struct numbers pids;
	int r;

	numbers_of_processes(&pids, table->procfs);
	set_all_exited(table, true);
	while ((r = numbers_next(&pids)) > 0) {
		struct process *process =
			find(table, pids.number) ?: add_process(table, pids.number, pids.inode);

		if (!process) {
			r = -ENOMEM;
			break;
		}
		/*
		 * A new inode means a new process with the old pid, or only that the kernel dropped
		 * the old inode from its cache.
		 */
		if (process->inode != pids.inode)
			check_reuse(table, process);
		process->inode = pids.inode;
		process->exited = false;
	}
	if (r < 0)
		set_all_exited(table, false);
	drop_exited(table);
	table->listed_ns = table->source->t_ns;
	return r;
}

static int probe_pids(struct process_table *table, int64_t after, int64_t last)
{
	drop_exited(table);
	for (int pid = (int)after + 1; pid <= last; pid++) {
		struct process *process = find(table, pid);

		if (process)
			check_reuse(table, process);
		else if (procfs_is_process(pid) && !add_process(table, pid, 0))
			return -ENOMEM;
	}
	return 0;
}

int process_table_update(struct process_table *table, bool list)
{
	/*
	 * The kernel hands out a pid just before its process appears, so we try each in two
	 * updates.
	 */
	int64_t after = table->last_pid_before, last;
	int r;

	if (!list) {
		last = procfs_last_pid(table->procfs);
		/*
		 * List /proc if the last pid is unknown or has wrapped, or if listing is cheaper.
		 * Also list it now and then in any case, since LXCFS makes up the last pid.
		 */
		list = after < 0 || table->last_pid < after || last < table->last_pid ||
		       last - after > 2 * (int64_t)table->processes.count ||
		       table->source->t_ns - table->listed_ns >= FALLBACK_PERIOD_NS;
		table->last_pid_before = table->last_pid;
		table->last_pid = last;
	}
	r = list ? list_processes(table) : probe_pids(table, after, table->last_pid);
	return r == -ENOMEM ? r : 0;
}

/*
 * hidepid and a pid namespace both hide processes without any error. So we look for two that every
 * machine has: init and kthreadd.
 */
static const char *why_hidden(struct process_table *table)
{
	struct process_stat stat;

	if (!table->procfs->real)
		return NULL;
	if (procfs_read_stat(table->procfs, PID_INIT, &stat) < 0)
		return "hidepid";
	if (procfs_read_stat(table->procfs, PID_KTHREADD, &stat) < 0 || !stat.kernel_thread)
		return "pid namespace";
	return NULL;
}

int process_table_open(struct process_table *table, struct source *source, struct procfs *procfs,
		       struct clients *clients)
{
	struct process *head;
	int r;

	*table = (struct process_table){ .source = source, .procfs = procfs, .clients = clients };
	table->last_pid = table->last_pid_before = procfs_last_pid(procfs);
	table->hidden = why_hidden(table);
	r = list_processes(table);
	if (r < 0 || !source->options->pid)
		return r;

	head = find(table, source->options->pid);
	if (!head)
		return -ESRCH;
	find_scope(table, head); /* for its start time */
	head->scope = SCOPE_IN;
	head->kinship = KIN_YES;
	orphans_init(&table->orphans, procfs, source->options->pid);
	return 0;
}

void process_table_free(struct process_table *table)
{
	map_free(&table->by_pid, process_free);
	free(table->processes.items);
}
