/* The sections "System" and "CPU and memory of the GPUs' users", and their timelines. */
#include "analyze/sources/system/report.h"

#include "analyze/report/humanize.h"

#include <math.h>

#define GROUP "System"
#define THREAD "top thread"
#define PROCESSES_BRIEF 3
#define PROCESSES_DRAWN 3
#define PRESSURE_OF_NOTE 0.1

#define SCALE "iif(unit = '%', 0.01, 1)"
#define LEVELS "SELECT t_ns, dt_ns, value * " SCALE " AS value, "
#define BY_SAMPLE LEVELS "name, iif(unit = '%', 'share', unit) FROM system_usage WHERE"
#define BY_MINUTE                                                               \
	LEVELS "peak * " SCALE " AS peak, name, iif(unit = '%', 'share', unit)" \
	       " FROM system_usage_by_minute WHERE" IN_WINDOW

enum {
	NAME,
	UNIT
};

/* How each name of system_usage is shown, in this order. A name that ends in '/' is a prefix. */
static const struct shown_level {
	const char *name, *title;
	/* When the terminal has it. */
	enum {
		ALWAYS,
		NEVER,
		IF_HIGH,   /* it reached PRESSURE_OF_NOTE */
		IF_HIGHEST /* among the names with its prefix */
	} brief;
	bool hidden_if_zero; /* then the machine has no such thing */
} shown_levels[] = {
	{ "cpu_busy", "CPUs busy", ALWAYS },
	{ "memory_available", "Memory available", ALWAYS },
	{ "temperature/", "Temperature of ", IF_HIGHEST },
	{ "pressure_memory", "Waiting for memory", IF_HIGH },
	{ "pressure_io", "Waiting for I/O", IF_HIGH },
	{ "pressure_cpu", "Waiting for a CPU", IF_HIGH },
	{ "cma_free", "CMA free", NEVER, true },
	{ "swap_free", "Swap free", NEVER, true },
	{ "cpu_clock/", "Clock of CPU ", NEVER },
};

static const struct column machine_columns[] = {
	{ NULL, "Level" }, { "name" }, { "mean", "Mean" }, { "least", "Least" }, { "peak", "Peak" },
	{ "unit" },	   { 0 },
};

/* The series of a timeline that a part has added, or NULL. */
static const struct series *drawn_series(const struct report *report, const char *name)
{
	for (size_t i = 0; i < report->timelines.count; i++)
		if (!strcmp(report->timelines.items[i].group, GROUP) &&
		    !strcmp(report->timelines.items[i].name, name))
			return report->timelines.items[i].series;
	return NULL;
}

void system_show_level(struct gathering *g, struct finding *finding, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(shown_levels); i++) {
		const char *title = shown_levels[i].title;

		if (!strcmp(shown_levels[i].name, name))
			finding_show(finding, title, AS_SIZE, drawn_series(g->report, title));
	}
}

/* What follows the row's name in the track's name, or NULL if the row is not for this track. */
static const char *suffix_of(const struct shown_level *shown, const struct track *track)
{
	size_t size = strlen(shown->name);
	const char *name = track->names[NAME];

	if (strncmp(name, shown->name, size) != 0 || (name[size] && name[size - 1] != '/'))
		return NULL;
	return name + size;
}

static const struct track *highest(const struct shown_level *shown, struct tracks tracks)
{
	const struct track *best = NULL;

	for (size_t i = 0; i < tracks.count; i++)
		if (suffix_of(shown, tracks.items[i]) &&
		    (!best || series_peak(tracks.items[i]->first) > series_peak(best->first)))
			best = tracks.items[i];
	return best;
}

/* A series by minute has lost its lowest samples. The view by minute has those of whole minutes. */
static double least_of(struct gathering *g, const struct track *track)
{
	double least = NAN;

	for (size_t i = 0; i < track->first->count; i++)
		least = fmin(least, track->first->items[i].value);
	if (!g->report->by_minute)
		return least;
	return fmin(least, db_real(g->db,
				   "SELECT min(least * " SCALE
				   ") FROM system_usage_by_minute WHERE" IN_WINDOW
				   "AND t_ns + dt_ns <= ?3 AND name = ?4",
				   WINDOW_OF(g->report), TEXT(track->names[NAME])));
}

static void show_level(struct gathering *g, struct section *section,
		       const struct shown_level *shown, const struct track *track, bool is_highest)
{
	const char *title = report_text(g->report, "%s%s", shown->title, suffix_of(shown, track));
	enum quantity quantity = humanize_quantity(track->names[UNIT]);
	double peak = series_peak(track->first);
	bool brief = shown->brief == ALWAYS || (shown->brief == IF_HIGHEST && is_highest) ||
		     (shown->brief == IF_HIGH && peak >= PRESSURE_OF_NOTE);

	if (shown->hidden_if_zero && peak == 0)
		return;
	section_add(section,
		    (struct row){ { CELL_TEXT(title), CELL_TEXT(track->names[NAME]),
				    CELL_NUMBER(quantity, series_mean(track->first)),
				    CELL_NUMBER(quantity, least_of(g, track)),
				    CELL_NUMBER(quantity, peak), CELL_TEXT(track->names[UNIT]) },
				  .minor = !brief });
	report_timeline(g->report, (struct timeline){ GROUP, title, quantity, track->first,
						      .minor = shown->brief != ALWAYS });
}

