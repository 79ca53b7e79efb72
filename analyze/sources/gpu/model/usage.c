#include "analyze/sources/gpu/model/usage.h"

#include "analyze/sources/gpu/model/problems.h"

#include <stdlib.h>

#define MAX_PENDING 16384
#define WORK_KEY_COLUMNS 4

/* A row of stored_gpu_work. */
struct work_row {
	int64_t columns[7];
};

/* The time over which work is shared out, and how much of it has had its share. */
struct window {
	int64_t from_ns; /* nothing goes before this */
	uint64_t asleep; /* nor into intervals that have this bit */
	int64_t total_ns, done_ns;
};

void usage_flush(struct gpu *gpu, struct usage *usage)
{
	struct work *span = &usage->span;

	if (span->from_ns == span->to_ns)
		return;
	db_run(gpu->import->db,
	       "INSERT INTO stored_gpu_spans VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(gpu->import->recording), INT(usage->block_ns), INT(usage->client->id),
	       INT(usage->engine->id), INT(span->from_ns), INT(span->to_ns), INT(span->busy_ns),
	       INT(span->cycles), REAL(usage->peak), INT(span->capacity), INT(span->peak_hz));
	explain_doubt(gpu, usage->client, usage->engine, span);
	span->from_ns = span->to_ns = -1;
}

/* Makes the open span cover @stretch, which is as known or unknown as @work. */
static void extend_span(struct gpu *gpu, struct usage *usage, const struct stretch *stretch,
			const struct work *work)
{
	struct work *span = &usage->span;

	if (span->to_ns != stretch->from_ns || span->from_ns == span->to_ns ||
	    usage->block_ns != stretch->block_ns || span->doubt != work->doubt ||
	    (span->busy_ns == UNKNOWN) != (work->busy_ns == UNKNOWN) ||
	    (span->cycles == UNKNOWN) != (work->cycles == UNKNOWN) ||
	    span->capacity != work->capacity || span->peak_hz != work->peak_hz) {
		usage_flush(gpu, usage);
		*span = *work;
		span->from_ns = stretch->from_ns;
		span->busy_ns = MIN(work->busy_ns, 0);
		span->cycles = MIN(work->cycles, 0);
		usage->block_ns = stretch->block_ns;
		usage->peak = 0;
	}
	span->to_ns = stretch->to_ns;
}

static void add_amount(int64_t *sum, int64_t amount)
{
	if (amount > 0 && __builtin_add_overflow(*sum, amount, sum))
		*sum = INT64_MAX;
}

static int compare_rows(const void *left, const void *right)
{
	const struct work_row *a = left, *b = right;

	for (int i = 0; i < WORK_KEY_COLUMNS; i++)
		if (a->columns[i] != b->columns[i])
			return a->columns[i] < b->columns[i] ? -1 : 1;
	return 0;
}

/* SQLite appends a row much faster than it inserts one. */
void usage_store_pending(struct gpu *gpu)
{
	if (gpu->pending_count > 1)
		qsort(gpu->pending, gpu->pending_count, sizeof(*gpu->pending), compare_rows);
	for (size_t i = 0; i < gpu->pending_count; i++)
		rows_add(gpu->work, gpu->pending[i].columns);
	gpu->pending_count = 0;
}

static void add_row(struct gpu *gpu, const struct work_row *row)
{
	if (gpu->pending_count == MAX_PENDING)
		usage_store_pending(gpu);
	if (gpu_check(gpu, array_reserve(gpu->pending, gpu->pending_capacity,
					 gpu->pending_count + 1) == 0))
		gpu->pending[gpu->pending_count++] = *row;
}

/* Stores the part of @work that falls in one interval of the open span. */
static void store_interval(struct gpu *gpu, struct usage *usage, const struct work *work,
			   int64_t t_ns, int64_t dt_ns, int64_t busy_ns, int64_t cycles)
{
	double elapsed_ns = (double)work->elapsed_ns, full_ns;

	if (busy_ns <= 0 && cycles <= 0)
		return;
	if (dt_ns != work->to_ns - work->from_ns)
		elapsed_ns = elapsed_ns * (double)dt_ns / (double)(work->to_ns - work->from_ns);
	full_ns = MIN(MAX(elapsed_ns, 1) * (double)work->capacity, 0x1p62);
	add_row(gpu, &(struct work_row){ { gpu->import->recording, t_ns, usage->engine->id,
					   usage->client->id, busy_ns, cycles,
					   (int64_t)full_ns - dt_ns } });
	add_amount(&usage->span.busy_ns, busy_ns);
	add_amount(&usage->span.cycles, cycles);
	if (busy_ns <= 0)
		return;
	usage->peak = MAX(usage->peak, (double)busy_ns / full_ns);
	if (gpu->step && gpu->step->dt_ns && t_ns == gpu->step->t_ns)
		usage->engine->load += (double)busy_ns / full_ns;
	else
		engine_revise(gpu, usage->engine, usage->block_ns);
}

