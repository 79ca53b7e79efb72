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
 * An input is never replaced. Another file that is not empty is replaced only with --force, except
 * that a report or a trace (@replace) may replace a file that is no recording or database. Without
 * @replace the file holds recorded data, and gets mode 0600.
 */
int output_open(struct output *output, const char *path, bool replace,
		const struct arguments *arguments);
/* Without those checks: starts a temporary file beside @path. @output starts as { 0 }. */
int output_create(struct output *output, const char *path, mode_t mode);
/* Checks every write and, if @keep, moves the file into place. Follows an open that worked. */
int output_close(struct output *output, bool keep);
/* The same without a message. -EEXIST means that the path was taken meanwhile. */
int output_finish(struct output *output, bool keep);
/* Has @handler called, once, for a signal that asks the program to stop. */
void output_catch_signals(void (*handler)(int));