void system_gather_machine(struct gathering *g)
{
	static const struct track_query query = { BY_SAMPLE SYSTEM_OVER_WINDOW "AND unit NOT NULL",
						  BY_MINUTE "AND unit NOT NULL", .levels = true };
	struct section *section;
	struct tracks tracks;

	if (g->purpose == GATHER_FINDINGS)
		return;
	tracks = tracks_read(g->report, g->db, &query);
	if (!tracks.count)
		return;
	section = report_section(g->report, "system", GROUP, machine_columns);
	for (size_t s = 0; s < COUNT_OF(shown_levels); s++) {
		const struct track *best = highest(&shown_levels[s], tracks);

		for (size_t i = 0; i < tracks.count; i++)
			if (suffix_of(&shown_levels[s], tracks.items[i]))
				show_level(g, section, &shown_levels[s], tracks.items[i],
					   tracks.items[i] == best);
	}
}

static const struct column process_columns[] = {
	{ "comm", "Process" },
	{ "pid", "PID" },
	{ "cpu_ns", "CPU time" },
	{ "peak_thread_share", "Peak thread" },
	{ "peak_rss_bytes", "Peak resident" },
	{ 0 },
};

/* The whole minutes, from ?4 to ?5, come from the view by minute. */
static const char process_sums[] =
	"SELECT comm, pid, total(cpu_ns), max(peak), max(rss_bytes) FROM ("
	" SELECT comm, pid, cpu_ns, busiest_thread_share AS peak, rss_bytes FROM process_usage"
	"  WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < min(?3, ?4)"
	" UNION ALL SELECT comm, pid, cpu_ns, peak_thread_share, rss_bytes"
	"  FROM process_usage_by_minute WHERE recording = ?1 AND t_ns >= ?4 AND t_ns < ?5"
	" UNION ALL SELECT comm, pid, cpu_ns, busiest_thread_share, rss_bytes FROM process_usage"
	"  WHERE recording = ?1 AND t_ns >= max(?4, ?5) AND t_ns < ?3)"
	" GROUP BY 1, 2 ORDER BY 3 DESC, 5 DESC, 2";

/* At most one track, of its busiest_thread_share and its rss_bytes. */
static struct tracks process_tracks(struct gathering *g, const char *comm, int64_t pid)
{
	const struct track_query query = {
		"SELECT t_ns, dt_ns, busiest_thread_share AS value, rss_bytes AS second_value"
		" FROM process_usage WHERE" IN_WINDOW "AND comm = ?4 AND pid = ?5",
		"SELECT t_ns, dt_ns, busiest_thread_share AS value, peak_thread_share AS peak,"
		" rss_bytes AS second_value FROM process_usage_by_minute WHERE" IN_WINDOW
		"AND comm = ?4 AND pid = ?5",
		.subject = { TEXT(comm), INT(pid) },
	};

	return tracks_read(g->report, g->db, &query);
}

static const char *timeline_name(struct report *report, const char *comm, int64_t pid,
				 const char *what)
{
	return report_text(report, "%s %lld %s", comm, (long long)pid, what);
}

static void draw_process(struct gathering *g, const char *comm, int64_t pid)
{
	struct tracks tracks = process_tracks(g, comm, pid);
	struct report *report = g->report;

	if (!tracks.count)
		return;
	tracks.items[0]->first->transient = tracks.items[0]->second->transient = true;
	report_timeline(report, (struct timeline){ GROUP, timeline_name(report, comm, pid, THREAD),
						   AS_SHARE, tracks.items[0]->first, true });
	report_timeline(report,
			(struct timeline){ GROUP, timeline_name(report, comm, pid, "resident"),
					   AS_SIZE, tracks.items[0]->second, true });
}

void system_show_thread(struct gathering *g, struct finding *finding, const char *comm, int64_t pid)
{
	const char *name = timeline_name(g->report, comm, pid, THREAD);

	if (g->purpose != GATHER_FINDINGS && !drawn_series(g->report, name))
		draw_process(g, comm, pid);
	finding_show(finding, name, AS_SHARE, drawn_series(g->report, name));
}

void system_gather_processes(struct gathering *g)
{
	const struct window *window = &g->report->window;
	struct section *section = NULL;
	sqlite3_stmt *row;

	if (g->purpose == GATHER_FINDINGS)
		return;
	row = db_query(g->db, process_sums, WINDOW_OF(g->report),
		       INT((window->from_ns + NS_PER_MINUTE - 1) / NS_PER_MINUTE * NS_PER_MINUTE),
		       INT(window->to_ns / NS_PER_MINUTE * NS_PER_MINUTE));
	while (db_next(g->db, row)) {
		const char *comm = gather_text(g, row, 0);

		if (!section)
			section = report_section(g->report, "system_processes",
						 "CPU and memory of the GPUs' users",
						 process_columns);
		section_add(
			section,
			(struct row){ { CELL_TEXT(comm), CELL_NUMBER(AS_COUNT, column_real(row, 1)),
					CELL_NUMBER(AS_TIME, column_real(row, 2)),
					CELL_NUMBER(AS_SHARE, column_real(row, 3)),
					CELL_NUMBER(AS_SIZE, column_real(row, 4)) },
				      .minor = section->rows.count >= PROCESSES_BRIEF });
		if (section->rows.count <= PROCESSES_DRAWN)
			draw_process(g, comm, column_int(row, 1));
	}
}
