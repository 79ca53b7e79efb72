/* Opens the command line's inputs: recordings, their text form, folders and "-". */
#pragma once

#include "analyze/base/arguments.h"
#include "format/container/reader.h"

/* Returns a reader that has at least one run, or NULL after a message. May reorder @paths. */
struct reader *input_open(const struct word_list *paths);
/* The same, but the reader may have no run yet, as when a recorder has only just started. */
struct reader *input_open_early(const struct word_list *paths);
/* Returns 0 if @reader has a run, or else a negative errno after a message about @path. */
int input_need_run(const struct reader *reader, const char *path);

/* Whether @path can be read only once and in order, as "-" and a named pipe can. */
bool input_is_stream(const char *path);
/* What messages call @path. */
const char *input_name(const char *path);
/* Opens @path, which may be "-". Returns a descriptor, or a negative errno after a message. */
int input_descriptor(const char *path);
/* Hands the copy of a pipe over to @reader. Returns 0, or a negative errno after a message. */
int input_add_copy(struct reader *reader, int fd, const char *name, bool pipe_is_open);

/* For a reader that gave no frame at all: prints the reason, and returns -ENODATA. */
int input_refuse_empty(const struct reader *reader);
/* Calls reader_next() and returns its result. It also shows progress, and reports a failure. */
int input_next(struct reader *reader, const struct run_info *run, struct frame *frame);
/*
 * Call this after reading. It says on stderr what was damaged or unfinished, and returns
 * STATUS_DAMAGED if there was damage or a folder had an unusable file, else STATUS_OK.
 */
int input_verdict(struct reader *reader);
/* The same, but silent about what is merely unfinished. */
int input_tell_damage(struct reader *reader);
