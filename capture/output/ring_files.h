/*
 * Lists, opens and deletes the recorder's files in a ring's directory. A file is *ours* if it is a
 * regular file with such a name and starts like a recording; no other file is ever changed. @kind
 * is RING_SEGMENT, RING_SAVED or RING_DUMP. A copy of a crash dump may start with anything. A
 * failure is a negative errno.
 */
#pragma once

#include "format/base/array.h"
#include "format/ring.h"

#define RING_DUMP "crash-dump-"

struct segment {
	uint64_t sequence;
	int64_t size;
};

/* Our files of one kind, oldest first. */
struct listing {
	ARRAY(struct segment);
	uint64_t next; /* higher than every number in use, even by a file that is not ours */
};

/* Like ring_name(), but a crash dump is no recording, and its name ends in ".bin". */
struct label ring_file_name(const char *kind, uint64_t sequence);
/* The caller frees the items, also after a failure. */
int ring_list(int folder_fd, const char *kind, struct listing *listing);
/* Adds a file. With a negative @size it is not ours, and only its number is noted as used. */
int ring_list_add(struct listing *listing, uint64_t sequence, int64_t size);
/* Deletes the file at @index of the listing, and takes it out of that. */
int ring_delete(int folder_fd, const char *kind, struct listing *listing, size_t index);

/* These open a file for reading: the one named, and the newest segment. */
int ring_open_file(int folder_fd, const char *kind, uint64_t sequence);
int ring_open_newest(int folder_fd);
