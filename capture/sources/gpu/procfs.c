#include "capture/sources/gpu/procfs.h"

#include "format/gpu/node.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

/*
 * The id of a process's CPU clock, as in include/linux/posix-timers_types.h.
 * clock_getcpuclockid() gives the same, but spends a system call on checking it.
 */
#define PROCESS_CLOCK(pid) ((clockid_t)(~(unsigned)(pid) << 3 | 2))

int procfs_read(int fd, struct buffer *into)
{
	int r = read_start(fd, into);

	return r < 0 || into->size < READ_START_SIZE ? r : read_whole(fd, into);
}

int procfs_read_text(struct procfs *procfs, const char *path)
{
	int fd = openat(procfs->fd, path, O_RDONLY | O_CLOEXEC);
	int r;

	if (fd < 0)
		return -errno;
	r = procfs_read(fd, &procfs->text);
	close(fd);
	return r < 0 ? r : 0;
}

/*
 * Finds our own pid in this /proc. NSpid lists our pid in each namespace, from that of this /proc
 * down to our own. So if it is a single number, the two namespaces are the same.
 */
static void find_self(struct procfs *procfs)
{
	struct span status, value;
	int64_t pid;

	if (procfs_read_text(procfs, "self/status") < 0)
		return;
	status = buffer_span(&procfs->text);
	if (!span_field(status, "Pid", &value) || span_to_i64(value, &pid) < 0)
		return;
	procfs->self = (int)pid;
	procfs->ours = !span_field(status, "NSpid", &value) || !span_to_i64(value, &pid);
}

/* A hash of the folder behind a link and of its mount, or 0 if we may not look. */
static uint64_t identify_folder(const struct procfs *procfs, const char *link)
{
	struct statx folder;
	uint64_t facts[2];

	if (statx(procfs->fd, link, AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &folder) < 0)
		return 0;
	facts[0] = folder.stx_mnt_id;
	facts[1] = folder.stx_ino;
	return hash_bytes(MAP_KEY(facts), 0);
}

bool procfs_has_other_root(const struct procfs *procfs, struct task task)
{
	uint64_t root = identify_folder(procfs, procfs_path(task, "root", -1).text);

	return root && root != procfs->host_root;
}

int procfs_open(struct procfs *procfs, const struct source *source)
{
	struct timespec time;

	procfs->fd = source_open(source, O_RDONLY | O_DIRECTORY, "/proc");
	if (procfs->fd < 0)
		return procfs->fd;
	procfs->real = is_in_procfs(procfs->fd);
	if (procfs->real)
		find_self(procfs);
	procfs->host_root =
		identify_folder(procfs, source->options->root[0] ? "1/root" : "self/root");
	procfs->has_clocks = procfs->ours && !clock_gettime(PROCESS_CLOCK(PID_INIT), &time);
	return 0;
}

void procfs_close(struct procfs *procfs)
{
	if (procfs->fd >= 0)
		close(procfs->fd);
	buffer_free(&procfs->text);
}

struct procfs_path procfs_path(struct task task, const char *folder, int fd)
{
	struct procfs_path path;
	int size;

	if (task.tid)
		size = snprintf(path.text, sizeof(path.text), "%d/task/%d/%s", task.pid, task.tid,
				folder);
	else
		size = snprintf(path.text, sizeof(path.text), "%d/%s", task.pid, folder);
	if (fd >= 0)
		snprintf(path.text + size, sizeof(path.text) - size, "/%d", fd);
	return path;
}

int procfs_read_stat(struct procfs *procfs, int pid, struct process_stat *stat)
{
	int r = procfs_read_text(procfs, procfs_path((struct task){ pid }, "stat", -1).text);

	return r < 0 ? r : process_parse_stat(buffer_span(&procfs->text), stat);
}

int procfs_other_thread(const struct procfs *procfs, int pid)
{
	struct numbers threads;
	int tid = 0;

	if (numbers_open(&threads, procfs, procfs_path((struct task){ pid }, "task", -1).text) < 0)
		return 0;
	while (!tid && numbers_next(&threads) > 0)
		if (threads.number != pid)
			tid = threads.number;
	numbers_close(&threads);
	return tid;
}

