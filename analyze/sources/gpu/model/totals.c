#include "analyze/sources/gpu/model/totals.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* One statement each, in which ?1 is the recording. */
static const char name_users[] = {
#include "analyze/sources/gpu/model/queries/name_users.sql.inc"
};
static const char fill_minutes[] = {
#include "analyze/sources/gpu/model/queries/fill_minutes.sql.inc"
};
static const char fill_totals[] = {
#include "analyze/sources/gpu/model/queries/fill_totals.sql.inc"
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

static const struct metrics {
	const char *amount, *unit, *utilization;
	bool of_program;
} program_metrics = { "gpu_busy_ns", "ns", "gpu_utilization", true },
  device_metrics = { "device_busy_ns", "ns", "device_utilization", false },
  memory_metrics = { "gpu_peak_memory_bytes", "bytes", NULL, true };

struct block {
	int64_t from_ns, to_ns;
	size_t phase;
};

/* One subject's figures for a row of `summary`. */
struct figures {
	double amount, utilization;
	int64_t doubtful_ns;
};

struct totals {
	struct import *import;
	struct block *blocks;
	size_t block_count, block_capacity;
	struct tally sampled, own_in_sight;

	struct buffer subject; /* the one being gathered */
	struct figures *rows;
	size_t row_capacity;
};

static int load_blocks(struct totals *totals)
{
	struct db *db = totals->import->db;
	sqlite3_stmt *query =
		db_query(db,
			 "SELECT block_ns, end_ns, phase, has_own FROM stored_gpu_blocks"
			 " WHERE recording = ? ORDER BY block_ns",
			 INT(totals->import->recording));

	while (db_next(db, query)) {
		struct block block = { column_int(query, 0), column_int(query, 1),
				       (size_t)column_int(query, 2) };
		int64_t dt_ns = block.to_ns - block.from_ns;

		if (array_reserve(totals->blocks, totals->block_capacity,
				  totals->block_count + 1) ||
		    tally_add(&totals->sampled, block.phase, 0, 0, dt_ns) ||
		    tally_add(&totals->own_in_sight, block.phase, 0, 0,
			      column_int(query, 3) * dt_ns))
			return -ENOMEM;
		totals->blocks[totals->block_count++] = block;
	}
	return array_reserve(totals->rows, totals->row_capacity, totals->import->phase_count + 1);
}

/* Writes the gathered subject, which counts as idle where it has no figure, and starts afresh. */
static void put_subject(struct totals *totals, const struct metrics *metrics)
{
	const struct tally *covered =
		metrics->of_program ? &totals->own_in_sight : &totals->sampled;
	const char *subject = buffer_text(&totals->subject);
	struct import *import = totals->import;

	for (size_t row = 0; totals->subject.size && row < import->phase_count; row++) {
		struct figures figures = totals->rows[row];
		int64_t covered_ns = tally_get(covered, row).known_ns - figures.doubtful_ns;
		int64_t span_ns = summary_span_ns(import, row);
		double coverage = 0;

		if (covered_ns > 0 && span_ns > 0)
			coverage = MIN((double)covered_ns / (double)span_ns, 1);
		/* Only a level is known from a single sample. */
		if (!tally_get(&totals->sampled, row).known_ns && (metrics->utilization || row))
			figures.amount = figures.utilization = NAN;
		/* Work that was seen is a lower bound at any coverage, but none at all says
		 * nothing. */
		if (metrics->utilization && !coverage && !figures.amount)
			figures.amount = figures.utilization = NAN;
		summary_put(import, row, subject, metrics->amount, figures.amount, metrics->unit,
			    coverage);
		if (metrics->utilization)
			summary_put(import, row, subject, metrics->utilization, figures.utilization,
				    "share", coverage);
		totals->rows[row] = (struct figures){ 0 };
	}
	buffer_clear(&totals->subject);
}

/* @sql gives subject, row, busy time, utilization and time in doubt, in order of subject. */
static int summarize_usage(struct totals *totals, const char *sql, const struct metrics *metrics)
{
	struct db *db = totals->import->db;
	sqlite3_stmt *query = db_query(db, sql, INT(totals->import->recording));

	while (db_next(db, query)) {
		struct span subject = span_of(column_text(query, 0));

		if (!span_equal(subject, buffer_span(&totals->subject)))
			put_subject(totals, metrics);
		if (buffer_set(&totals->subject, subject) < 0)
			return -ENOMEM;
		totals->rows[column_int(query, 1)] =
			(struct figures){ column_real(query, 2), column_real(query, 3),
					  column_int(query, 4) };
	}
	put_subject(totals, metrics);
	return 0;
}

static void raise_peak(struct totals *totals, size_t row, double bytes)
{
	totals->rows[row].amount = MAX(totals->rows[row].amount, bytes);
}

/* A level that was read at a mark counts for the phases on both sides. */
static void add_level(struct totals *totals, int64_t from_ns, int64_t to_ns, double bytes)
{
	size_t low = 0, high = totals->block_count;

	raise_peak(totals, 0, bytes);
	if (totals->import->phase_count <= 1)
		return;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (totals->blocks[middle].to_ns >= from_ns)
			high = middle;
		else
			low = middle + 1;
	}
	for (; low < totals->block_count && totals->blocks[low].from_ns < to_ns; low++)
		raise_peak(totals, totals->blocks[low].phase, bytes);
}

