/* Opens the command line's inputs: recordings, their text form, folders and "-". */
#pragma once

#include "analyze/base/arguments.h"
#include "format/container/reader.h"

/* Returns a reader that has at least one run, or NULL after a message. May reorder @paths. */
struct reader *input_open(const struct word_list *paths);
/* For a reader that gave no frame at all: prints the reason, and returns -ENODATA. */
int input_refuse_empty(const struct reader *reader);
/* Calls reader_next() and returns its result. It also shows progress, and reports a failure. */
int input_next(struct reader *reader, const struct run_info *run, struct frame *frame);
/*
 * Call this after reading. It says on stderr what was damaged or unfinished, and returns
 * STATUS_DAMAGED if there was damage or a folder had an unusable file, else STATUS_OK.
 */
int input_verdict(struct reader *reader);