int64_t procfs_last_pid(struct procfs *procfs)
{
	struct span rest, word, last = { 0 };
	int64_t pid;

	if (!procfs->has_clocks || procfs_read_text(procfs, "loadavg") < 0)
		return -1;
	for (rest = buffer_span(&procfs->text); span_next_word(&rest, &word);)
		last = word;
	return span_to_i64(last, &pid) < 0 ? -1 : pid;
}

/* clock_gettime() would not do here, since it also accepts the id of the calling thread. */
bool procfs_is_process(int pid)
{
	clockid_t clock;

	return !clock_getcpuclockid(pid, &clock);
}

int64_t procfs_cpu_time(const struct procfs *procfs, int pid)
{
	struct timespec time;

	if (!procfs->has_clocks || clock_gettime(PROCESS_CLOCK(pid), &time) < 0)
		return -1;
	return time.tv_sec * NS_PER_S + time.tv_nsec;
}

/*
 * Hashes three facts about /proc/PID/fd. Its size is the number of descriptors, since Linux 6.2.
 * Its owner decides who may list it. Its ctime shows each change if it is a plain folder under
 * --root.
 */
uint64_t procfs_fd_fingerprint(const struct procfs *procfs, struct task task)
{
	struct stat folder;
	int64_t facts[4];

	if (fstatat(procfs->fd, procfs_path(task, "fd", -1).text, &folder, 0) < 0)
		return 0;
	facts[0] = folder.st_size;
	facts[1] = folder.st_uid;
	facts[2] = folder.st_ctim.tv_sec;
	facts[3] = folder.st_ctim.tv_nsec;
	return hash_bytes(MAP_KEY(facts), 0);
}

int procfs_gpu_node(int folder_fd, const char *link, dev_t *rdev)
{
	struct statx file;

	/* Do not sync: the file may be on a network or FUSE mount whose server is dead. */
	if (statx(folder_fd, link, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, STATX_TYPE, &file) < 0)
		return -errno;
	if (!S_ISCHR(file.stx_mode) || !gpu_major_is_known(file.stx_rdev_major))
		return -ENODEV;
	*rdev = makedev(file.stx_rdev_major, file.stx_rdev_minor);
	return 0;
}

static bool has_descriptors(int folder_fd, size_t count)
{
	struct stat folder;

	return !fstat(folder_fd, &folder) && (size_t)folder.st_size == count;
}

bool procfs_has_only_other_files(const struct procfs *procfs, struct task task, const int *fds,
				 size_t count)
{
	int fd = openat(procfs->fd, procfs_path(task, "fd", -1).text, O_PATH | O_CLOEXEC);
	bool is_same = fd >= 0 && has_descriptors(fd, count);

	for (size_t i = 0; is_same && i < count; i++) {
		char link[16];
		dev_t rdev;

		snprintf(link, sizeof(link), "%d", fds[i]);
		is_same = procfs_gpu_node(fd, link, &rdev) == -ENODEV;
	}
	is_same = is_same && has_descriptors(fd, count);
	if (fd >= 0)
		close(fd);
	return is_same;
}

int numbers_open(struct numbers *numbers, const struct procfs *procfs, const char *path)
{
	numbers->at = numbers->size = 0;
	numbers->fd = openat(procfs->fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return numbers->fd < 0 ? -errno : 0;
}

void numbers_of_processes(struct numbers *numbers, const struct procfs *procfs)
{
	numbers->at = numbers->size = 0;
	numbers->fd = procfs->fd;
	lseek(procfs->fd, 0, SEEK_SET);
}

int numbers_next(struct numbers *numbers)
{
	for (;;) {
		const struct dirent64 *entry;
		uint64_t number;

		if (numbers->at == numbers->size) {
			ssize_t size =
				getdents64(numbers->fd, numbers->entries, sizeof(numbers->entries));

			if (size <= 0)
				return size ? -errno : 0;
			numbers->at = 0;
			numbers->size = size;
		}
		entry = (const void *)(numbers->entries + numbers->at);
		numbers->at += entry->d_reclen;
		if (!span_to_u64(span_of(entry->d_name), 10, &number) && number <= INT_MAX) {
			numbers->name = entry->d_name;
			numbers->number = (int)number;
			numbers->inode = entry->d_ino;
			return 1;
		}
	}
}

void numbers_close(struct numbers *numbers)
{
	close(numbers->fd);
}
