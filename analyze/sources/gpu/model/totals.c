#include "analyze/sources/gpu/model/totals.h"

#include "analyze/sources/gpu/model/load_summary.h"
#include "analyze/sources/gpu/model/memory_peaks.h"
#include "analyze/sources/gpu/totals_between.h"

#include <math.h>
#include <stdlib.h>

/* Each file holds one statement, in which ?1 is the run's number (the column `recording`). */
const char gpu_name_sole_users[] = {
#include "analyze/sources/gpu/model/queries/name_sole_users.sql.inc"
};
const char gpu_name_users[] = {
#include "analyze/sources/gpu/model/queries/name_users.sql.inc"
};
const char gpu_fill_engine_blocks[] = {
#include "analyze/sources/gpu/model/queries/fill_engine_blocks.sql.inc"
};
const char gpu_revise_engine_blocks[] = {
#include "analyze/sources/gpu/model/queries/revise_engine_blocks.sql.inc"
};
static const char add_idle_engines[] = {
#include "analyze/sources/gpu/model/queries/add_idle_engines.sql.inc"
};
static const char program_usage[] = {
#include "analyze/sources/gpu/model/queries/program_usage.sql.inc"
};
static const char device_usage[] = {
#include "analyze/sources/gpu/model/queries/device_usage.sql.inc"
};

/* The metrics that `summary` has for one kind of subject. */
struct gpu_metric_set {
	const char *amount, *unit;
	const char *utilization; /* or NULL */
	bool of_program;	 /* and not of a device */
	bool is_level, is_cycles;
};

static const struct gpu_metric_set program_metrics = { "gpu_busy_ns", "ns", "gpu_utilization",
						       true };
static const struct gpu_metric_set device_metrics = { "device_busy_ns", "ns", "device_utilization",
						      false };
static const struct gpu_metric_set memory_metrics = { "gpu_peak_memory_bytes", "bytes", NULL, true,
						      .is_level = true };
static const struct gpu_metric_set program_cycles = { "gpu_cycles", "cycles", NULL, true,
						      .is_cycles = true };
static const struct gpu_metric_set device_cycles = { "device_cycles", "cycles", .is_cycles = true };

/* One subject's figures for one row of `summary`. Row 0 is the whole run, and row N is phase N. */
struct gpu_subject_figures {
	double amount, utilization;
	int64_t unknown_ns;
	bool is_used;
};

struct gpu_summarizer {
	struct import *import;
	struct gpu_blocks blocks;
	struct tally sampled; /* the time that has intervals */
	struct tally
		job_visible; /* the part of it in which all of the job's processes were visible */

	/* The queries give their rows in order of subject. These gather the present subject. */
	struct buffer subject;
	struct gpu_subject_figures *rows; /* import->phase_count of them */
	ARRAY(size_t) used_rows;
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
		tally_add(&totals->job_visible, block.phase, 0, 0,
			  llround(column_real(query, 3) * (double)dt_ns));
		*APPEND(totals->blocks) = block;
	}
}

static struct gpu_subject_figures *use_row(struct gpu_summarizer *totals, size_t row)
{
	if (!totals->rows[row].is_used)
		*APPEND(totals->used_rows) = row;
	totals->rows[row].is_used = true;
	return &totals->rows[row];
}

static void store_row(struct gpu_summarizer *totals, const struct gpu_metric_set *metrics,
		      const char *subject, size_t row, struct gpu_subject_figures figures)
{
	const struct tally *covered = metrics->of_program ? &totals->job_visible : &totals->sampled;
	int64_t covered_ns = tally_get(covered, row).known_ns - figures.unknown_ns;
	struct import *import = totals->import;
	int64_t span_ns = summary_span_ns(import, row);
	double coverage = 0;

	if (covered_ns > 0 && span_ns > 0)
		coverage = MIN((double)covered_ns / (double)span_ns, 1);
	/* Without an interval nothing is known, except a level for the run as a whole. */
	if (!tally_get(&totals->sampled, row).known_ns && (!metrics->is_level || row))
		figures.amount = figures.utilization = NAN;
	/* At coverage 0, work that was seen is still a lower bound, but 0 says nothing. */
	if (!metrics->is_level && !coverage && !figures.amount)
		figures.amount = figures.utilization = NAN;
	summary_put(import, row, subject, metrics->amount, figures.amount, metrics->unit, coverage);
	if (metrics->utilization)
		summary_put(import, row, subject, metrics->utilization, figures.utilization,
			    "share", coverage);
}

/*
 * Stores the gathered subject in `summary`, if there is one, and clears it for the next. In a phase
 * for which the query gave no row, the subject was idle. A program gets no row there, or else a
 * suite of N tests, each with its own phase and program, would need N x N rows.
 */
