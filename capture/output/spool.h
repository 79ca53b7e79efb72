/*
 * Between the sources and the sink: frames are only copied here, and a thread of its own encodes
 * them in batches and seals a piece on a timer.
 */
#pragma once

#include "capture/output/sink.h"

struct batch {
	ARRAY(struct frame) frames;
	struct record_list records;
};

struct spool {
	struct writer *writer;
	struct monitor monitor;
	pthread_t thread;
	struct batch filling, draining;
	uint64_t flushes_asked, flushes_done;
	bool closing, ended;
	int error;
};

/* Failures here have been reported. */
int spool_open(struct spool *spool, const struct run *run, struct sink *sink);
/* Any thread. It waits only if the encoder is far behind, which the sink cannot cause. */
void spool_put(struct spool *spool, const struct frame *frame);
/* Returns when all that was put has reached the sink. */
void spool_flush(struct spool *spool);
/* Later frames are ignored. @ended says that the recording is whole. */
int spool_close(struct spool *spool, bool ended);
