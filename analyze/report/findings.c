/* The table of rules, what they share, and those that pass on the view problems. */
#include "analyze/report/humanize.h"
#include "analyze/report/rules.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* How many minutes of one series are read again sample by sample. */
#define CLOSER_LOOKS 12

struct finding *finding_add(struct gathering *g, const char *subject, int64_t t_ns, int64_t dt_ns)
{
	struct report *report = g->report;
	struct finding *finding =
		OLD_APPEND(report->findings, report->finding_count, report->finding_capacity);

	*finding = (struct finding){ .subject = subject, .t_ns = t_ns, .dt_ns = dt_ns };
	return finding;
}

void finding_show(struct finding *finding, const char *name, enum quantity quantity,
		  const struct series *series)
{
	finding->evidence = (struct timeline){ "Findings", name, quantity, series };
}

/* The fullest minute whose mean is below @level although it may hold seconds at that level. */
static struct point *best_suspect(struct series *minutes, double level)
{
	struct point *best = NULL;

	for (size_t i = 0; i < minutes->count; i++) {
		struct point *p = &minutes->points[i];

		if (p->peak >= level && p->value < level &&
		    p->value * p->dt_ns >= level * NS_PER_S && (!best || p->value > best->value))
			best = p;
	}
	return best;
}

/* Half a minute of saturation in a night's recording is lost in its minute's mean. */
static const struct series *look_closer(struct gathering *g, const struct series *series,
					double level, const struct track_query *samples)
{
	struct series *minutes = report_series(g->report), *mixed = report_series(g->report);
	struct point *suspect;

	series_add_all(minutes, series);
	for (int i = 0; i < CLOSER_LOOKS && (suspect = best_suspect(minutes, level)); i++) {
		int64_t end_ns = (suspect->t_ns / NS_PER_MINUTE + 1) * NS_PER_MINUTE;
		struct tracks tracks = tracks_read_part(g->report, g->db, samples, suspect->t_ns,
							MIN(end_ns, g->report->window.to_ns));

		for (size_t t = 0; t < tracks.count; t++)
			series_add_all(mixed, tracks.items[t]->first);
		suspect->value = NAN;
	}
	series_add_all(mixed, minutes);
	series_sort(mixed, false);
	return mixed;
}

struct stretches find_saturation(struct gathering *g, const struct series *series, double level,
				 const struct track_query *samples)
{
	const struct window *window = &g->report->window;
	/* A short recording that is full from start to end is saturated too. */
	int64_t most_of_it_ns = (window->to_ns - window->from_ns) / 10 * 9;

	if (g->report->by_minute)
		series = look_closer(g, series, level, samples);
	return series_stretches(series, level, MIN(MAX(most_of_it_ns, 2 * NS_PER_S), SUSTAINED_NS));
}

const char *repeats_text(struct gathering *g, const struct stretches *found)
{
	if (found->count < 2)
		return "";
	return report_text(g->report, " It happened %s%zu times, for %s in all.",
			   g->report->by_minute ? "at least " : "", found->count,
			   units_time(found->total_ns).text);
}

/* The first row that fits is used, and NULL fits anything. */
static const struct problem_title {
	const char *source, *kind, *title;
	bool fault; /* of the machine, rather than a limit of the recording */
} problem_titles[] = {
	{ NULL, "crash_dump", "A driver wrote a crash dump", true },
	{ "mali", "timeout", "The Mali GPU stopped answering", true },
	{ "mali", "reset", "The Mali GPU was reset", true },
	{ NULL, "stuck", "A read hung until the end of the recording", true },
	{ NULL, "late", "A sample was read too late" },
	{ NULL, "damage", "A part of the recording is damaged" },
	{ NULL, "missing", "A part of the recording is missing" },
	{ NULL, "dropped", "The recorder had to drop samples" },
	{ NULL, "suspend", "The machine was suspended" },
	{ NULL, "unavailable", "A source could not be recorded" },
	{ NULL, "late_mark", "A mark came too late" },
	{ "gpu", "profiling", "GPU busy time is unknown while profiling is off" },
	{ "gpu", "unreadable", "Some processes could not be read" },
	{ "gpu", "unreadable_own", "Some of the job's processes could not be read" },
	{ "gpu", "hidden", "Some processes were hidden from the recorder" },
	{ "gpu", "no_usage", "A driver reports no busy time" },
	{ "gpu", "counter_reset", "A busy-time counter wrapped or restarted" },
	{ "gpu", NULL, "Some GPU use is unknown" },
	{ "pcie", "unmapped", "Some PCIe traffic cannot be tied to a device" },
	{ "pcie", "assumed", "The dies of the PCIe buses are assumed" },
	{ "pcie", "len_mode", "PCIe headers may be counted with their payload" },
	{ "pcie", NULL, "PCIe traffic was not fully measured" },
	{ "mali", NULL, "The Mali counters were not fully measured" },
	{ "pmu", NULL, "A perf event was not fully counted" },
	{ "files", NULL, "A file was not always read" },
	{ NULL, NULL, "Something could not be recorded" },
};

