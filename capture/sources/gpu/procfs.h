/* What kind of /proc we were given, and the system calls that look into it. */
#pragma once

#include "capture/core/source.h"
#include "capture/sources/gpu/open_files.h"
#include "format/gpu/process.h"

#include <errno.h>
#include <sys/types.h>

#define PID_INIT 1

struct procfs {
	int fd;
	bool real;	    /* the kernel's, not a tree of plain files */
	bool ours;	    /* its pids are those of our own pid namespace */
	bool has_clocks;    /* we can read other processes' CPU clocks */
	int self;	    /* the recorder's pid in it, or 0 */
	uint64_t host_root; /* tells the host's root folder from a container's */
	struct buffer text;
};

static inline bool is_gone(int error)
{
	return error == -ENOENT || error == -ESRCH;
}

static inline bool is_denied(int error)
{
	return error == -EACCES || error == -EPERM;
}

static inline bool is_out_of_fds(int error)
{
	return error == -EMFILE || error == -ENFILE;
}

int procfs_open(struct procfs *procfs, const struct source *source);
void procfs_close(struct procfs *procfs);

/* A path below /proc: the task's @folder, or the entry @fd in it unless that is negative. */
struct procfs_path {
	char text[64];
};

struct procfs_path procfs_path(struct task task, const char *folder, int fd);

/*
 * Like read_whole(), for a file that the kernel generates all at once. A short read is then the
 * whole file, which saves a second system call.
 */
int procfs_read(int fd, struct buffer *into);
/* Reads a file below /proc into procfs->text. 0 or a negative errno. */
int procfs_read_text(struct procfs *procfs, const char *path);
/* Leaves the file in procfs->text, into which @stat points. 0 or a negative errno. */
int procfs_read_stat(struct procfs *procfs, int pid, struct process_stat *stat);
/* A thread other than the main one, or 0. */
int procfs_other_thread(const struct procfs *procfs, int pid);
/* The pid that was handed out last; -1 if we cannot tell. */
int64_t procfs_last_pid(struct procfs *procfs);
/* Whether a process has this pid, and not a thread. Needs has_clocks. */
bool procfs_is_process(int pid);
/* Grows whenever the process runs; -1 if we cannot tell. */
int64_t procfs_cpu_time(const struct procfs *procfs, int pid);
/* A hash that changes with most changes to a task's descriptors. It costs one system call. */
uint64_t procfs_fd_fingerprint(const struct procfs *procfs, struct task task);
/* Whether the task has another root folder than the host, or other mounts below it. */
bool procfs_has_other_root(const struct procfs *procfs, struct task task);
/* The DRM or accel node behind a link: 0, -ENODEV for any other file, or a negative errno. */
int procfs_gpu_node(int folder_fd, const char *link, dev_t *rdev);
/*
 * Whether the task has these descriptors and no more, and none is a GPU node. That takes less than
 * a listing, but relies on a table that does not change meanwhile. It is always false before
 * Linux 6.2, which does not show the number of descriptors.
 */
bool procfs_has_only_other_files(const struct procfs *procfs, struct task task, const int *fds,
				 size_t count);

/* Lists the entries of a folder that are numbers, without the allocation of opendir(). */
struct numbers {
	int fd;
	const char *name; /* of the current entry */
	int number;
	uint64_t inode;
	size_t at, size;
	_Alignas(uint64_t) char entries[16384];
};

int numbers_open(struct numbers *numbers, const struct procfs *procfs, const char *path);
/* Lists /proc itself, through procfs->fd. Do not call numbers_close() afterwards. */
void numbers_of_processes(struct numbers *numbers, const struct procfs *procfs);
/* 1, 0 at the end, or a negative errno. */
int numbers_next(struct numbers *numbers);
void numbers_close(struct numbers *numbers);
