/*
 * Assembles runs, frames and records step by step, as the lines of the text form describe them, and
 * hands each finished frame to a writer.
 */
#pragma once

#include "format/container/writer.h"
#include "format/snapshot.h"

struct built_source {
	bool seen;
	struct frame last;	  /* the header of its latest frame */
	struct snapshot snapshot; /* does not include the open record yet */
};

/* Starts as { sink, arg }. */
struct builder {
	writer_sink *sink;
	void *arg;
	struct writer *writer; /* NULL outside a run */
	struct built_source sources[SOURCE_LIMIT];

	bool in_frame;
	struct frame frame;
	struct record_list records;

	/* The open record, which the caller fills in. The next record inherits its time. */
	bool in_record;
	unsigned kind;
	struct buffer name, data;
	int64_t time_ns;
};

/* These fail as writer_add() does. Ending a run or frame that is not open does nothing. */

int builder_start_run(struct builder *builder, const struct run *run);
int builder_end_run(struct builder *builder, bool ended);
/* Needs an open run and no open frame, so call builder_end_frame() first. */
void builder_start_frame(struct builder *builder, const struct frame *header);
int builder_end_frame(struct builder *builder);
/* Needs an open frame. It ends the previous record. */
int builder_start_record(struct builder *builder, unsigned kind);
/* Returns the previous record that has the open record's name, or NULL. */
const struct entry *builder_earlier(const struct builder *builder);
void builder_free(struct builder *builder);
