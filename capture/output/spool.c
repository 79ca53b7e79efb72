#include "capture/output/spool.h"

#include "capture/core/message.h"
#include "capture/core/signals.h"
#include "capture/output/ring.h"

#include <errno.h>
#include <stdlib.h>

/* Just under a second, so that a sample is in the file within one. */
#define FLUSH_EVERY_NS (950 * NS_PER_MS)
/* By then the other sources have read the same sample too. */
#define FLUSH_AFTER_SAMPLE_NS (30 * NS_PER_MS)
#define BATCH_TARGET (128 << 10)
#define BATCH_BOUND (4 << 20)

static int batch_add(struct batch *batch, const struct frame *frame)
{
	for (size_t i = 0; i < frame->count; i++)
		if (record_list_add(&batch->records, &frame->records[i]) < 0)
			return -ENOMEM;
	return ARRAY_ADD(batch->frames, *frame);
}

static int batch_encode(struct batch *batch, struct writer *writer)
{
	const struct record *records = record_list_get(&batch->records);
	size_t used = 0;
	int r = 0;

	for (size_t i = 0; i < batch->frames.count && r >= 0; i++) {
		batch->frames.items[i].records = records ? records + used : NULL;
		used += batch->frames.items[i].count;
		r = writer_add(writer, &batch->frames.items[i]);
	}
	batch->frames.count = 0;
	record_list_clear(&batch->records);
	return r;
}

static void batch_free(struct batch *batch)
{
	free(batch->frames.items);
	record_list_free(&batch->records);
}

/* Under the lock. */
static void note_failure(struct spool *spool, int error)
{
	if (error >= 0 || spool->error)
		return;
	spool->error = error;
	if (error == -E2BIG)
		message("the recording ends here, as there is too much to record: " CONTAINER_LIMITS);
	else
		message("the recording ends here: %s", strerror(-error));
	signals_raise_failure();
}

static bool has_work(const struct spool *spool)
{
	return spool->closing || spool->has_new_sample ||
	       spool->flushes_asked > spool->flushes_done ||
	       spool->filling.records.bytes.size >= BATCH_TARGET;
}

static void *encode_batches(void *arg)
{
	int64_t flush_ns = deadline_in(FLUSH_EVERY_NS);
	struct spool *spool = arg;
	bool last = false;

	monitor_lock(&spool->monitor);
	while (!last && !spool->error) {
		struct batch empty = spool->draining;
		uint64_t asked;
		bool flush;
		int r;

		while (!has_work(spool) && monitor_wait(&spool->monitor, flush_ns))
			;
		spool->draining = spool->filling;
		spool->filling = empty;
		asked = spool->flushes_asked;
		last = spool->closing;
		if (spool->has_new_sample)
			flush_ns = MIN(flush_ns, deadline_in(FLUSH_AFTER_SAMPLE_NS));
		spool->has_new_sample = false;
		flush = asked > spool->flushes_done || deadline_in(0) >= flush_ns;
		if (flush)
			flush_ns = deadline_in(FLUSH_EVERY_NS);
		monitor_unlock(&spool->monitor);

		r = batch_encode(&spool->draining, spool->writer);
		if (r >= 0 && last)
			r = writer_finish(spool->writer, spool->ended);
		else if (r >= 0 && flush)
			r = writer_flush(spool->writer);

		monitor_lock(&spool->monitor);
		note_failure(spool, r);
		spool->flushes_done = asked;
		monitor_wake(&spool->monitor);
	}
	monitor_unlock(&spool->monitor);
	return NULL;
}

int spool_open(struct spool *spool, const struct run *run, struct sink *sink, int64_t interval_ns)
{
	*spool = (struct spool){ writer_new(run, sink_put, sink), sink,
				 .flushes_each_sample = interval_ns >= FLUSH_EVERY_NS };
	if (!spool->writer)
		return fail(-ENOMEM, "out of memory");
	if (sink->ring)
		writer_limit_chunks(spool->writer, ring_chunk_limit(sink->ring));
	monitor_init(&spool->monitor);
	return thread_start(&spool->thread, "encode", encode_batches, spool);
}

static bool is_running(const struct spool *spool)
{
	return !spool->error && !spool->closing;
}

void spool_put(struct spool *spool, const struct frame *frame)
{
	monitor_lock(&spool->monitor);
	while (is_running(spool) && spool->filling.records.bytes.size >= BATCH_BOUND)
		monitor_wait(&spool->monitor, FOREVER);
	if (is_running(spool))
		note_failure(spool, batch_add(&spool->filling, frame));
	if (spool->flushes_each_sample && frame->source != SOURCE_RUN &&
	    !(frame->flags & FRAME_BETWEEN) && frame->t_ns > spool->sample_ns) {
		spool->sample_ns = frame->t_ns;
		spool->has_new_sample = true;
	}
	if (has_work(spool))
		monitor_wake(&spool->monitor);
	monitor_unlock(&spool->monitor);
}

void spool_flush(struct spool *spool)
{
	uint64_t asked;

	monitor_lock(&spool->monitor);
	asked = ++spool->flushes_asked;
	monitor_wake(&spool->monitor);
	while (is_running(spool) && spool->flushes_done < asked)
		monitor_wait(&spool->monitor, FOREVER);
	monitor_unlock(&spool->monitor);
}

void spool_sync(struct spool *spool)
{
	spool_flush(spool);
	sink_sync_soon(spool->sink);
}

int spool_close(struct spool *spool, bool ended)
{
	monitor_lock(&spool->monitor);
	spool->closing = true;
	spool->ended = ended;
	monitor_wake(&spool->monitor);
	monitor_unlock(&spool->monitor);
	pthread_join(spool->thread, NULL);
	writer_free(spool->writer);
	batch_free(&spool->draining);
	monitor_lock(&spool->monitor);
	batch_free(&spool->filling);
	monitor_unlock(&spool->monitor);
	return spool->error;
}
