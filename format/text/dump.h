/* Writes frames in the text form of docs/text-form.md. Each call appends to @out. */
#pragma once

#include "format/snapshot.h"

/* Starts as { 0 }, and serves one run. */
struct text_dump {
	struct frame last[SOURCE_LIMIT];
	struct snapshot snapshots[SOURCE_LIMIT];
};

void text_dump_run(struct buffer *out, const struct run *run);
/* Returns 0 or -ENOMEM. */
int text_dump_frame(struct text_dump *dump, struct buffer *out, const struct frame *frame);
void text_dump_end(struct buffer *out);
void text_dump_free(struct text_dump *dump);
