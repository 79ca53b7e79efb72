/* Who used the GPUs: the sections and timelines made of what usage.c added up. */
#include "analyze/report/gather.h"
#include "analyze/report/humanize.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* How many of the busiest are shown in a terminal, and how many are drawn in all. */
#define ENGINES_BRIEF 4
#define PROCESSES_BRIEF 6
#define CGROUPS_BRIEF 3
#define DEVICES_NAMED 4
#define DRAWN_BRIEF 2
#define DRAWN_MOST 8
#define DRAWN_LEAST_PEAK 0.1

static const struct column engine_columns[] = {
	{ NULL, "Engine" }, { "device" },	{ "engine" },		{ "utilization", "Mean" },
	{ "p95", "p95" },   { "peak", "Peak" }, { "freq_hz", "Clock" }, { 0 },
};

static const struct column process_columns[] = {
	{ "comm", "Process" },
	{ "pid", "PID" },
	{ NULL, "Engine" },
	{ "device" },
	{ "engine" },
	{ "utilization", "Mean" },
	{ "p95", "p95" },
	{ "peak_memory_bytes", "Peak memory" },
	{ "busy_ns", "Busy" },
	{ "clients" },
	{ 0 },
};

static const struct column cgroup_columns[] = {
	{ "cgroup", "Cgroup" },
	{ "pid" },
	{ NULL, "Engine" },
	{ "device" },
	{ "engine" },
	{ "utilization", "Mean" },
	{ "p95", "p95" },
	{ "peak_memory_bytes", "Peak memory" },
	{ "busy_ns" },
	{ "clients" },
	{ 0 },
};

static void name_devices(struct gathering *g)
{
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT device, group_concat(about, ', ') FROM ("
		" SELECT device, 1 AS part, driver AS about FROM gpu_clients WHERE recording = ?1"
		" UNION SELECT device, 2, printf('%s, %d core%s', model, cores, iif(cores = 1, '', 's'))"
		" FROM mali_devices WHERE recording = ?1 ORDER BY 1, 2, 3)"
		" WHERE device IS NOT NULL GROUP BY device",
		INT(g->report->window.recording));
	struct buffer text = { 0 };
	size_t count = 0;

	while (db_next(g->db, row)) {
		if (count < DEVICES_NAMED)
			buffer_printf(&text, "%s%s", count ? ", " : "", column_text(row, 0));
		if (count++ < DEVICES_NAMED && *column_text(row, 1) &&
		    strcmp(column_text(row, 0), column_text(row, 1)))
			buffer_printf(&text, " (%s)", column_text(row, 1));
	}
	if (count > DEVICES_NAMED)
		buffer_printf(&text, " and %zu more", count - DEVICES_NAMED);
	if (count)
		report_fact(g->report, "GPU%s: %s.", plural(count), buffer_text(&text));
	buffer_free(&text);
}

void gather_idleness(struct gathering *g)
{
	const char *what =
		g->report->window.whole ? "This recording" : "This part of the recording";
	bool worked = false, known = true;

	for (size_t i = 0; i < g->processes.owner_count; i++) {
		worked |= g->processes.owners[i]->worked;
		known &= g->processes.owners[i]->known;
	}
	/* A recording of a server's PCIe traffic need not have looked for GPU clients. */
	if (!g->processes.owner_count && g->die_count)
		return;
	if (!g->processes.owner_count)
		report_fact(g->report, "%s holds no GPU use: no GPU client was seen.", what);
	else if (!worked && known)
		report_fact(g->report, "%s holds no GPU use: every client seen was idle.", what);
	else if (!worked)
		report_fact(g->report,
			    "%s holds no GPU use: busy time is unknown for some or all "
			    "clients.",
			    what);
}

static void list_engines(struct gathering *g)
{
	struct report *report = g->report;
	struct section *section =
		report_section(report, "gpu_engines", "GPU engines", engine_columns);

	for (size_t i = 0; i < g->engine_count; i++) {
		const struct engine *engine = g->engines[i];
		bool idle = engine->mean == 0;

		section_add(section,
			    (struct row){
				    { CELL_TEXT(engine->title), CELL_TEXT(engine->device),
				      CELL_TEXT(engine->name), CELL_NUMBER(AS_SHARE, engine->mean),
				      CELL_NUMBER(AS_SHARE, series_p95(engine->busy, 0)),
				      CELL_NUMBER(AS_SHARE, series_peak(engine->busy)),
				      engine->hz->count
					      ? CELL_NUMBER(AS_FREQUENCY, series_mean(engine->hz))
					      : CELL_BLANK },
				    .minor = i >= ENGINES_BRIEF || (i && idle) });
		if (i < DRAWN_MOST && (!i || !idle))
			report_timeline(report,
					(struct timeline){ "GPU engines", engine->title, AS_SHARE,
							   engine->busy, i >= DRAWN_BRIEF,
							   engine->mean });
		gather_clock(g, engine->device, engine->hz);
	}
}

