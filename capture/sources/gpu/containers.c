#include "capture/sources/gpu/containers.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef RESOLVE_CACHED
#define RESOLVE_CACHED 0x20
#endif

/*
 * A container's root may be a network or FUSE mount whose server is dead, so the path is looked up
 * only in the kernel's cache, where a tmpfs always is. That takes Linux 5.12.
 */
static void watch_folder(struct nodes *nodes, int root_fd, const char *folder)
{
	struct open_how how = { .flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
				.resolve = RESOLVE_CACHED | RESOLVE_NO_SYMLINKS };
	char path[32];
	int fd;

	snprintf(path, sizeof(path), "dev/%s", folder);
	fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
	if (fd < 0)
		return;
	nodes_watch_folder(nodes, fd);
	close(fd);
}

void containers_watch(struct nodes *nodes, struct procfs *procfs, struct task task)
{
	int root_fd;

	if (!nodes->count || !procfs_has_other_root(procfs, task))
		return;
	root_fd = openat(procfs->fd, procfs_path(task, "root", -1).text, O_PATH | O_CLOEXEC);
	if (root_fd < 0)
		return;
	for (size_t i = 0; i < COUNT_OF(node_folders); i++)
		watch_folder(nodes, root_fd, node_folders[i]);
	close(root_fd);
}