/* The peak of the sum over a program's clients, which need not have their peaks at one time. */
static int summarize_memory(struct totals *totals)
{
	struct db *db = totals->import->db;
	sqlite3_stmt *query = db_query(db, memory_changes, INT(totals->import->recording));
	int64_t since_ns = 0;
	uint64_t bytes = 0;

	while (db_next(db, query)) {
		struct span subject = span_of(column_text(query, 0));
		int64_t t_ns = column_int(query, 1);

		if (!span_equal(subject, buffer_span(&totals->subject))) {
			put_subject(totals, &memory_metrics);
			if (buffer_set(&totals->subject, subject) < 0)
				return -ENOMEM;
		} else if (t_ns > since_ns && bytes) {
			add_level(totals, since_ns, t_ns, (double)bytes);
		}
		since_ns = t_ns;
		bytes += (uint64_t)column_int(query, 2);
	}
	put_subject(totals, &memory_metrics);
	return 0;
}

static void fill_tables(struct totals *totals)
{
	struct import *import = totals->import;
	struct value recording = INT(import->recording);

	for (size_t row = 0; row < import->phase_count; row++)
		db_run(import->db, "INSERT INTO stored_gpu_phases VALUES (?, ?, ?)", recording,
		       INT((int64_t)row), INT(tally_get(&totals->sampled, row).known_ns));
	db_run(import->db, name_users, recording);
	db_run(import->db, fill_minutes, recording);
	db_run(import->db, fill_totals, recording, INT(tally_get(&totals->sampled, 0).known_ns),
	       INT(tally_get(&totals->own_in_sight, 0).known_ns), INT(summary_span_ns(import, 0)));
	db_run(import->db, fill_engine_blocks, recording);
	db_run(import->db, revise_engine_blocks, recording);
}

int gpu_totals_finish(struct import *import, bool all_clients)
{
	struct totals totals = { import };
	int r = load_blocks(&totals);

	if (r == 0) {
		fill_tables(&totals);
		r = summarize_usage(&totals, program_usage, &program_metrics);
	}
	if (r == 0 && all_clients)
		r = summarize_usage(&totals, device_usage, &device_metrics);
	if (r == 0)
		r = summarize_memory(&totals);
	free(totals.blocks);
	free(totals.rows);
	tally_free(&totals.sampled);
	tally_free(&totals.own_in_sight);
	buffer_free(&totals.subject);
	return r;
}