static void store_subject(struct gpu_summarizer *totals, const struct gpu_metric_set *metrics)
{
	if (!totals->subject.size)
		return;
	for (size_t row = 0; row < (metrics->of_program ? 1 : totals->import->phase_count); row++)
		use_row(totals, row);
	while (totals->used_rows.count) {
		size_t row = totals->used_rows.items[--totals->used_rows.count];

		store_row(totals, metrics, buffer_text(&totals->subject), row, totals->rows[row]);
		totals->rows[row] = (struct gpu_subject_figures){ 0 };
	}
	buffer_clear(&totals->subject);
}

/* Also stores the rows of `summary_idle`, which stand for the programs that a phase lacks. */
static void store_last_subject(struct gpu_summarizer *totals, const struct gpu_metric_set *metrics)
{
	if (totals->subject.size && metrics->of_program)
		for (size_t row = 1; row < totals->import->phase_count; row++)
			store_row(totals, metrics, "", row, (struct gpu_subject_figures){ 0 });
	store_subject(totals, metrics);
}

/* The columns of @sql are subject, row, amount, utilization and unknown time. */
static void summarize_usage(struct gpu_summarizer *totals, const char *sql,
			    const struct gpu_metric_set *metrics)
{
	struct db *db = totals->import->db;
	sqlite3_stmt *query =
		db_query(db, sql, INT(totals->import->recording), INT(metrics->is_cycles));

	while (db_next(db, query)) {
		struct span subject = span_of(column_text(query, 0));

		if (!span_equal(subject, buffer_span(&totals->subject)))
			store_subject(totals, metrics);
		buffer_set(&totals->subject, subject);
		*use_row(totals, (size_t)column_int(query, 1)) =
			(struct gpu_subject_figures){ column_real(query, 2), column_real(query, 3),
						      column_int(query, 4), true };
	}
	store_last_subject(totals, metrics);
}

/* xe's cycles do not count, since they are ticks of a fixed clock. */
static bool has_real_cycles(const struct import *import)
{
	return db_int(import->db,
		      "SELECT EXISTS (SELECT 1 FROM stored_gpu_spans"
		      " WHERE recording = ? AND cycles > 0 AND peak_hz IS NOT 0)",
		      INT(import->recording)) == 1;
}

static void raise_peak(struct gpu_summarizer *totals, size_t row, double bytes)
{
	use_row(totals, row)->amount = MAX(totals->rows[row].amount, bytes);
}

static void gather_peaks(void *arg, const struct memory_peaks *peaks)
{
	struct gpu_summarizer *totals = arg;

	store_subject(totals, &memory_metrics);
	buffer_set(&totals->subject, span_of(peaks->name));
	raise_peak(totals, 0, peaks->bytes);
	for (size_t i = peaks->phases.count; i--;)
		raise_peak(totals, peaks->phases.items[i].phase, peaks->phases.items[i].bytes);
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
	gpu_totals_store(import->db, import->recording, summary_span_ns(import, 0));
	db_run(import->db, add_idle_engines, recording);
}

void gpu_totals_finish(struct import *import, bool has_shared_clients)
{
	struct value recording = INT(import->recording), from = INT(TIME_START), to = INT(TIME_END);

	db_run(import->db, gpu_name_sole_users, recording);
	if (has_shared_clients)
		db_run(import->db, gpu_name_users, recording);
	if (import->is_brief)
		return;
	db_run(import->db, add_idle_engines, recording);
	db_run(import->db, gpu_fill_engine_blocks, recording, from, to);
	db_run(import->db, gpu_revise_engine_blocks, recording, from, to);
}

/* The phases are numbered anew whenever the run's rows have changed. */
static void number_blocks(struct import *import)
{
	for (const struct run_part *part = import->parts; part < import->parts + import->part_count;
	     part++)
		db_run(import->db,
		       "UPDATE stored_gpu_blocks SET phase = ?4"
		       " WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3 AND phase <> ?4",
		       INT(import->recording), INT(part->span.from_ns), INT(part->span.to_ns),
		       INT((int64_t)part->phase));
}

void gpu_summarize(struct import *import)
{
	bool all_clients = !import_has_flag(import, GPU_ONLY_PID);
	struct gpu_summarizer totals = {
		.import = import,
		.rows = allocate((import->phase_count + 1) * sizeof(*totals.rows)),
	};

	number_blocks(import);
	load_blocks(&totals);
	fill_tables(&totals);
	summarize_usage(&totals, program_usage, &program_metrics);
	if (all_clients)
		summarize_usage(&totals, device_usage, &device_metrics);
	if (has_real_cycles(import)) {
		summarize_usage(&totals, program_usage, &program_cycles);
		if (all_clients)
			summarize_usage(&totals, device_usage, &device_cycles);
	}
	memory_peaks_find(import, &totals.blocks, gather_peaks, &totals);
	store_last_subject(&totals, &memory_metrics);
	gpu_load_summarize(import, SOURCE_GPU);
	gpu_load_summarize_rocm(import, all_clients);
	free(totals.used_rows.items);
	free(totals.blocks.items);
	free(totals.rows);
	tally_free(&totals.sampled);
	tally_free(&totals.job_visible);
	buffer_free(&totals.subject);
}
