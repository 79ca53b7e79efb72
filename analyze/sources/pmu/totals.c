#include "analyze/sources/pmu/totals.h"

#include "analyze/base/arena.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Starts as { .sampled_ns = the time that the source's intervals cover }. */
struct pmu_sums {
	double sampled_ns;
	double count, per_s, level_ns;
	double known_ns, measured_ns, open_ns;
};

/* As in pmu_totals. Unknown is NaN. */
struct pmu_figures {
	double count, per_s, mean, coverage;
};

enum {
	OF_RUN,
	OF_PHASE,
};

struct summed_series {
	int64_t id, event;
	const char *name, *unit; /* of its event */
	double scale;
	bool is_level;
	struct pmu_series_sums sums[2]; /* OF_RUN, and OF_PHASE for the phase that is being read */
};

struct pmu_summary {
	struct import *import;
	ARRAY(struct summed_series)
	series; /* those of one name, and of one event, are neighbours */
	struct map by_id;
	double sampled_ns[2];
	struct arena arena;
};

void pmu_series_sums_add(struct pmu_series_sums *sums, bool is_level, int64_t dt_ns,
			 const int64_t counts[3])
{
	double raw = (double)counts[0], running_ns = (double)counts[1];
	double enabled_ns = running_ns + (double)counts[2];
	double coverage = enabled_ns > running_ns ? running_ns / enabled_ns : 1;

	sums->open_ns += (double)dt_ns;
	if (counts[0] == UNKNOWN) {
		/*
		 * Totals are scaled up for an unknown interval, unless the CPU came or went in it:
		 * then it is not known for how long there was anything to count.
		 */
		sums->skipped_ns += counts[2] == UNKNOWN ? 0 : (double)dt_ns;
		return;
	}
	sums->amount += is_level       ? raw * (double)dt_ns
			: coverage < 1 ? raw * enabled_ns / running_ns
				       : raw;
	sums->known_ns += (double)dt_ns;
	sums->enabled_ns += enabled_ns;
	sums->measured_ns += coverage * (double)dt_ns;
}

/*
 * Adds one CPU's series to an event's sums. As in perf stat, each CPU's count is scaled up
 * separately for the time in which it had no counter. Its rate is weighted by the share of the time
 * for which it was online: 40 a second for half of the run adds 20 a second. If a CPU never got a
 * counter, the count and the rate become NaN.
 */
static void pmu_sums_add(struct pmu_sums *total, struct pmu_series_sums series)
{
	total->known_ns += series.known_ns;
	total->measured_ns += series.measured_ns;
	total->open_ns += series.open_ns;
	total->level_ns += series.amount;
	if (series.known_ns) {
		double stands_for_ns = series.known_ns + series.skipped_ns;

		total->count += series.amount * (stands_for_ns / series.known_ns);
		total->per_s += series.amount * NS_PER_S / series.enabled_ns *
				(stands_for_ns / total->sampled_ns);
	} else if (series.skipped_ns) {
		total->count = total->per_s = NAN;
	}
}

/* @span_ns is the length of the time that was asked about. */
static struct pmu_figures pmu_sums_figures(const struct pmu_sums *total, bool is_level,
					   int64_t span_ns)
{
	struct pmu_figures figures = { NAN, NAN, NAN, 0 };

	if (!total->known_ns)
		return figures;
	figures.coverage =
		total->measured_ns / total->open_ns * MIN(total->sampled_ns / span_ns, 1);
	if (is_level) {
		figures.mean = total->level_ns / total->known_ns;
	} else {
		figures.count = total->count;
		figures.per_s = total->per_s;
	}
	return figures;
}

static void load_series(struct pmu_summary *summary)
{
	struct db *db = summary->import->db;
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT series, id, e.event, coalesce(unit, 'events'), scale, is_level"
			 " FROM stored_pmu_series s CROSS JOIN stored_pmu_events e ON id = s.event"
			 " WHERE s.recording = ? ORDER BY e.event, id, cpu",
			 INT(summary->import->recording));

	while (db_next(db, row))
		*APPEND(summary->series) = (struct summed_series){
			column_int(row, 0),
			column_int(row, 1),
			arena_printf(&summary->arena, "%s", column_text(row, 2)),
			arena_printf(&summary->arena, "%s", column_text(row, 3)),
			column_real(row, 4),
			column_int(row, 5) == 1
		};
	for (size_t i = 0; i < summary->series.count; i++)
		map_put(&summary->by_id, MAP_KEY(summary->series.items[i].id),
			&summary->series.items[i]);
}

static struct summed_series *series_in(struct pmu_summary *summary, sqlite3_stmt *row)
{
	int64_t id = column_int(row, 0);

