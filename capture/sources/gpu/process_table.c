#include "capture/sources/gpu/process_table.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PID_KTHREADD 2

static struct process *find(const struct process_table *process_table, int pid)
{
	return map_get(&process_table->by_pid, MAP_KEY(pid));
}

static bool is_own(const struct process_table *process_table, const struct process *process)
{
	struct stat folder;

	if (process_table->source->options->pid)
		return true;
	return !fstatat(process_table->procfs->fd, procfs_path(process->task, "", -1).text, &folder,
			0) &&
	       folder.st_uid == geteuid();
}

void process_table_set_unreadable(struct process_table *process_table, struct process *process,
				  bool unreadable)
{
	process_table->unreadable -= process->unreadable;
	process_table->unreadable_own -= process->own;
	process->unreadable = unreadable;
	process->own = unreadable && is_own(process_table, process);
	process_table->unreadable += process->unreadable;
	process_table->unreadable_own += process->own;
}

void process_table_clear(struct process_table *process_table, struct process *process)
{
	clients_end_walk(process_table->clients, process);
	process_table_set_unreadable(process_table, process, false);
}

/* A process stays in the family when its parent exits, once we have seen it there. */
static enum scope find_scope(struct process_table *process_table, struct process *process)
{
	struct process_stat stat;
	struct process *parent;

	if (process->scope != SCOPE_UNKNOWN ||
	    procfs_read_stat(process_table->procfs, process->task.pid, &stat) < 0)
		return process->scope;
	process->start_ns = stat.start_ns;
	process->scope = SCOPE_OUT; /* which also ends a loop of parents */
	parent = find(process_table, (int)stat.parent);
	if (parent && find_scope(process_table, parent) == SCOPE_IN)
		process->scope = SCOPE_IN;
	return process->scope;
}

bool process_table_wants(struct process_table *process_table, struct process *process)
{
	/* The recorder has a client of its own while it counts on a Mali GPU. */
	return find_scope(process_table, process) == SCOPE_IN &&
	       process->task.pid != process_table->procfs->self;
}

/* Under -p, a new process must not take over the scope of one that had its pid. */
static void check_reuse(struct process_table *process_table, struct process *process)
{
	struct process_stat stat;

	if (!process_table->source->options->pid ||
	    procfs_read_stat(process_table->procfs, process->task.pid, &stat) < 0 ||
	    stat.start_ns == process->start_ns)
		return;
	process_table_clear(process_table, process);
	process->scope = SCOPE_UNKNOWN;
	process->suspect = true;
}

static struct process *add_process(struct process_table *process_table, int pid, uint64_t inode)
{
	struct process *process;

	if (array_reserve(process_table->processes, process_table->capacity,
			  process_table->count + 1) < 0)
		return NULL;
	process = malloc(sizeof(*process));
	if (!process)
		return NULL;
	*process = (struct process){
		.task = { pid },
		.inode = inode,
		.checked_ns = process_table->source->t_ns,
		.suspect = true,
		.scope = process_table->source->options->pid ? SCOPE_UNKNOWN : SCOPE_IN,
	};
	if (map_put(&process_table->by_pid, MAP_KEY(process->task.pid), process) < 0) {
		free(process);
		return NULL;
	}
	return process_table->processes[process_table->count++] = process;
}

static void drop_gone(struct process_table *process_table)
{
	size_t kept = 0;

	for (size_t i = 0; i < process_table->count; i++) {
		struct process *process = process_table->processes[i];

		if (!process->gone) {
			process_table->processes[kept++] = process;
			continue;
		}
		process_table_clear(process_table, process);
		map_remove(&process_table->by_pid, MAP_KEY(process->task.pid));
		free(process);
	}
	process_table->count = kept;
}

static void set_all_gone(struct process_table *process_table, bool gone)
{
	for (size_t i = 0; i < process_table->count; i++)
		process_table->processes[i]->gone = gone;
}

static int list_processes(struct process_table *process_table)
{
	struct numbers pids;
	int r;

	numbers_of_processes(&pids, process_table->procfs);
	set_all_gone(process_table, true);
	while ((r = numbers_next(&pids)) > 0) {
		struct process *process =
			find(process_table, pids.number)
				?: add_process(process_table, pids.number, pids.inode);

		if (!process) {
			r = -ENOMEM;
			break;
		}
		/* A new process with the old pid, or only the kernel's cache letting go. */
		if (process->inode != pids.inode)
			check_reuse(process_table, process);
		process->inode = pids.inode;
		process->gone = false;
	}
	if (r < 0)
		set_all_gone(process_table, false);
	drop_gone(process_table);
	process_table->listed_ns = process_table->source->t_ns;
	return r;
}

static int probe_pids(struct process_table *process_table, int64_t after, int64_t last)
{
	drop_gone(process_table);
	for (int pid = (int)after + 1; pid <= last; pid++) {
		struct process *process = find(process_table, pid);

		if (process)
			check_reuse(process_table, process);
		else if (procfs_is_process(pid) && !add_process(process_table, pid, 0))
			return -ENOMEM;
	}
	return 0;
}

int process_table_update(struct process_table *process_table, bool list)
{
	/* A pid is handed out just before its process appears, so each is tried twice. */
	int64_t after = process_table->last_pid_before, last;
	int r;

	if (!list) {
		last = procfs_last_pid(process_table->procfs);
		/* /proc is listed now and then whatever the last pid says: LXCFS makes that up. */
		list = after < 0 || process_table->last_pid < after ||
		       last < process_table->last_pid ||
		       last - after > 2 * (int64_t)process_table->count ||
		       process_table->source->t_ns - process_table->listed_ns >= SWEEP_NS;
		process_table->last_pid_before = process_table->last_pid;
		process_table->last_pid = last;
	}
	r = list ? list_processes(process_table)
		 : probe_pids(process_table, after, process_table->last_pid);
	return r == -ENOMEM ? r : 0;
}

/* Both hide processes without any error, so look for two that every machine has. */
static const char *why_hidden(struct process_table *process_table)
{
	struct process_stat stat;

	if (!process_table->procfs->real)
		return NULL;
	if (procfs_read_stat(process_table->procfs, PID_INIT, &stat) < 0)
		return "hidepid";
	if (procfs_read_stat(process_table->procfs, PID_KTHREADD, &stat) < 0 || !stat.kernel_thread)
		return "pid namespace";
	return NULL;
}

int process_table_open(struct process_table *process_table, struct source *source,
		       struct procfs *procfs, struct clients *clients)
{
	struct process *head;
	int r;

	*process_table =
		(struct process_table){ .source = source, .procfs = procfs, .clients = clients };
	process_table->last_pid = process_table->last_pid_before = procfs_last_pid(procfs);
	process_table->hidden = why_hidden(process_table);
	r = list_processes(process_table);
	if (r < 0 || !source->options->pid)
		return r;

	head = find(process_table, source->options->pid);
	if (!head)
		return -ESRCH;
	find_scope(process_table, head); /* for its start time */
	head->scope = SCOPE_IN;
	return 0;
}

void process_table_free(struct process_table *process_table)
{
	map_free(&process_table->by_pid, free);
	free(process_table->processes);
}
