/* A file that a subcommand writes: it appears whole or not at all. */
#pragma once

#include "analyze/base/arguments.h"

#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

struct output {
	FILE *file;
	const char *path;
	char *temporary; /* NULL if the path is written directly */
	bool replaces;
	char target[PATH_MAX]; /* of a link, for @path to point to */
};

/*
 * Opens @path for writing; "-" is stdout. Failures have been reported.
 *
 * @signature is a text that every output of this kind has in its first 400 bytes, and that other
 * files do not have. Without --force, an existing file is replaced only if it is empty or has that
 * signature. An input is never replaced.
 *
 * @signature is NULL for a recording. That holds evidence, so it replaces only an empty file, and
 * it gets mode 0600.
 */
int output_open(struct output *output, const char *path, const char *signature,
		const struct arguments *arguments);
/* Without those checks: starts a temporary file beside @path. @output starts as { 0 }. */
int output_create(struct output *output, const char *path, mode_t mode);
/* Checks every write and, if @keep, moves the file into place. Follows an open that worked. */
int output_close(struct output *output, bool keep);
/* The same without a message. -EEXIST means that the path was taken meanwhile. */
int output_finish(struct output *output, bool keep);
/*
 * Has @handler called, once, for a signal that asks the program to stop. The program must then
 * finish its output itself. Without a handler, such a signal removes the unfinished file.
 */
void output_catch_signals(void (*handler)(int));

/* Like tmpfile(), but in $TMPDIR if that is set. Returns NULL after a message. */
FILE *output_scratch(void);
/* The same as a descriptor, or a negative errno after a message. */
int output_scratch_descriptor(void);
