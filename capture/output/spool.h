/*
 * The spool lies between the sources and the sink. A sampler only copies its frame into the batch
 * that is filling. The spool's own thread swaps the two batches, encodes the full one, and finishes
 * a piece about once a second.
 */
#pragma once

#include "capture/output/sink.h"

struct batch {
	ARRAY(struct frame) frames;
	struct record_list records;
};

struct spool {
	struct writer *writer;
	struct sink *sink;
	struct monitor monitor;
	pthread_t thread;
	struct batch filling, draining;
	uint64_t flushes_asked, flushes_done;
	bool closing, ended;
	/* Samples are so far apart that each gets a piece anyway, and so need not wait for it. */
	bool flushes_each_sample;
	bool has_new_sample;
	int64_t sample_ns; /* of the latest one */
	int error;
};

/* Failures here have been reported. */
int spool_open(struct spool *spool, const struct run *run, struct sink *sink, int64_t interval_ns);
/*
 * Copies a frame. Any thread may call it. It blocks only if the encoder is far behind, which a slow
 * output cannot cause.
 */
void spool_put(struct spool *spool, const struct frame *frame);
/* Returns when all that was put has reached the sink. */
void spool_flush(struct spool *spool);
/* The same, and has the sink make it durable without waiting for its next regular sync. */
void spool_sync(struct spool *spool);
/* Encodes what is left, and ignores later frames. @ended says that the recording is whole. */
int spool_close(struct spool *spool, bool ended);
