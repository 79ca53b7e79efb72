/*
 * Copies a pipe into a temporary file. The reader has to seek, because a run's chunks may come in
 * any order.
 *
 * Ctrl-C reaches every program of a pipeline. The recorder then finishes its recording and closes
 * the pipe, so pcap-an must outlive that signal to give its answer.
 */
#pragma once

#include "analyze/input/file_type.h"

struct pipe_copy {
	int from, to; /* the pipe and the file; the caller closes both */
	const char *name;
	enum file_type type; /* by its first bytes */
	bool has_chunk;
	bool ended; /* the pipe was closed, given up as no recording, or left after Ctrl-C */
	int64_t total;
};

/* Failures are negative errnos, and have been reported. */
int pipe_copy_start(struct pipe_copy *copy, int from, const char *name);
/* Copies until the pipe ends, about @most bytes have come, or nothing has for @quiet_ms. */
int pipe_copy_more(struct pipe_copy *copy, int64_t most, int quiet_ms);
/* Copies all of a pipe. Returns the file's descriptor. */
int pipe_copy_all(int from, const char *name);

/*
 * Between these two calls, the first Ctrl-C is left to the program that writes the pipe. The second
 * one ends the copy, and a third ends pcap-an.
 */
void pipe_outlive_interrupt(void);
void pipe_restore_interrupt(void);
