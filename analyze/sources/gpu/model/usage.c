#include "analyze/sources/gpu/model/usage.h"

#include <assert.h>

/* A utilization that only a job which was credited all at once can give. */
#define LONG_JOB_LOAD 1.5

/* Says which intervals get a share of some work, and how far the sharing has come. */
struct sharing {
	int64_t from_ns;    /* no interval before this gets a share */
	uint64_t skip_mask; /* nor does one whose @asleep has this bit */
	int64_t total_ns;   /* the length of all the intervals that get one */
	int64_t done_ns;    /* the length of those that have had theirs */
};

void usage_flush(struct gpu *gpu, struct usage_writer *usage)
{
	struct gpu_work *span = &usage->span;
	double length_ns = (double)(span->to_ns - span->from_ns);

	if (span->from_ns == span->to_ns)
		return;
	minute_sums_touch(&gpu->minute_sums, usage->block_ns);
	db_run_later(
		gpu->import->db,
		"INSERT INTO stored_gpu_spans (recording, block_ns, client, engine_id, from_ns, to_ns,"
		" busy_ns, cycles, peak, capacity, peak_hz) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		INT(gpu->import->recording), INT(usage->block_ns), INT(usage->account->id),
		INT(usage->engine->id), INT(span->from_ns), INT(span->to_ns), INT(span->busy_ns),
		INT(span->cycles), REAL(usage->peak_utilization),
		REAL((double)span->capacity * MAX(length_ns + usage->stretch_ns, 1) / length_ns),
		INT(span->peak_hz));
	gpu_problem_unknown_work(gpu, usage->account, usage->engine, span->unknown_reason,
				 span->from_ns, span->to_ns);
	span->from_ns = span->to_ns = -1;
}

/*
 * Makes the open span cover @group, whose intervals are known or unknown as @work is. Starts a new
 * span if the open one differs from @work in anything but its amounts.
 */
static void extend_span(struct gpu *gpu, struct usage_writer *usage,
			const struct interval_group *group, const struct gpu_work *work)
{
	struct gpu_work *span = &usage->span;

	if (span->to_ns != group->from_ns || span->from_ns == span->to_ns ||
	    usage->block_ns != group->block_ns || span->unknown_reason != work->unknown_reason ||
	    (span->busy_ns == UNKNOWN) != (work->busy_ns == UNKNOWN) ||
	    (span->cycles == UNKNOWN) != (work->cycles == UNKNOWN) ||
	    span->capacity != work->capacity || span->peak_hz != work->peak_hz) {
		usage_flush(gpu, usage);
		*span = *work;
		span->from_ns = group->from_ns;
		span->busy_ns = work->busy_ns == UNKNOWN ? UNKNOWN : 0;
		span->cycles = work->cycles == UNKNOWN ? UNKNOWN : 0;
		usage->block_ns = group->block_ns;
		usage->peak_utilization = usage->stretch_ns = 0;
	}
	span->to_ns = group->to_ns;
	if (work->elapsed_ns > 0)
		usage->stretch_ns +=
			(double)(group->to_ns - group->from_ns) *
			((double)work->elapsed_ns / (double)(work->to_ns - work->from_ns) - 1);
}

static void add_amount(int64_t *sum, int64_t amount)
{
	if (amount > 0 && __builtin_add_overflow(*sum, amount, sum))
		*sum = INT64_MAX;
}

/* Stores @busy_ns and @cycles, the part of @work that falls in one interval of the open span. */
static void store_interval(struct gpu *gpu, struct usage_writer *usage, const struct gpu_work *work,
			   int64_t t_ns, int64_t dt_ns, int64_t busy_ns, int64_t cycles)
{
	struct gpu_device *device = usage->account->device;
	double elapsed_ns = (double)work->elapsed_ns;
	double full_ns; /* the busy time that would be 100 % */
	bool may_pack;

	if (busy_ns <= 0 && cycles <= 0)
		return;
	if (dt_ns != work->to_ns - work->from_ns)
		elapsed_ns = elapsed_ns * (double)dt_ns / (double)(work->to_ns - work->from_ns);
	full_ns = MIN(MAX(elapsed_ns, 1) * (double)work->capacity, 0x1p62);
	may_pack = cycles <= 0 && elapsed_ns == (double)dt_ns && !device->has_sampled_load;
	if (may_pack)
		device->packed_until_ns = MAX(device->packed_until_ns, t_ns + dt_ns);
	work_rows_add(gpu->work_rows, &usage->open_pack,
		      &(struct interval_work){ t_ns, dt_ns, usage->engine->id, usage->account->id,
					       busy_ns, cycles, (int64_t)full_ns - dt_ns,
					       may_pack });
	add_amount(&usage->span.busy_ns, busy_ns);
	add_amount(&usage->span.cycles, cycles);
	usage->worked_until_ns = t_ns + dt_ns;
	usage->long_job_ns =
		(double)busy_ns > LONG_JOB_LOAD * full_ns ? busy_ns / work->capacity : 0;
	if (busy_ns <= 0)
		return;
	usage->peak_utilization = MAX(usage->peak_utilization, (double)busy_ns / full_ns);
	if (gpu->step && gpu->step->dt_ns && t_ns == gpu->step->t_ns)
		usage->engine->utilization += (double)busy_ns / full_ns;
	else
		gpu_engine_mark_revised(gpu, usage->engine, usage->block_ns);
}

