/* Tells which descriptors are one open file, for clients that print no id. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whose descriptors to look at. @tid is 0 for those of the main thread. */
struct task {
	int pid, tid;
};

struct descriptor {
	struct task task;
	int fd;
};

/*
 * Returns 0 if both refer to one open file, above 0 if not, and below 0 if the kernel will not say.
 */
long descriptors_compare(struct descriptor a, struct descriptor b);

/*
 * A search tree of descriptors, in the order that kcmp(2) gives their files. It is valid only while
 * those descriptors stay open.
 */
struct open_files {
	void *root;
};

/*
 * Adds a descriptor with this @number. If the tree already has a descriptor of the same file, it
 * sets @number to that one's number instead. It returns:
 *
 *   0         on success, and also if the kernel refuses to compare
 *   -ENOENT   if the descriptor has been closed
 *   -EAGAIN   if one in the tree has been closed, so that the caller must rebuild the tree
 *   -ENOMEM
 */
int open_files_add(struct open_files *files, struct descriptor descriptor, int64_t *number);
void open_files_clear(struct open_files *files);