static struct row use_row(const struct use *use, bool several_devices, bool minor)
{
	const struct owner *owner = use->owner;
	const struct engine *engine = use->engine;
	const char *place = several_devices ? owner->device : "";
	double p95 = use->utilization;

	if (engine)
		p95 = series_p95(use->busy, MAX(use->known_ns - series_known_ns(use->busy), 0));
	return (struct row){
		{ CELL_TEXT(owner->name), CELL_NUMBER(AS_COUNT, owner->pid),
		  CELL_TEXT(engine ? engine->title : place), CELL_TEXT(owner->device),
		  CELL_TEXT(engine ? engine->name : NULL), CELL_NUMBER(AS_SHARE, use->utilization),
		  CELL_NUMBER(AS_SHARE, p95), CELL_NUMBER(AS_SIZE, owner->peak_memory),
		  CELL_NUMBER(AS_TIME, use->busy_ns), CELL_NUMBER(AS_COUNT, owner->clients) },
		.minor = minor,
	};
}

/* Engine by engine, and the idle last. A terminal shows the busiest and each main engine's leader.
 */
static void list_uses(const struct gathering *g, struct section *section, const struct usage *usage,
		      size_t brief)
{
	bool several = false;

	for (size_t i = 1; i < usage->owner_count; i++)
		several |= strcmp(usage->owners[i]->device, usage->owners[0]->device) != 0;
	if (g->crowded && !g->report->by_minute)
		section->note = "With so many clients, p95 is of one-minute means.";
	for (size_t e = 0; e <= g->engine_count; e++) {
		const struct engine *engine = e < g->engine_count ? g->engines[e] : NULL;
		bool leads = engine && e < MIN(ENGINES_BRIEF, brief);

		for (size_t i = 0; i < usage->use_count; i++) {
			if (usage->uses[i]->engine != engine)
				continue;
			section_add(section,
				    use_row(usage->uses[i], several, i >= brief && !leads));
			leads = false;
		}
	}
}

static const char *short_name(struct gathering *g, const struct owner *owner)
{
	return isnan(owner->pid) ? owner->name
				 : report_text(g->report, "%s %.0f", owner->name, owner->pid);
}

static void draw_processes(struct gathering *g)
{
	for (size_t i = 0; i < MIN(g->processes.use_count, DRAWN_MOST); i++) {
		const struct use *use = g->processes.uses[i];
		struct series *series;

		if (!use->engine || (i >= DRAWN_BRIEF && series_peak(use->busy) < DRAWN_LEAST_PEAK))
			continue;
		series = report_series(g->report);
		series_cover_rest(series, use->engine->sampled, use->unknown, 0, INT64_MAX);
		series_add_all(series, use->busy);
		series_stack(series);
		report_timeline(g->report, (struct timeline){ "Processes",
							      report_text(g->report, "%s %s",
									  short_name(g, use->owner),
									  use->engine->name),
							      AS_SHARE, series, i >= DRAWN_BRIEF,
							      use->utilization });
	}
}

static int compare_memory(const void *left, const void *right)
{
	const struct owner *a = *(struct owner *const *)left, *b = *(struct owner *const *)right;
	int order = strcmp(a->name, b->name);

	if (a->memory_area != b->memory_area)
		return a->memory_area > b->memory_area ? -1 : 1;
	if (fmax(a->pid, 0) != fmax(b->pid, 0))
		return fmax(a->pid, 0) < fmax(b->pid, 0) ? -1 : 1;
	return order ? order : strcmp(a->device, b->device);
}

static void draw_memory(struct gathering *g)
{
	struct usage *usage = &g->processes;

	qsort(usage->owners, usage->owner_count, sizeof(*usage->owners), compare_memory);
	for (size_t i = 0; i < MIN(usage->owner_count, DRAWN_BRIEF); i++)
		if (usage->owners[i]->peak_memory > 0 &&
		    (!i || usage->owners[i]->memory->count > 1))
			report_timeline(
				g->report,
				(struct timeline){ "GPU memory",
						   report_text(g->report, "%s memory",
							       short_name(g, usage->owners[i])),
						   AS_SIZE, usage->owners[i]->memory, true });
}

void gather_gpu(struct gathering *g)
{
	struct report *report = g->report;

	name_devices(g);
	if (!g->processes.owner_count)
		return;
	if (g->engine_count)
		list_engines(g);
	list_uses(g, report_section(report, "gpu_processes", "GPU use by process", process_columns),
		  &g->processes, PROCESSES_BRIEF);
	if (g->cgroups.owner_count)
		list_uses(
			g,
			report_section(report, "gpu_cgroups", "GPU use by cgroup", cgroup_columns),
			&g->cgroups, CGROUPS_BRIEF);
	draw_processes(g);
	draw_memory(g);
}