/*
 * Chooses the intervals in which @work can have been done, given that a suspended device does none:
 *
 * 1. Those since the device last resumed, if the work fits in them, and if the device had suspended
 *    so soon after the earlier reading that it cannot have had a job before.
 * 2. Otherwise, all those in which the device was awake.
 * 3. If there are none, all of them: it must have woken and slept again between two samples.
 */
static struct sharing choose_intervals(const struct gpu *gpu, const struct usage_writer *usage,
				       const struct gpu_work *work)
{
	const struct gpu_device *device = usage->account->device;
	struct sharing awake = { work->from_ns, device->asleep_bit };
	struct sharing since_resume = awake;
	struct interval_group group;
	int64_t at = work->from_ns;

	/*
	 * In a cut, the earlier reading may lie before the first sample. The time before the cut
	 * still gets its share, which is dropped, so that the cut has the same rates as the whole.
	 */
	awake.total_ns = awake.done_ns = MAX(sample_history_oldest(&gpu->history)->from_ns - at, 0);
	while (sample_history_next(&gpu->history, &at, work->to_ns, &group)) {
		if (group.asleep & device->asleep_bit) {
			since_resume.from_ns = group.to_ns;
			since_resume.total_ns = 0;
		} else {
			awake.total_ns += group.to_ns - group.from_ns;
			since_resume.total_ns += group.to_ns - group.from_ns;
		}
	}
	if (since_resume.from_ns > work->from_ns && since_resume.total_ns &&
	    work->busy_ns / work->capacity <= since_resume.total_ns &&
	    gpu_slept_promptly(gpu, device->last_suspend_ns - work->from_ns))
		return since_resume;
	if (awake.total_ns > awake.done_ns)
		return awake;
	awake.skip_mask = 0;
	awake.total_ns = work->to_ns - work->from_ns;
	return awake;
}

/* The part of @amount that belongs to the first @ns of the chosen intervals. */
static int64_t amount_up_to(int64_t amount, const struct sharing *sharing, int64_t ns)
{
	if (ns >= sharing->total_ns)
		return amount;
	return MIN((int64_t)((double)amount * (double)ns / (double)sharing->total_ns), amount);
}

/* The share of the next interval. It is a difference of two sums, so the shares add up exactly. */
static int64_t next_share(int64_t amount, const struct sharing *sharing, int64_t dt_ns)
{
	if (amount <= 0)
		return amount;
	return amount_up_to(amount, sharing, sharing->done_ns + dt_ns) -
	       amount_up_to(amount, sharing, sharing->done_ns);
}

/* Assigns work that covers several intervals, or an earlier one than the latest. */
static void share_out(struct gpu *gpu, struct usage_writer *usage, const struct gpu_work *work)
{
	struct sharing sharing = choose_intervals(gpu, usage, work);
	/* Even if the work is unknown, a suspended device was idle, unless the key is absent. */
	bool idle_if_asleep = work->busy_ns == UNKNOWN && work->unknown_reason != REASON_KEY_ABSENT;
	int64_t at = work->from_ns;
	struct interval_group group;
	struct gpu_work idle = *work;

	idle.busy_ns = 0;
	idle.cycles = work->peak_hz != 0 && work->cycles == UNKNOWN ? UNKNOWN : 0;
	idle.unknown_reason = REASON_NONE;
	while (sample_history_next(&gpu->history, &at, work->to_ns, &group)) {
		bool asleep = group.asleep & usage->account->device->asleep_bit;

		extend_span(gpu, usage, &group, asleep && idle_if_asleep ? &idle : work);
		if ((work->busy_ns <= 0 && work->cycles <= 0) ||
		    usage->span.unknown_reason != work->unknown_reason ||
		    (group.asleep & sharing.skip_mask) || group.from_ns < sharing.from_ns)
			continue;
		for (int64_t t_ns = group.from_ns; t_ns < group.to_ns; t_ns += group.dt_ns) {
			store_interval(gpu, usage, work, t_ns, group.dt_ns,
				       next_share(work->busy_ns, &sharing, group.dt_ns),
				       next_share(work->cycles, &sharing, group.dt_ns));
			sharing.done_ns += group.dt_ns;
		}
	}
}

void usage_assign(struct gpu *gpu, struct usage_writer *usage, const struct gpu_work *work)
{
	struct interval_group latest;

	if (!gpu->history.groups.count)
		return;
	latest = *sample_history_newest(&gpu->history);
	latest.from_ns = latest.to_ns - latest.dt_ns;
	if (work->from_ns != latest.from_ns || work->to_ns != latest.to_ns) {
		share_out(gpu, usage, work);
		return;
	}
	extend_span(gpu, usage, &latest, work);
	store_interval(gpu, usage, work, latest.from_ns, latest.dt_ns, work->busy_ns, work->cycles);
}