static const struct problem_title *title_of(const char *source, const char *kind)
{
	const struct problem_title *title = problem_titles;

	while ((title->source && strcmp(title->source, source)) ||
	       (title->kind && strcmp(title->kind, kind)))
		title++;
	return title;
}

/* A suspend or damage has a row for each source that it interrupted. */
static bool is_told(const struct report *report, const struct finding *finding)
{
	for (const struct finding *other = report->findings; other < finding; other++)
		if (!strcmp(other->title, finding->title) &&
		    !strcmp(other->detail, finding->detail) &&
		    other->t_ns <= finding->t_ns + finding->dt_ns &&
		    finding->t_ns <= other->t_ns + other->dt_ns)
			return true;
	return false;
}

/* Problems of one source and kind make one finding, in the words of the longest. */
static void pass_on_problems(struct gathering *g, bool faults)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT source, kind, detail, t_ns, dt_ns, alike FROM ("
		" SELECT *, count(*) OVER same AS alike,"
		" row_number() OVER (same ORDER BY dt_ns DESC, t_ns, detail) AS place FROM ("
		"  SELECT source, kind, detail, coalesce(t_ns, ?2) AS t_ns,"
		"  coalesce(dt_ns, 0) AS dt_ns FROM problems WHERE recording = ?1)"
		" WHERE t_ns <= ?3 AND (t_ns >= ?2 OR t_ns + dt_ns > ?2)"
		" WINDOW same AS (PARTITION BY source, kind)) WHERE place = 1",
		WINDOW_OF(report));

	while (db_next(g->db, row)) {
		const char *source = column_text(row, 0), *kind = column_text(row, 1);
		const struct problem_title *title = title_of(source, kind);
		int64_t others = column_int(row, 5) - 1;
		struct finding *finding;

		if (title->fault != faults)
			continue;
		finding = finding_add(g, report_text(report, "%s/%s", source, kind),
				      column_int(row, 3), column_int(row, 4));
		finding->unmeasured = !faults;
		finding->title = title->title;
		finding->detail = gather_text(g, row, 2);
		if (others)
			finding->detail = report_text(
				report, "%s (and %" PRId64 " more in the view problems)",
				finding->detail, others);
		if (is_told(report, finding))
			report->finding_count--;
	}
}

static void rule_device_fault(struct gathering *g)
{
	pass_on_problems(g, true);
}

static void rule_not_measured(struct gathering *g)
{
	pass_on_problems(g, false);
}

static const struct rule {
	const char *name;
	void (*apply)(struct gathering *g);
	size_t brief; /* how many of the longest a terminal shows */
} rules[] = {
	{ "device_fault", rule_device_fault, 3 },
	{ "engine_saturated", rule_engine_saturated, 2 },
	{ "clock_falling", rule_clock_falling, 2 },
	{ "memory_growing", rule_memory_growing, 2 },
	{ "link_saturated", rule_link_saturated, 3 },
	{ "link_degraded", rule_link_degraded, 2 },
	{ "dies_lopsided", rule_dies_lopsided, 1 },
	{ "not_measured", rule_not_measured, 6 },
};

static int compare_lengths(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = strcmp(a->subject, b->subject);

	if (a->dt_ns != b->dt_ns)
		return a->dt_ns > b->dt_ns ? -1 : 1;
	if (a->t_ns != b->t_ns)
		return a->t_ns < b->t_ns ? -1 : 1;
	return order ? order : strcmp(a->title, b->title);
}

static void show_evidence(struct report *report, const struct finding *finding)
{
	for (size_t i = 0; i < report->timeline_count; i++) {
		if (report->timelines[i].series == finding->evidence.series) {
			report->timelines[i].minor = false;
			return;
		}
	}
	report_timeline(report, finding->evidence);
}

void gather_findings(struct gathering *g)
{
	struct report *report = g->report;

	for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
		size_t first = report->finding_count;

		rule->apply(g);
		if (report->finding_count > first)
			qsort(report->findings + first, report->finding_count - first,
			      sizeof(struct finding), compare_lengths);
		for (size_t i = first; i < report->finding_count; i++) {
			struct finding *finding = &report->findings[i];

			finding->rule = rule->name;
			finding->minor = i - first >= rule->brief;
			if (finding->evidence.series && !finding->minor)
				show_evidence(report, finding);
		}
	}
}