	return map_get(&summary->by_id, MAP_KEY(id));
}

#define SELECT_SUMS "SELECT series, amount, known_ns, enabled_ns, open_ns, measured_ns, skipped_ns"
#define SAMPLES_IN \
	" FROM stored_samples WHERE recording = ? AND source = ? AND t_ns >= ? AND t_ns < ?"

static sqlite3_stmt *query_samples(struct pmu_summary *summary, const char *sql,
				   struct time_span span)
{
	return db_query(summary->import->db, sql, INT(summary->import->recording), INT(SOURCE_PMU),
			INT(span.from_ns), INT(span.to_ns));
}

/* Adds the rows of a query that starts with SELECT_SUMS. Returns false if it has none. */
static bool add_stored_sums(struct pmu_summary *summary, int into, sqlite3_stmt *row)
{
	struct db *db = summary->import->db;
	struct summed_series *series;
	bool any = false;

	while (db_next(db, row) && (series = series_in(summary, row))) {
		struct pmu_series_sums *sums = &series->sums[into];

		sums->amount += column_real(row, 1);
		sums->known_ns += column_real(row, 2);
		sums->enabled_ns += column_real(row, 3);
		sums->open_ns += column_real(row, 4);
		sums->measured_ns += column_real(row, 5);
		sums->skipped_ns += column_real(row, 6);
		any = true;
	}
	return any;
}

static void add_interval(struct pmu_summary *summary, int into, int64_t t_ns, int64_t dt_ns)
{
	struct db *db = summary->import->db;
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT series, raw, running_ns, waiting_ns FROM stored_pmu_counts"
			 " WHERE recording = ? AND t_ns = ?",
			 INT(summary->import->recording), INT(t_ns));
	struct summed_series *series;

	while (db_next(db, row) && (series = series_in(summary, row)))
		pmu_series_sums_add(
			&series->sums[into], series->is_level, dt_ns,
			(int64_t[]){ column_int(row, 1), column_int(row, 2), column_int(row, 3) });
}

static void add_intervals(struct pmu_summary *summary, int into, struct time_span span)
{
	sqlite3_stmt *row =
		query_samples(summary, "SELECT t_ns, dt_ns" SAMPLES_IN " ORDER BY t_ns", span);

	while (db_next(summary->import->db, row))
		add_interval(summary, into, column_int(row, 0), column_int(row, 1));
}

/* A block's stored sums count if they are of the same intervals as @span has of it. */
static void add_blocks(struct pmu_summary *summary, int into, struct time_span span)
{
	struct db *db = summary->import->db;
	sqlite3_stmt *block = db_query(
		db, "SELECT min(t_ns), max(t_ns), count(*)" SAMPLES_IN " GROUP BY t_ns / ?",
		INT(summary->import->recording), INT(SOURCE_PMU), INT(span.from_ns),
		INT(span.to_ns), INT(PMU_BLOCK_NS));

	while (db_next(db, block)) {
		struct time_span starts = { column_int(block, 0), column_int(block, 1) + 1 };
		sqlite3_stmt *sums = db_query(
			db,
			SELECT_SUMS
			" FROM stored_pmu_blocks WHERE recording = ? AND t_ns = ? AND intervals = ?",
			INT(summary->import->recording), INT(starts.from_ns),
			INT(column_int(block, 2)));

		if (!add_stored_sums(summary, into, sums))
			add_intervals(summary, into, starts);
	}
}

static void add_minutes(struct pmu_summary *summary, int into, struct time_span rest)
{
	struct db *db = summary->import->db;
	int64_t t_ns;

	while ((t_ns = db_first_int(db, query_samples(summary, "SELECT min(t_ns)" SAMPLES_IN,
						      rest))) != UNKNOWN) {
		struct time_span minute = { minute_of(t_ns), minute_of(t_ns) + NS_PER_MINUTE };
		sqlite3_stmt *sums = db_query(
			db, SELECT_SUMS " FROM stored_pmu_minutes WHERE recording = ? AND t_ns = ?",
			INT(summary->import->recording), INT(minute.from_ns));

		if (!add_stored_sums(summary, into, sums))
			add_blocks(summary, into, minute);
		rest.from_ns = minute.to_ns;
	}
}

static void add_part(struct pmu_summary *summary, int into, const struct run_part *part)
{
	summary->sampled_ns[into] +=
		db_first_real(summary->import->db,
			      query_samples(summary, "SELECT total(dt_ns)" SAMPLES_IN, part->span));
	(part->is_whole_minutes ? add_minutes : add_blocks)(summary, into, part->span);
}

