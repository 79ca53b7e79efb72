/*
 * Decides which intervals a client's readings cover. These functions are the events of the state
 * machine that account.h describes.
 *
 * Whoever reads a client's counters puts them in the @values of its engine_counters and calls
 * accounting_read(). After the last record of each sample, it calls accounting_end_sample().
 */
#pragma once

#include "analyze/sources/gpu/model/engine_counters.h"

#include <assert.h>

/* Sets up the account of a client that was found in the present frame. Hold it next. */
void accounting_init(struct gpu *gpu, struct account *account, struct gpu_device *device);
void accounting_free(struct account *account);
/* Does nothing if @driver is empty. */
void accounting_set_driver(struct account *account, struct span driver);
/* The client, which is still unread, turns out to be one that was stored earlier as @id. */
void accounting_seen_before(const struct gpu *gpu, struct account *account, int64_t id);

/*
 * A process has held the client since @since_ns. @process_start_ns counts from the start of the
 * run. It may be UNKNOWN, which is taken for older than the run.
 */
void accounting_hold(struct account *account, int64_t since_ns, int64_t process_start_ns);
/* Its last holder was found gone at @time_ns. */
void accounting_release(struct account *account, int64_t time_ns);

/* Makes the @values of every engine UNKNOWN, before a reading that may leave some of them out. */
void accounting_clear_values(struct account *account);
/* The @values of its engines are those of a reading that was taken at @time_ns. */
void accounting_read(struct gpu *gpu, struct account *account, int64_t time_ns);
/* Whether the latest reading shows a job that is queued or running. */
void accounting_note_job(const struct gpu *gpu, struct account *account, bool has_job);

/* A faster accounting_read() for a reading that equals the one before it. */
static inline void accounting_read_unchanged(const struct gpu *gpu, struct account *account,
					     int64_t time_ns)
{
	assert(!account_is_unread(account));
	account->read_ns = time_ns;
	account->read_frame_ns = gpu->now_ns;
}

/* Accounts for the intervals up to the present sample, if the client was read. Do not call it for
 * an absent client. */
void accounting_end_sample(struct gpu *gpu, struct account *account);
/*
 * No reading will follow, so the intervals since the last one are unknown, unless the device slept
 * through them. Writes out all of the client's rows of work.
 */
void accounting_finish(struct gpu *gpu, struct account *account);
/* Likewise at a gap that ends in the present frame, for a HELD client. It becomes UNREAD. */
void accounting_gap(struct gpu *gpu, struct account *account);

/* The earliest time to which work of this client may still have to be assigned. */
int64_t accounting_pending_since_ns(const struct account *account);
