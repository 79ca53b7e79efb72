/* Takes out of every cut, redacted or not, what an older recorder should not have stored. */
#pragma once

#include "format/record.h"

/*
 * A module's hook. For a record that may hold such data, it appends the rest of the record's data
 * to @out, and returns true. It sees every record of its source, so it must refuse others quickly.
 */
typedef bool scrub_record(const struct record *record, struct buffer *out);

/* Starts as { 0 }. */
struct scrubber {
	struct record_list records;
	struct buffer data;
};

/* The frame's records may then belong to the scrubber, until the next call. */
void scrubber_apply(struct scrubber *scrubber, struct frame *frame);
void scrubber_free(struct scrubber *scrubber);
