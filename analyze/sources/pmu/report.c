#include "analyze/sources/pmu/report.h"

#include <math.h>

#define WHOLE_MACHINE "These counts are of the whole machine, not of one program."
#define EVENTS_BRIEF 8
#define DRAWN_BRIEF 2
#define DRAWN_MOST 8
/* Over a longer time, even the by-minute view may have millions of rows: it has each CPU. */
#define DRAWN_MOST_NS (10 * NS_PER_MINUTE)

static const struct track_query rate_query = {
	"SELECT t_ns, max(dt_ns), iif(count(per_s) = count(*), sum(per_s), NULL) AS value,"
	" event FROM pmu_rates WHERE" IN_WINDOW "GROUP BY t_ns, event",
};

enum {
	AT_EVENT,
	AT_PER_S = 3
};

static const struct column event_columns[] = {
	{ "event", "Event" },	   { "pmu", "PMU" },
	{ "count", "Count" },	   { "per_s", "Per second" },
	{ "level", "Level" },	   { "unit", "Unit" },
	{ "coverage", "Counted" }, { 0 },
};

static const struct column ipc_columns[] = {
	{ "pmu", "PMU" },
	{ "instructions_per_cycle", "IPC" },
	{ 0 },
};

static struct section *list_events(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT event, pmu, count, per_s, mean, unit, coverage FROM pmu_totals WHERE recording = ? ORDER BY pmu, event",
		INT(report->window.recording));
	struct section *section = NULL;

	while (db_next(g->db, row)) {
		bool level = !isnan(column_real(row, 4));

		if (!section)
			section = report_section(report, "events", "Perf events", event_columns);
		section_add(
			section,
			(struct row){
				{ CELL_TEXT(gather_text(g, row, 0)),
				  CELL_TEXT(gather_text(g, row, 1)),
				  level ? CELL_BLANK : CELL_NUMBER(AS_NUMBER, column_real(row, 2)),
				  level ? CELL_BLANK : CELL_NUMBER(AS_NUMBER, column_real(row, 3)),
				  level ? CELL_NUMBER(AS_NUMBER, column_real(row, 4)) : CELL_BLANK,
				  CELL_TEXT(gather_text(g, row, 5)),
				  CELL_NUMBER(AS_SHARE, column_real(row, 6)) },
				.minor = section->rows.count >= EVENTS_BRIEF });
	}
	return section;
}

static void list_ipc(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT pmu, instructions_per_cycle FROM pmu_ipc WHERE recording = ? ORDER BY 1",
		INT(report->window.recording));
	struct section *section = NULL;

	while (db_next(g->db, row)) {
		if (!section)
			section = report_section(report, "ipc", "Instructions per cycle",
						 ipc_columns);
		section_add(section,
			    (struct row){ { CELL_TEXT(gather_text(g, row, 0)),
					    CELL_NUMBER(AS_NUMBER, column_real(row, 1)) } });
	}
}

/* The table's rate, which is over the counters' own time rather than the samples'. */
static double listed_rate(const struct section *events, const char *event)
{
	double per_s = 0;

	for (size_t i = 0; i < events->rows.count; i++)
		if (!strcmp(events->rows.items[i].cells[AT_EVENT].text, event))
			per_s += events->rows.items[i].cells[AT_PER_S].number;
	return per_s;
}

/* A close-up is shorter than the time that the table is of, so it has the timeline's own mean. */
static void draw_events(struct gathering *g, const struct section *events)
{
	struct tracks tracks = tracks_read(g->report, g->db, &rate_query);

	for (size_t i = 0; i < MIN(tracks.count, DRAWN_MOST); i++)
		report_timeline(
			g->report,
			(struct timeline){ "Perf events, per second", tracks.items[i]->names[0],
					   AS_RATE, tracks.items[i]->first, i >= DRAWN_BRIEF,
					   g->purpose == GATHER_ALL
						   ? listed_rate(events, tracks.items[i]->names[0])
						   : 0 });
}

void pmu_gather_events(struct gathering *g)
{
	const struct window *window = &g->report->window;
	struct section *section;

	if (g->purpose == GATHER_FINDINGS)
		return;
	section = list_events(g);
	if (!section)
		return;
	list_ipc(g);
	section->note = WHOLE_MACHINE;
	if (!g->report->by_minute && window->to_ns - window->from_ns <= DRAWN_MOST_NS)
		draw_events(g, section);
	else
		section->note = WHOLE_MACHINE
			" For their timelines, choose a shorter time with --from and --to.";
}
