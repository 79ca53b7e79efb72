#include "analyze/sources/gpu/model/totals.h"

#include "analyze/sources/gpu/totals_between.h"

#include <math.h>
#include <stdlib.h>

/* Each file holds one statement, in which ?1 is the run's number (the column `recording`). */
static const char name_users[] = {
#include "analyze/sources/gpu/model/queries/name_users.sql.inc"
};
static const char fill_minutes[] = {
#include "analyze/sources/gpu/model/queries/fill_minutes.sql.inc"
};
static const char fill_engine_blocks[] = {
#include "analyze/sources/gpu/model/queries/fill_engine_blocks.sql.inc"
};
static const char revise_engine_blocks[] = {
#include "analyze/sources/gpu/model/queries/revise_engine_blocks.sql.inc"
};
static const char program_usage[] = {
#include "analyze/sources/gpu/model/queries/program_usage.sql.inc"
};
static const char device_usage[] = {
#include "analyze/sources/gpu/model/queries/device_usage.sql.inc"
};
static const char memory_changes[] = {
#include "analyze/sources/gpu/model/queries/memory_changes.sql.inc"
};

/* The metrics that `summary` has for one kind of subject. */
struct gpu_metric_set {
	const char *amount, *unit;
	const char *utilization; /* NULL for a level, such as memory */
	bool of_program;	 /* and not of a device */
};

static const struct gpu_metric_set program_metrics = { "gpu_busy_ns", "ns", "gpu_utilization",
						       true };
static const struct gpu_metric_set device_metrics = { "device_busy_ns", "ns", "device_utilization",
						      false };
static const struct gpu_metric_set memory_metrics = { "gpu_peak_memory_bytes", "bytes", NULL,
						      true };

struct gpu_block {
	int64_t from_ns, to_ns;
	size_t phase;
};

/* One subject's figures for one row of `summary`. Row 0 is the whole run, and row N is phase N. */
struct gpu_subject_figures {
	double amount, utilization;
	int64_t unknown_ns;
};

struct gpu_summarizer {
	struct import *import;
	ARRAY(struct gpu_block) blocks;
	struct tally sampled; /* the time that has intervals */
	struct tally
		job_visible; /* the part of it in which all of the job's processes were visible */

	/* The queries give their rows in order of subject. These two gather the present subject. */
	struct buffer subject;
	struct gpu_subject_figures *rows; /* import->phase_count of them */
};

static void load_blocks(struct gpu_summarizer *totals)
{
	struct db *db = totals->import->db;
	sqlite3_stmt *query =
		db_query(db,
			 "SELECT block_ns, end_ns, phase, has_own FROM stored_gpu_blocks"
			 " WHERE recording = ? ORDER BY block_ns",
			 INT(totals->import->recording));

	while (db_next(db, query)) {
		struct gpu_block block = { column_int(query, 0), column_int(query, 1),
					   (size_t)column_int(query, 2) };
		int64_t dt_ns = block.to_ns - block.from_ns;

		tally_add(&totals->sampled, block.phase, 0, 0, dt_ns);
		tally_add(&totals->job_visible, block.phase, 0, 0, column_int(query, 3) * dt_ns);
		*APPEND(totals->blocks) = block;
	}
}

/*
 * Stores the gathered subject in `summary`, if there is one, and clears it for the next. In a phase
 * for which the query gave no row, the subject was idle.
 */
static void store_subject(struct gpu_summarizer *totals, const struct gpu_metric_set *metrics)
{
	const struct tally *covered = metrics->of_program ? &totals->job_visible : &totals->sampled;
	const char *subject = buffer_text(&totals->subject);
	struct import *import = totals->import;

	for (size_t row = 0; totals->subject.size && row < import->phase_count; row++) {
		struct gpu_subject_figures figures = totals->rows[row];
		int64_t covered_ns = tally_get(covered, row).known_ns - figures.unknown_ns;
		int64_t span_ns = summary_span_ns(import, row);
		double coverage = 0;

		if (covered_ns > 0 && span_ns > 0)
			coverage = MIN((double)covered_ns / (double)span_ns, 1);
		/* Without an interval nothing is known, except a level for the run as a whole. */
		if (!tally_get(&totals->sampled, row).known_ns && (metrics->utilization || row))
			figures.amount = figures.utilization = NAN;
		/* At coverage 0, work that was seen is still a lower bound, but 0 says nothing. */
		if (metrics->utilization && !coverage && !figures.amount)
			figures.amount = figures.utilization = NAN;
		summary_put(import, row, subject, metrics->amount, figures.amount, metrics->unit,
			    coverage);
		if (metrics->utilization)
			summary_put(import, row, subject, metrics->utilization, figures.utilization,
				    "share", coverage);
		totals->rows[row] = (struct gpu_subject_figures){ 0 };
	}
	buffer_clear(&totals->subject);
}

