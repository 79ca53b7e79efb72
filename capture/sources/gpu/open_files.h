/* Tells which descriptors are one open file, for clients that print no id. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whose descriptors to look at. @tid is 0 unless the main thread has exited. */
struct task {
	int pid, tid;
};

struct descriptor {
	struct task task;
	int fd;
};

/* 0 for one open file, more for two, and less if the kernel will not say. */
long descriptors_compare(struct descriptor a, struct descriptor b);

/* A search tree in the kernel's order of files, so it holds only while they stay open. */
struct open_files {
	void *root;
};

/*
 * Adds a descriptor under @number. If the tree has one of the same file, @number becomes that
 * one's instead. Returns 0, also where the kernel will not compare; -ENOENT if the descriptor is
 * closed; -EAGAIN if one in the tree is, so that the tree must be made anew; or -ENOMEM.
 */
int open_files_add(struct open_files *files, struct descriptor descriptor, int64_t *number);
void open_files_clear(struct open_files *files);