void usage_assign_past(struct gpu *gpu, struct usage_writer *usage, const struct gpu_work *work)
{
	struct db *db = gpu->import->db;
	/* All intervals of a block start within one minute, which bounds the search. */
	sqlite3_stmt *blocks = db_query(
		db,
		"SELECT max(block_ns, ?2), min(coalesce(end_ns, ?3), ?3), block_ns"
		" FROM stored_gpu_blocks WHERE recording = ?1 AND block_ns > ?2 - 60000000000"
		" AND block_ns < ?3 AND coalesce(end_ns, ?3) > ?2 ORDER BY block_ns",
		INT(gpu->import->recording), INT(work->from_ns), INT(work->to_ns));

	assert(work->busy_ns <= 0 && work->cycles <= 0);
	while (db_next(db, blocks)) {
		struct interval_group group = { column_int(blocks, 0), column_int(blocks, 1),
						.block_ns = column_int(blocks, 2) };

		extend_span(gpu, usage, &group, work);
	}
}

static int64_t block_start_at(const struct gpu *gpu, int64_t ns)
{
	return db_int(gpu->import->db,
		      "SELECT coalesce(max(block_ns), 0) FROM stored_gpu_blocks"
		      " WHERE recording = ? AND block_ns <= ?",
		      INT(gpu->import->recording), INT(ns));
}

/* Runs @sql, and returns whether it changed a row. ?4 to ?6 are the times and the capacity. */
static bool change_spans(struct gpu *gpu, const struct usage_writer *usage,
			 const struct gpu_work *work, const char *sql)
{
	struct db *db = gpu->import->db;

	assert(usage->span.from_ns == usage->span.to_ns);
	db_run(db, sql, INT(gpu->import->recording), INT(usage->account->id),
	       INT(usage->engine->id), INT(work->from_ns), INT(work->to_ns), INT(work->capacity));
	if (!sqlite3_changes(db->handle))
		return false;
	minute_sums_touch(&gpu->minute_sums, block_start_at(gpu, work->from_ns));
	return true;
}

/* The blocks from the one that has the time ?4 to the last that starts before ?5. */
#define IN_BLOCKS                                                                              \
	" recording = ?1 AND block_ns < ?5 AND block_ns >= (SELECT coalesce(max(block_ns), 0)" \
	"  FROM stored_gpu_blocks WHERE recording = ?1 AND block_ns <= ?4)"
/* The known spans of client ?2 and engine ?3 that reach past ?4. */
#define KNOWN_SPANS                                                                               \
	" recording = ?1 AND block_ns IN (SELECT block_ns FROM stored_gpu_blocks WHERE" IN_BLOCKS \
	") AND client = ?2 AND engine_id = ?3 AND to_ns > ?4 AND busy_ns IS NOT NULL"
#define INSERT_UNKNOWN                                                                    \
	"INSERT OR IGNORE INTO stored_gpu_spans (recording, client, engine_id, capacity," \
	" block_ns, from_ns, to_ns) SELECT ?1, ?2, ?3, ?6, block_ns, "

void usage_add_unknown(struct gpu *gpu, const struct usage_writer *usage,
		       const struct gpu_work *work)
{
	/* A span's start is its key, so this one starts 1 ns later if a known one starts there. */
	if (change_spans(gpu, usage, work,
			 INSERT_UNKNOWN
			 "start_ns + EXISTS (SELECT 1 FROM stored_gpu_spans p"
			 "  WHERE (p.recording, p.block_ns, client, engine_id, from_ns) ="
			 "  (?1, b.block_ns, ?2, ?3, start_ns)), stop_ns"
			 " FROM (SELECT block_ns, max(block_ns, ?4) AS start_ns,"
			 "  min(coalesce(end_ns, ?5), ?5) AS stop_ns"
			 "  FROM stored_gpu_blocks WHERE" IN_BLOCKS
			 ") b WHERE start_ns + 1 < stop_ns"))
		gpu_problem_unknown_work(gpu, usage->account, usage->engine, work->unknown_reason,
					 work->from_ns, work->to_ns);
}

void usage_retract_idleness(struct gpu *gpu, const struct usage_writer *usage,
			    const struct gpu_work *work)
{
	/* Split the span that has the start. Its sums all belong to its first part. */
	bool changed = change_spans(gpu, usage, work,
				    INSERT_UNKNOWN "?4, to_ns FROM stored_gpu_spans"
						   " WHERE from_ns < ?4 AND" KNOWN_SPANS);

	change_spans(gpu, usage, work,
		     "UPDATE stored_gpu_spans SET to_ns = ?4,"
		     " capacity = ?6 + (capacity - ?6) * (to_ns - from_ns) / (?4 - from_ns)"
		     " WHERE from_ns < ?4 AND" KNOWN_SPANS);
	changed |= change_spans(gpu, usage, work,
				"UPDATE stored_gpu_spans SET busy_ns = NULL, cycles = NULL,"
				" capacity = ?6 WHERE" KNOWN_SPANS);
	if (changed)
		gpu_problem_unknown_work(gpu, usage->account, usage->engine, work->unknown_reason,
					 work->from_ns, work->to_ns);
}
