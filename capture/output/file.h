/* Making and writing files safely, also as root in a directory that others can write. */
#pragma once

#include "format/base/span.h"

#include <sys/types.h>

/* The user who ran sudo, or else the one we run as. */
uid_t file_owner(void);
void file_give_to_owner(int fd);
/* Raises our limit on open files to the hard limit. */
void file_raise_limit(void);
/* Creates a file of mode 0600, never through a link. Returns a descriptor or a negative errno. */
int file_create_at(int folder_fd, const char *name);
/* Opens the file that -o or --save names, where "-" is stdout. A failure has been reported. */
int file_open_output(const char *path, bool force);
/* Deletes such an output if it is a regular file. For one that holds nothing of value. */
void file_discard(const char *path, int fd);
/*
 * Moves a regular file out of the way, and returns its temporary name, or NULL. The caller passes
 * that name to one of the next two functions, which free it.
 */
char *file_set_aside(const char *path, const char *tag);
void file_put_back(char *aside, const char *path);
void file_delete_aside(char *aside);
/* 0 or a negative errno. */
int file_write(int fd, struct span bytes);
/* Makes a regular file's data durable; for anything else it does nothing. */
int file_sync(int fd);
