/* The rule out_of_memory: memory ran out, the kernel killed a process, or CMA had no room. */
#include "analyze/sources/system/report.h"

#include "analyze/sources/log/events.h"
#include "analyze/sources/log/rules.h"

#include <math.h>

/* Less than both of these is available. A large machine works well with 2 % of its memory free. */
#define EXHAUSTED_SHARE 0.02
#define EXHAUSTED_BYTES (256 << 20)
/* Times of exhaustion that are closer than this are one. */
#define EXHAUSTED_JOIN_NS (10 * NS_PER_S)
#define CMA_LOW_SHARE 0.02
#define CMA_HIGH_SHARE 0.25
#define FINDINGS_MOST 10

static double peak_level(struct gathering *g, const char *name)
{
	return db_real(
		g->db,
		"SELECT max(peak) FROM system_usage_by_minute WHERE recording = ? AND name = ?",
		INT(g->report->window.recording), TEXT(name));
}

/* Joins the times in which a level is below @limit. Each point's value is its lowest. */
static struct series *times_below(struct gathering *g, const char *name, double limit)
{
	const struct window *window = &g->report->window;
	struct series *times = report_series(g->report);
	sqlite3_stmt *row =
		db_query(g->db,
			 "SELECT t_ns, dt_ns, value FROM system_usage WHERE" SYSTEM_OVER_WINDOW
			 "AND name = ?4 AND value < ?5 ORDER BY t_ns",
			 INT(window->recording), INT(window->from_ns), INT(window->to_ns + 1),
			 TEXT(name), REAL(limit));

	while (db_next(g->db, row)) {
		struct point *last = times->count ? &times->items[times->count - 1] : NULL;
		int64_t t_ns = MAX(column_int(row, 0), window->from_ns);
		int64_t end_ns = MIN(column_int(row, 0) + column_int(row, 1), window->to_ns);

		if (!last || t_ns - (last->t_ns + last->dt_ns) > EXHAUSTED_JOIN_NS) {
			last = APPEND(*times);
			*last = (struct point){ t_ns, .value = INFINITY };
		}
		last->dt_ns = end_ns - last->t_ns;
		last->value = fmin(last->value, column_real(row, 2));
	}
	return times;
}

static void find_exhaustion(struct gathering *g)
{
	double total = peak_level(g, "memory_total");
	struct report *report = g->report;
	const struct series *times;

	if (!(total > 0))
		return;
	times = times_below(g, "memory_available", fmin(total * EXHAUSTED_SHARE, EXHAUSTED_BYTES));
	for (size_t i = 0; i < MIN(times->count, FINDINGS_MOST); i++) {
		const struct point *time = &times->items[i];
		struct finding *finding = finding_add(g, "memory", time->t_ns, time->dt_ns);

		finding->title = "Memory ran out";
		finding->detail = report_text(report, "As little as %s of %s was available.",
					      units_size(time->value).text, units_size(total).text);
		if (i + 1 == FINDINGS_MOST && times->count > FINDINGS_MOST)
			finding->detail =
				report_text(report, "%s It ran out %zu more times.",
					    finding->detail, times->count - FINDINGS_MOST);
		system_show_level(g, finding, "memory_available");
	}
}

/* Without the log nothing names the victim, but a GPU's client may have vanished just then. */
static const char *suspects(struct gathering *g, int64_t t_ns, int64_t dt_ns)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT comm, pid FROM gpu_holders WHERE recording = ?1 GROUP BY pid, comm"
		" HAVING max(last_ns) BETWEEN ?2 AND ?3 AND max(last_ns) < ?4 ORDER BY pid LIMIT 3",
		INT(report->window.recording), INT(t_ns - MAX(report->interval_ns, 0)),
		INT(t_ns + dt_ns), INT(report->first_ns + report->duration_ns));
	const char *text = " No recorded line of the log names the victim.";

	while (db_next(g->db, row))
		text = report_text(report, "%s %s stopped using the GPU at that time.", text,
				   logged_process(report, column_text(row, 0), column_int(row, 1)));
	return text;
}