/*
 * A suspended device does no work. What is found as it resumes is what woke it, if that fits and
 * no job kept it awake before. Anything else may have been done at any time that it was awake.
 */
static struct window find_window(const struct gpu *gpu, const struct usage *usage,
				 const struct work *work)
{
	struct window awake = { work->from_ns, usage->client->device->asleep_bit };
	struct window resumed = awake;
	struct stretch stretch;
	int64_t at = work->from_ns;

	/* In a cut, the earlier read may lie before the first sample. That time keeps its share. */
	awake.total_ns = awake.done_ns = MAX(gpu->timeline.stretches[0].from_ns - at, 0);
	while (timeline_next(&gpu->timeline, &at, work->to_ns, &stretch)) {
		if (stretch.asleep & awake.asleep) {
			resumed.from_ns = stretch.to_ns;
			resumed.total_ns = 0;
		} else {
			awake.total_ns += stretch.to_ns - stretch.from_ns;
			resumed.total_ns += stretch.to_ns - stretch.from_ns;
		}
	}
	if (resumed.from_ns > work->from_ns && resumed.total_ns &&
	    work->busy_ns / work->capacity <= resumed.total_ns &&
	    is_prompt_sleep(gpu, usage->client->device->slept_ns - work->from_ns))
		return resumed;
	if (awake.total_ns > awake.done_ns)
		return awake;
	/* It woke and slept again between two samples. */
	awake.asleep = 0;
	awake.total_ns = work->to_ns - work->from_ns;
	return awake;
}

/* The part of @amount that is due after @ns of the window. Differences of it add up exactly. */
static int64_t due(int64_t amount, const struct window *window, int64_t ns)
{
	if (ns >= window->total_ns)
		return amount;
	return MIN((int64_t)((double)amount * (double)ns / (double)window->total_ns), amount);
}

static int64_t share(int64_t amount, const struct window *window, int64_t dt_ns)
{
	if (amount <= 0)
		return amount;
	return due(amount, window, window->done_ns + dt_ns) - due(amount, window, window->done_ns);
}

static void spread(struct gpu *gpu, struct usage *usage, const struct work *work)
{
	struct window window = find_window(gpu, usage, work);
	int64_t at = work->from_ns;
	struct stretch stretch;
	struct work idle = *work;

	idle.busy_ns = 0;
	idle.cycles = work->peak_hz == 0 ? 0 : MIN(work->cycles, 0);
	idle.doubt = DOUBT_NONE;
	while (timeline_next(&gpu->timeline, &at, work->to_ns, &stretch)) {
		bool asleep = stretch.asleep & usage->client->device->asleep_bit;

		extend_span(gpu, usage, &stretch,
			    asleep && work->busy_ns == UNKNOWN && work->doubt != DOUBT_ABSENT
				    ? &idle
				    : work);
		if ((work->busy_ns <= 0 && work->cycles <= 0) || usage->span.doubt != work->doubt ||
		    (stretch.asleep & window.asleep) || stretch.from_ns < window.from_ns)
			continue;
		for (int64_t t_ns = stretch.from_ns; t_ns < stretch.to_ns; t_ns += stretch.dt_ns) {
			store_interval(gpu, usage, work, t_ns, stretch.dt_ns,
				       share(work->busy_ns, &window, stretch.dt_ns),
				       share(work->cycles, &window, stretch.dt_ns));
			window.done_ns += stretch.dt_ns;
		}
	}
}

void usage_place(struct gpu *gpu, struct usage *usage, const struct work *work)
{
	struct stretch latest;

	if (!gpu->timeline.count)
		return;
	latest = gpu->timeline.stretches[gpu->timeline.count - 1];
	latest.from_ns = latest.to_ns - latest.dt_ns;
	if (work->from_ns != latest.from_ns || work->to_ns != latest.to_ns) {
		spread(gpu, usage, work);
		return;
	}
	extend_span(gpu, usage, &latest, work);
	store_interval(gpu, usage, work, latest.from_ns, latest.dt_ns, work->busy_ns, work->cycles);
}

void usage_place_past(struct gpu *gpu, struct usage *usage, const struct work *work)
{
	struct db *db = gpu->import->db;
	sqlite3_stmt *blocks = db_query(
		db,
		"SELECT max(block_ns, ?2), min(coalesce(end_ns, ?3), ?3), block_ns"
		" FROM stored_gpu_blocks WHERE recording = ?1 AND block_ns > ?2 - 60000000000"
		" AND block_ns < ?3 AND coalesce(end_ns, ?3) > ?2 ORDER BY block_ns",
		INT(gpu->import->recording), INT(work->from_ns), INT(work->to_ns));

	while (db_next(db, blocks)) {
		struct stretch stretch = { column_int(blocks, 0), column_int(blocks, 1),
					   .block_ns = column_int(blocks, 2) };

		extend_span(gpu, usage, &stretch, work);
	}
}
