/*
 * Files in the export's folder. Paths are made of the folder's own name, names of views, dates and
 * ids, never of anything that a recording says. Failures are negative errno, and have been
 * reported.
 */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/base/arguments.h"

#include <stdio.h>
#include <sys/types.h>

/* Makes a folder and any that are missing above it. */
int files_make_folder(const char *path);

/* A part of a scratch file. */
struct extent {
	off_t offset, size;
};

/*
 * Replaces the file at @path with these parts of @scratch, at once, and makes its folder if need
 * be. The caller holds a lock that keeps others from writing the same path.
 */
int files_put(const char *path, mode_t mode, FILE *scratch, const struct extent *parts,
	      size_t count);
/* A file that does not exist is no failure. */
int files_remove(const char *path);
/* Lists, in @arena, the paths FOLDER/date=DATE/@name that exist. The caller frees paths->items. */
int files_find(const char *folder, const char *name, struct arena *arena, struct word_list *paths);

/* Waits until no other process holds the lock file at @path. Returns its descriptor. */
int files_lock(const char *path);
/* Removes the lock file too. */
void files_unlock(const char *path, int fd);
