#include "capture/sources/gpu/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What we compare of two tables if kcmp may not be used. */
struct table_marks {
	uint64_t count; /* of descriptors; always 0 before Linux 6.2 */
	uint64_t inode; /* of the file behind the process's last descriptor */
};

static struct table_marks marks_of(const struct process *process, const struct procfs *procfs,
				   struct task task)
{
	struct table_marks marks = { 0 };
	struct statx file;

	if (!statx(procfs->fd, procfs_path(task, "fd", -1).text, 0, STATX_SIZE, &file))
		marks.count = file.stx_size;
	if (!statx(procfs->fd, procfs_path(task, "fd", process->last_fd).text,
		   AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_INO, &file))
		marks.inode = file.stx_ino;
	return marks;
}

static bool share_table(const struct process *process, const struct procfs *procfs, struct task a,
			struct task b, bool *guessed)
{
	long order =
		procfs->ours ? syscall(SYS_kcmp, a.tid ?: a.pid, b.tid, KCMP_FILES, 0UL, 0UL) : -1;
	bool has_exited = order < 0 && procfs->ours && errno == ESRCH;
	struct table_marks first, second;

	if (order >= 0)
		return !order;
	first = marks_of(process, procfs, a);
	second = marks_of(process, procfs, b);
	if (first.count != second.count || first.inode != second.inode)
		return false;
	*guessed |= !has_exited;
	return true;
}

static bool has_new_table(const struct process *process, const struct procfs *procfs, int tid,
			  bool *guessed)
{
	struct task thread = { process->task.pid, tid };

	if (share_table(process, procfs, process->task, thread, guessed))
		return false;
	for (size_t i = 0; i < process->lone_threads.count; i++)
		if (share_table(process, procfs,
				(struct task){ thread.pid, process->lone_threads.items[i] }, thread,
				guessed))
			return false;
	return true;
}

/* A folder has two links, and one more for each folder in it. */
bool threads_exist(const struct process *process, const struct procfs *procfs)
{
	struct procfs_path path = procfs_path((struct task){ process->task.pid }, "task", -1);
	struct stat folder;

	return !fstatat(procfs->fd, path.text, &folder, 0) && folder.st_nlink > 3;
}

int threads_search(struct process *process, const struct procfs *procfs, bool *guessed)
{
	int pid = process->task.pid, r = 0;
	struct numbers threads;

	if (numbers_open(&threads, procfs, procfs_path((struct task){ pid }, "task", -1).text) < 0)
		return 0;
	process->lone_threads.count = 0;
	while (!r && numbers_next(&threads) > 0)
		if (threads.number != pid &&
		    has_new_table(process, procfs, threads.number, guessed))
			r = ARRAY_ADD(process->lone_threads, threads.number);
	numbers_close(&threads);
	return MIN(r, 0);
}
