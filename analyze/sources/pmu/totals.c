#include "analyze/sources/pmu/totals.h"

#include <math.h>

/*
 * Adds one CPU's series to an event's sums. As in perf stat, each CPU's count is scaled up
 * separately for the time in which it had no counter. Its rate is weighted by the share of the time
 * for which it was online: 40 a second for half of the run adds 20 a second. If a CPU never got a
 * counter, the count and the rate become NaN.
 */
void pmu_sums_add(struct pmu_sums *total, struct pmu_series_sums series)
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

struct pmu_figures pmu_sums_figures(const struct pmu_sums *total, bool is_level, int64_t span_ns)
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

/* The event, and then the members of struct pmu_series_sums, for each series in a window. */
static const char window_sums[] =
	"SELECT id, total(iif(is_level, count * dt_ns, count)), total(dt_ns * (count IS NOT NULL)),"
	" total(enabled_ns), total(dt_ns), total(coverage * dt_ns),"
	" total(dt_ns * (count IS NULL AND enabled_ns IS NOT NULL))"
	" FROM stored_pmu_scaled WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3 GROUP BY id, cpu"
	" ORDER BY id, cpu";

static void store_window_total(struct db *db, const struct window *window, int64_t id,
			       const struct pmu_sums *sums)
{
	bool is_level = db_int(db, "SELECT is_level FROM stored_pmu_events WHERE id = ?", INT(id));
	struct pmu_figures figures =
		pmu_sums_figures(sums, is_level, window->to_ns - window->from_ns);

	db_run(db,
	       "INSERT INTO temp.window_pmu_totals SELECT id, recording, pmu, event, ?, ?, unit, ?, generic, ?"
	       " FROM stored_pmu_events WHERE id = ?",
	       REAL(figures.count), REAL(figures.per_s), REAL(figures.coverage), REAL(figures.mean),
	       INT(id));
}

void pmu_totals_of_window(struct db *db, const struct window *window)
{
	struct value recording = INT(window->recording), from = INT(window->from_ns),
		     to = INT(window->to_ns);
	double sampled_ns =
		db_real(db,
			"SELECT total(dt_ns) FROM stored_samples"
			" WHERE recording = ? AND source = ? AND t_ns >= ? AND t_ns < ?",
			recording, INT(SOURCE_PMU), from, to);
	sqlite3_stmt *row;
	bool more;

	db_script(
		db,
		"CREATE TEMP TABLE IF NOT EXISTS window_pmu_totals AS SELECT 0 AS id, * FROM pmu_totals LIMIT 0;"
		"DELETE FROM temp.window_pmu_totals");
	row = db_query(db, window_sums, recording, from, to);
	for (more = db_next(db, row); more;) {
		struct pmu_sums sums = { .sampled_ns = sampled_ns };
		int64_t id = column_int(row, 0);

		for (; more && column_int(row, 0) == id; more = db_next(db, row))
			pmu_sums_add(&sums, (struct pmu_series_sums){
						    column_real(row, 1), column_real(row, 2),
						    column_real(row, 3), column_real(row, 4),
						    column_real(row, 5), column_real(row, 6) });
		store_window_total(db, window, id, &sums);
	}
}