/* The figures of the series from @first to before @end, for a row of `summary`. */
static struct pmu_figures add_up(const struct pmu_summary *summary, size_t first, size_t end,
				 size_t row)
{
	struct pmu_sums total = { .sampled_ns = summary->sampled_ns[row ? OF_PHASE : OF_RUN] };

	for (size_t i = first; i < end; i++) {
		struct pmu_series_sums sums =
			summary->series.items[i].sums[row ? OF_PHASE : OF_RUN];

		sums.amount *= summary->series.items[i].scale;
		pmu_sums_add(&total, sums);
	}
	return pmu_sums_figures(&total, summary->series.items[first].is_level,
				summary_span_ns(summary->import, row));
}

/* The events that share a name are added up, as perf stat does for the PMUs that a pattern matched.
 */
static void store_summary(const struct pmu_summary *summary, size_t row)
{
	const struct summed_series *all = summary->series.items;

	for (size_t first = 0, end = 0; first < summary->series.count; first = end) {
		const char *name = all[first].name, *unit = all[first].unit;
		struct pmu_figures sum;
		char rate_unit[128];

		while (end < summary->series.count && !strcmp(all[end].name, name))
			end++;
		sum = add_up(summary, first, end, row);
		if (all[first].is_level) {
			summary_put(summary->import, row, name, "pmu_mean", sum.mean, unit,
				    sum.coverage);
			continue;
		}
		snprintf(rate_unit, sizeof(rate_unit), "%.100s/s", unit);
		summary_put(summary->import, row, name, "pmu_count", sum.count, unit, sum.coverage);
		summary_put(summary->import, row, name, "pmu_per_s", sum.per_s, rate_unit,
			    sum.coverage);
	}
}

static void store_totals(const struct pmu_summary *summary)
{
	const struct summed_series *all = summary->series.items;

	for (size_t first = 0, end = 0; first < summary->series.count; first = end) {
		struct pmu_figures sum;

		while (end < summary->series.count && all[end].event == all[first].event)
			end++;
		sum = add_up(summary, first, end, 0);
		db_run(summary->import->db,
		       "UPDATE stored_pmu_events SET count = ?, per_s = ?, mean = ?, coverage = ? WHERE id = ?",
		       REAL(sum.count), REAL(sum.per_s), REAL(sum.mean), REAL(sum.coverage),
		       INT(all[first].event));
	}
}

static int compare_parts(const void *left, const void *right)
{
	const struct run_part *a = left, *b = right;

	if (a->phase != b->phase)
		return a->phase < b->phase ? -1 : 1;
	return a->span.from_ns < b->span.from_ns ? -1 : 1;
}

/* One phase is summed at a time, so that many phases take no more memory than one. */
static void summarize_phases(struct pmu_summary *summary)
{
	const struct import *import = summary->import;
	struct run_part *parts = arena_alloc(&summary->arena, import->part_count * sizeof(*parts));
	const struct run_part *part = parts, *end = parts + import->part_count;

	memcpy(parts, import->parts, import->part_count * sizeof(*parts));
	qsort(parts, import->part_count, sizeof(*parts), compare_parts);
	for (size_t phase = 1; phase < import->phase_count; phase++) {
		for (; part < end && part->phase <= phase; part++)
			if (part->phase == phase)
				add_part(summary, OF_PHASE, part);
		store_summary(summary, phase);
		for (size_t i = 0; i < summary->series.count; i++)
			summary->series.items[i].sums[OF_PHASE] = (struct pmu_series_sums){ 0 };
		summary->sampled_ns[OF_PHASE] = 0;
	}
}

/*
 * Gives each HiSilicon latency event its partner: the event on the same PMU, with the same filters,
 * that counts its packets. If there are several, the one with the nearest id wins. Ids follow the
 * order of opening, so that is the one in its own group, if the group has one.
 */
static const char pair_latencies[] =
	"UPDATE stored_pmu_events AS d SET partner = (SELECT id FROM ("
	" SELECT n.id, min(abs(n.id - d.id)) FROM stored_pmu_events n"
	" WHERE n.recording = d.recording AND n.pmu = d.pmu AND n.config = d.partner_config"
	" AND n.config1 = d.config1 AND n.config2 = d.config2))"
	" WHERE recording = ? AND partner_config IS NOT NULL";

void pmu_summarize(struct import *import)
{
	struct pmu_summary summary = { import };

	load_series(&summary);
	add_part(&summary, OF_RUN, &(struct run_part){ ALL_TIME, .is_whole_minutes = true });
	store_totals(&summary);
	store_summary(&summary, 0);
	summarize_phases(&summary);
	db_run(import->db, pair_latencies, INT(import->recording));
	free(summary.series.items);
	map_free(&summary.by_id, NULL);
	arena_free(&summary.arena);
}