static void add_kill(struct gathering *g, sqlite3_stmt *row)
{
	struct report *report = g->report;
	int64_t t_ns = column_int(row, 0), dt_ns = column_int(row, 1);
	const char *process = logged_process(report, column_text(row, 2), column_int(row, 3));
	bool earlier = column_int(row, 4) == 1;
	const char *detail =
		report_text(report, "%s%s.%s", logged_earlier(report, earlier, t_ns),
			    column_text(row, 5), process ? "" : suspects(g, t_ns, dt_ns));
	struct finding *finding =
		finding_add(g, process ?: "memory", MAX(t_ns, report->window.from_ns), dt_ns);

	finding->title =
		report_text(report, "The kernel killed %s for lack of memory%s",
			    process ?: "a process", earlier ? " before the recording" : "");
	finding->detail = detail;
	if (earlier)
		finding->severity = SEVERITY_NOTE;
	else
		system_show_level(g, finding, "memory_available");
}

/* The first kills of the run, and the last one before it. */
static void find_kills(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT t_ns, dt_ns, comm, pid, earlier, detail, alike - place FROM (SELECT *,"
		" row_number() OVER (same ORDER BY iif(earlier, -t_ns, t_ns), pid) AS place,"
		" count(*) OVER same AS alike FROM kernel_events WHERE" EVENT_IN_WINDOW
		" AND kind = 'oom_kill' WINDOW same AS (PARTITION BY earlier))"
		" WHERE place <= iif(earlier, 1, ?4) ORDER BY t_ns, pid",
		WINDOW_OF(report), INT(FINDINGS_MOST));
	size_t kills = 0;

	while (db_next(g->db, row)) {
		bool is_last = column_int(row, 4) == 1 || ++kills == FINDINGS_MOST;
		struct finding *finding;

		add_kill(g, row);
		finding = &report->findings.items[report->findings.count - 1];
		if (is_last && column_int(row, 6) > 0)
			finding->detail = report_text(
				report, "%s The view kernel_events has %lld more kill%s.",
				finding->detail, PLURAL_ARGS(column_int(row, 6)));
	}
}

static void find_cma_failures(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT min(t_ns), max(t_ns), sum(rise) FROM (SELECT t_ns, value - lag(value) OVER"
		" (ORDER BY t_ns) AS rise FROM system_usage WHERE recording = ?1 AND name = 'cma_failures')"
		" WHERE rise > 0 AND t_ns >= ?2 AND t_ns <= ?3",
		WINDOW_OF(report));

	while (db_next(g->db, row)) {
		struct finding *finding;

		if (column_int(row, 2) == UNKNOWN)
			continue;
		finding = finding_add(g, "cma", column_int(row, 0),
				      column_int(row, 1) - column_int(row, 0));
		finding->title = "Contiguous memory (CMA) ran out";
		finding->detail = report_text(
			report,
			"The kernel failed %lld allocation%s from it. The size of the pool is set by cma= "
			"on the kernel's command line, or by the device tree.",
			PLURAL_ARGS(column_int(row, 2)));
		system_show_level(g, finding, "cma_free");
	}
}

/*
 * The page cache borrows free CMA, and gives it back on demand. So a pool without free pages need
 * not be a fault, and is told only if the kernel does not count the failures.
 */
static void find_cma_drained(struct gathering *g)
{
	double total = peak_level(g, "cma_total");
	const struct series *times;
	struct finding *finding;

	if (!(total > 0) || !isnan(peak_level(g, "cma_failures")) ||
	    peak_level(g, "cma_free") < total * CMA_HIGH_SHARE)
		return;
	times = times_below(g, "cma_free", total * CMA_LOW_SHARE);
	if (!times->count)
		return;
	finding = finding_add(g, "cma", times->items[0].t_ns, times->items[0].dt_ns);
	finding->severity = SEVERITY_NOTE;
	finding->title = "Contiguous memory (CMA) had no free pages";
	finding->detail =
		report_text(g->report,
			    "As little as %s of %s was free. This kernel does not tell whether "
			    "an allocation failed, or the page cache had only borrowed the rest.",
			    units_size(times->items[0].value).text, units_size(total).text);
	system_show_level(g, finding, "cma_free");
}

void rule_out_of_memory(struct gathering *g)
{
	find_exhaustion(g);
	find_kills(g);
	find_cma_failures(g);
	find_cma_drained(g);
}
