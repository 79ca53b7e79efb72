#include "analyze/db/backlog.h"

#include "analyze/base/memory.h"

#include <pthread.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdlib.h>

/* A few milliseconds of work. */
#define BATCH_BYTES (128 << 10)
/* Writes that nobody hands over are done when they have reached this size. */
#define MOST_BYTES (8 * BATCH_BYTES)

/* A batch is a series of these. Each is followed by its data, padded to a whole number of them. */
struct write_header {
	_Alignas(int64_t) backlog_write *write;
	size_t data_count;
};

struct batch {
	ARRAY(struct write_header);
};

struct backlog {
	struct batch open;
	bool has_thread, has_handed_over;
	pthread_t thread;

	/* These belong to the second thread while @busy is set. */
	struct batch given;
	int code;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	bool busy, stopping;
};

static void write_batch(struct backlog *backlog, struct batch *batch)
{
	int code = backlog->code;

	for (size_t i = 0; i < batch->count && code == SQLITE_OK;
	     i += 1 + batch->items[i].data_count)
		code = batch->items[i].write(&batch->items[i + 1]);
	backlog->code = code;
	batch->count = 0;
}

static void set_flag(struct backlog *backlog, bool *flag, bool value)
{
	pthread_mutex_lock(&backlog->lock);
	*flag = value;
	pthread_mutex_unlock(&backlog->lock);
	pthread_cond_signal(&backlog->changed);
}

/* Returns false if the second thread is to stop instead. */
static bool wait_until_busy_is(struct backlog *backlog, bool busy)
{
	bool stopping;

	pthread_mutex_lock(&backlog->lock);
	while (backlog->busy != busy && !backlog->stopping)
		pthread_cond_wait(&backlog->changed, &backlog->lock);
	stopping = backlog->stopping;
	pthread_mutex_unlock(&backlog->lock);
	return !stopping;
}

static void *write_given_batches(void *arg)
{
	struct backlog *backlog = arg;

	while (wait_until_busy_is(backlog, true)) {
		write_batch(backlog, &backlog->given);
		set_flag(backlog, &backlog->busy, false);
	}
	return NULL;
}

/* Signal handlers expect to run on the main thread, so the new thread blocks all signals. */
static bool start_thread(struct backlog *backlog)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	backlog->has_thread = !pthread_create(&backlog->thread, NULL, write_given_batches, backlog);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return backlog->has_thread;
}

static void take_back(struct backlog *backlog)
{
	if (backlog->has_handed_over)
		wait_until_busy_is(backlog, false);
	backlog->has_handed_over = false;
}

struct backlog *backlog_new(void)
{
	struct backlog *backlog = allocate(sizeof(*backlog));

	pthread_mutex_init(&backlog->lock, NULL);
	pthread_cond_init(&backlog->changed, NULL);
	return backlog;
}

void backlog_free(struct backlog *backlog)
{
	if (!backlog)
		return;
	if (backlog->has_thread) {
		set_flag(backlog, &backlog->stopping, true);
		pthread_join(backlog->thread, NULL);
	}
	pthread_cond_destroy(&backlog->changed);
	pthread_mutex_destroy(&backlog->lock);
	free(backlog->open.items);
	free(backlog->given.items);
	free(backlog);
}

static bool has_reached(const struct batch *batch, size_t bytes)
{
	return batch->count * sizeof(*batch->items) >= bytes;
}

void *backlog_add(struct backlog *backlog, backlog_write *write, size_t size)
{
	size_t data_count = (size + sizeof(struct write_header) - 1) / sizeof(struct write_header);
	struct batch *open = &backlog->open;
	struct write_header *header;

	if (has_reached(open, MOST_BYTES))
		backlog_finish(backlog);
	need_memory(ARRAY_RESERVE(*open, open->count + 1 + data_count) >= 0);
	header = &open->items[open->count];
	*header = (struct write_header){ write, data_count };
	open->count += 1 + data_count;
	return header + 1;
}

int backlog_hand_over(struct backlog *backlog)
{
	struct batch full = backlog->open;

	if (!has_reached(&full, BATCH_BYTES))
		return SQLITE_OK;
	take_back(backlog);
	if (backlog->code != SQLITE_OK || (!backlog->has_thread && !start_thread(backlog)))
		return backlog_finish(backlog);
	backlog->open = backlog->given;
	backlog->given = full;
	backlog->has_handed_over = true;
	set_flag(backlog, &backlog->busy, true);
	return SQLITE_OK;
}

int backlog_finish(struct backlog *backlog)
{
	take_back(backlog);
	write_batch(backlog, &backlog->open);
	return backlog->code;
}
