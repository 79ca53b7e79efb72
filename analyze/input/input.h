/* INPUT on the command line: recordings, their text form, ring directories and "-". */
#pragma once

#include "analyze/base/arguments.h"
#include "format/container/reader.h"

/* Returns a reader that has at least one run, or NULL after a message. May reorder @paths. */
struct reader *input_open(const struct word_list *paths);
/* Says why it gave no frame at all, and returns -ENODATA. */
int input_refuse_empty(const struct reader *reader);
/* Reports a failure of reader_next(), and passes any result on. */
int input_next(struct reader *reader, const struct run_info *run, struct frame *frame);
/* Once it has been read: says what was damaged or unfinished. STATUS_OK or STATUS_DAMAGED. */
int input_verdict(const struct reader *reader);
