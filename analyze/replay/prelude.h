/*
 * A prelude stands for all that one source recorded before some time: its snapshot, and the header
 * of its last frame. As a carried frame, it lets the frames after that time be read alone.
 */
#pragma once

#include "format/snapshot.h"

/* Starts as { 0 }. */
struct prelude {
	bool seen;
	struct frame last;
	struct snapshot snapshot;
	struct record *records;
};

void prelude_add(struct prelude *prelude, const struct frame *frame);
/* The carried frame, which is valid until the prelude changes. */
struct frame prelude_frame(struct prelude *prelude);
/* Leaves it as { 0 }. */
void prelude_free(struct prelude *prelude);
