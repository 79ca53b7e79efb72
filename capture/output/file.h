/* Making and writing files safely, also as root in a directory that others can write. */
#pragma once

#include "format/base/span.h"

#include <sys/types.h>

/* The user who ran sudo, or else the one we run as. */
uid_t file_owner(void);
void file_give_to_owner(int fd);
/* Allows as many open files as we may. */
void file_raise_limit(void);
/* A new file of mode 0600, never through a link: a descriptor or a negative errno. */
int file_create_at(int folder_fd, const char *name);
/* The file that -o or --save names, "-" included. A failure has been reported. */
int file_open_output(const char *path, bool force);
/* Undoes that, for a regular file that holds nothing of value. */
void file_discard(const char *path, int fd);
/* Renames a regular file, and returns its new name for one of the next two to free; or NULL. */
char *file_set_aside(const char *path, const char *tag);
void file_put_back(char *aside, const char *path);
void file_delete_aside(char *aside);
/* 0 or a negative errno. */
int file_write(int fd, struct span bytes);
/* Makes a regular file's data durable; for anything else it does nothing. */
int file_sync(int fd);