/* The columns of @sql are subject, row, busy time, utilization and unknown time. */
static void summarize_usage(struct gpu_summarizer *totals, const char *sql,
			    const struct gpu_metric_set *metrics)
{
	struct db *db = totals->import->db;
	sqlite3_stmt *query = db_query(db, sql, INT(totals->import->recording));

	while (db_next(db, query)) {
		struct span subject = span_of(column_text(query, 0));

		if (!span_equal(subject, buffer_span(&totals->subject)))
			store_subject(totals, metrics);
		buffer_set(&totals->subject, subject);
		totals->rows[column_int(query, 1)] =
			(struct gpu_subject_figures){ column_real(query, 2), column_real(query, 3),
						      column_int(query, 4) };
	}
	store_subject(totals, metrics);
}

static void raise_peak(struct gpu_summarizer *totals, size_t row, double bytes)
{
	totals->rows[row].amount = MAX(totals->rows[row].amount, bytes);
}

/*
 * Counts a level of @bytes towards the peak of the run, and of each phase that it touches. A level
 * that was read at a mark counts for the phases on both sides.
 */
static void add_level(struct gpu_summarizer *totals, int64_t from_ns, int64_t to_ns, double bytes)
{
	size_t low = 0, high = totals->blocks.count;

	raise_peak(totals, 0, bytes);
	if (totals->import->phase_count <= 1)
		return;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (totals->blocks.items[middle].to_ns >= from_ns)
			high = middle;
		else
			low = middle + 1;
	}
	for (; low < totals->blocks.count && totals->blocks.items[low].from_ns < to_ns; low++)
		raise_peak(totals, totals->blocks.items[low].phase, bytes);
}

/*
 * Stores the peak of each program's memory. Its clients need not peak at the same time, so this
 * follows their sum through every change.
 */
static void summarize_memory(struct gpu_summarizer *totals)
{
	struct db *db = totals->import->db;
	sqlite3_stmt *query = db_query(db, memory_changes, INT(totals->import->recording));
	int64_t since_ns = 0;
	uint64_t bytes = 0;

	while (db_next(db, query)) {
		struct span subject = span_of(column_text(query, 0));
		int64_t t_ns = column_int(query, 1);

		if (!span_equal(subject, buffer_span(&totals->subject))) {
			store_subject(totals, &memory_metrics);
			buffer_set(&totals->subject, subject);
		} else if (t_ns > since_ns && bytes) {
			add_level(totals, since_ns, t_ns, (double)bytes);
		}
		since_ns = t_ns;
		bytes += (uint64_t)column_int(query, 2);
	}
	store_subject(totals, &memory_metrics);
}

static void fill_tables(struct gpu_summarizer *totals)
{
	struct import *import = totals->import;
	struct value recording = INT(import->recording);

	for (size_t row = 0; row < import->phase_count; row++)
		db_run(import->db,
		       "INSERT INTO stored_gpu_phases (recording, phase, sampled_ns) VALUES (?, ?, ?)",
		       recording, INT((int64_t)row),
		       INT(tally_get(&totals->sampled, row).known_ns));
	db_run(import->db, name_users, recording);
	db_run(import->db, fill_minutes, recording);
	gpu_totals_store(import->db, import->recording, summary_span_ns(import, 0));
	db_run(import->db, fill_engine_blocks, recording);
	db_run(import->db, revise_engine_blocks, recording);
}

void gpu_totals_finish(struct import *import, bool all_clients)
{
	struct gpu_summarizer totals = {
		.import = import,
		.rows = allocate((import->phase_count + 1) * sizeof(*totals.rows)),
	};

	load_blocks(&totals);
	fill_tables(&totals);
	summarize_usage(&totals, program_usage, &program_metrics);
	if (all_clients)
		summarize_usage(&totals, device_usage, &device_metrics);
	summarize_memory(&totals);
	free(totals.blocks.items);
	free(totals.rows);
	tally_free(&totals.sampled);
	tally_free(&totals.job_visible);
	buffer_free(&totals.subject);
}
