#include "capture/sources/gpu/open_files.h"

#include <errno.h>
#include <linux/kcmp.h>
#include <search.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

struct open_file {
	struct descriptor descriptor;
	int64_t number;
};

/* kcmp(2) gives 1 if @a's file comes first and 2 if @b's does. */
long descriptors_compare(struct descriptor a, struct descriptor b)
{
	return syscall(SYS_kcmp, a.task.tid ?: a.task.pid, b.task.tid ?: b.task.pid, KCMP_FILE,
		       (unsigned long)a.fd, (unsigned long)b.fd);
}

/* If kcmp fails, this reports a match to end the search. The caller then checks the match. */
static int compare(const void *left, const void *right)
{
	const struct open_file *a = left, *b = right;
	long order = descriptors_compare(a->descriptor, b->descriptor);

	return order == 1 ? -1 : order > 0;
}

int open_files_add(struct open_files *files, struct descriptor descriptor, int64_t *number)
{
	struct open_file *file, **found;

	if (descriptors_compare(descriptor, descriptor))
		return errno == EBADF || errno == ESRCH ? -ENOENT : 0;
	file = malloc(sizeof(*file));
	if (!file)
		return -ENOMEM;
	*file = (struct open_file){ descriptor, *number };
	found = tsearch(file, &files->root, compare);
	if (found && *found == file)
		return 0;
	free(file);
	if (!found)
		return -ENOMEM;
	if (descriptors_compare(descriptor, (*found)->descriptor))
		return -EAGAIN;
	*number = (*found)->number;
	return 0;
}

void open_files_clear(struct open_files *files)
{
	tdestroy(files->root, free);
	files->root = NULL;
}
