/* Our files in a ring's directory. @kind is as in format/ring.h; failures are negative errno. */
#pragma once

#include "format/base/array.h"
#include "format/ring.h"

struct segment {
	uint64_t sequence;
	int64_t size;
};

/* Our files of one kind, oldest first. */
struct listing {
	ARRAY(struct segment);
	uint64_t next; /* above any number in use, also by a file that is not ours */
};

/* The caller frees the items, also after a failure. */
int ring_list(int folder_fd, const char *kind, struct listing *listing);
/* A negative @size stands for a file that is not ours. */
int ring_list_add(struct listing *listing, uint64_t sequence, int64_t size);
int ring_delete_oldest(int folder_fd, const char *kind, struct listing *listing);

/* These open a file for reading: the one named, and the newest segment. */
int ring_open_file(int folder_fd, const char *kind, uint64_t sequence);
int ring_open_newest(int folder_fd);
