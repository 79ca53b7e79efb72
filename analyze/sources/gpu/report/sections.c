/* Who used the GPUs: the sections and timelines made of what usage.c added up. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/report/humanize.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* How many of the busiest are shown in a terminal, and how many are drawn in all. */
#define ENGINES_BRIEF 4
#define PROCESSES_BRIEF 6
#define CGROUPS_BRIEF 3
#define DRAWN_BRIEF 2
#define DRAWN_MOST 8
#define DRAWN_LEAST_PEAK 0.1
/* A Radeon that only drives a screen reports a load of 2 or 3 %. */
#define IDLE_LOAD_MOST 0.05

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

/* The device that reports the highest load, or NULL if none reports more than an idle one does. */
static const struct engine_load *busiest_device(const struct gpu_report *gpus)
{
	const struct engine_load *best = NULL;

	for (size_t i = 0; i < gpus->own_loads.count; i++) {
		const struct engine_load *load = gpus->own_loads.items[i];

		if (series_peak(load->busy) > IDLE_LOAD_MOST && (!best || load->mean > best->mean))
			best = load;
	}
	return best;
}

void gpu_tell_idleness(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);
	const char *what =
		g->report->window.whole ? "This recording" : "This part of the recording";
	const struct engine_load *busiest = busiest_device(gpus);
	bool worked = false, known = true;

	for (size_t i = 0; i < gpus->processes.owners.count; i++) {
		worked |= gpus->processes.owners.items[i]->worked;
		known &= gpus->processes.owners.items[i]->known;
	}
	if (!worked && busiest) {
		report_fact(g->report,
			    "No client's counters show any work, but %s reports a mean load of %s.",
			    busiest->device, share_text(busiest->mean));
		return;
	}
	/* The machine has no GPU, or the recorder did not look for one. */
	if (!gpus->processes.owners.count && !gpus->descriptions.count)
		return;
	if (!worked && db_int(g->db, "SELECT 1 FROM gpu_unmeasured_devices WHERE recording = ?",
			      INT(g->report->window.recording)) == 1)
		report_fact(
			g->report,
			"%s cannot tell whether a GPU was busy: the busy time of some or all GPUs was not measured.",
			what);
	else if (!gpus->processes.owners.count)
		report_fact(g->report, "%s holds no GPU use: no GPU client was seen.", what);
	else if (!worked && known)
		report_fact(g->report, "%s holds no GPU use: every client seen was idle.", what);
	else if (!worked)
		report_fact(
			g->report,
			"%s cannot tell whether a GPU was busy: busy time is unknown for some or all clients.",
			what);
}

/*
 * Returns the engines' places in gpus->engines, GPU by GPU. The GPU with the busiest engine comes
 * first, and within a GPU the busiest engine.
 */
static const size_t *order_by_device(struct gathering *g)
{
	const struct gpu_report *gpus = gpu_report(g);
	size_t count = gpus->engines.count, placed = 0;
	size_t *order = arena_alloc(&g->report->arena, (count + 1) * sizeof(*order));

	for (size_t i = 0; i < count; i++) {
		const char *device = gpus->engines.items[i]->device;
		size_t first = 0;

		while (strcmp(gpus->engines.items[first]->device, device))
			first++;
		for (size_t k = i; first == i && k < count; k++)
			if (!strcmp(gpus->engines.items[k]->device, device))
				order[placed++] = k;
	}
	return order;
}

static void list_engines(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);
	struct report *report = g->report;
	struct section *section =
		report_section(report, "gpu_engines", "GPU engines", engine_columns);
	const size_t *order = order_by_device(g);

	for (size_t n = 0; n < gpus->engines.count; n++) {
		size_t i = order[n];
		const struct engine_load *engine = gpus->engines.items[i];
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
			gpu_draw(g, engine->device,
				 (struct timeline){ "GPU engines", engine->title, AS_SHARE,
						    engine->busy, i >= DRAWN_BRIEF, engine->mean });
	}
}

static struct cell pid_cell(struct report *report, const struct owner *owner)
{
	if (owner->is_name)
		return CELL_TEXT(report_text(report, "%zu pids", owner->namesakes));
	return CELL_NUMBER(AS_COUNT, owner->pid);
}

static struct row use_row(struct report *report, const struct use *use, bool several_devices,
			  bool minor)
{
	const struct owner *owner = use->owner;
	const struct engine_load *engine = use->engine;
	const char *place = several_devices ? owner->device : "";
	double p95 = use->utilization;

	if (engine)
		p95 = series_p95(use->busy, MAX(use->known_ns - series_known_ns(use->busy), 0));
	return (struct row){
		{ CELL_TEXT(owner->name), pid_cell(report, owner),
		  CELL_TEXT(engine ? engine->title : place), CELL_TEXT(owner->device),
		  CELL_TEXT(engine ? engine->name : NULL), CELL_NUMBER(AS_SHARE, use->utilization),
		  CELL_NUMBER(AS_SHARE, p95), CELL_NUMBER(AS_SIZE, owner->peak_memory),
		  CELL_NUMBER(AS_TIME, use->busy_ns), CELL_NUMBER(AS_COUNT, owner->clients) },
		.minor = minor,
	};
}

/*
 * Lists the uses engine by engine, with the idle owners last. A terminal shows the @brief busiest,
 * and the busiest user of each main engine.
 */
static void list_uses(struct gathering *g, struct section *section, const struct grouping *usage,
		      size_t brief)
{
	struct gpu_report *gpus = gpu_report(g);
	const size_t *order = order_by_device(g);
	bool several = false;

	for (size_t i = 1; i < usage->owners.count; i++)
		several |=
			strcmp(usage->owners.items[i]->device, usage->owners.items[0]->device) != 0;
	if (gpus->crowded && !g->report->by_minute)
		section->note = "With so many clients, p95 is of one-minute means.";
	for (size_t n = 0; n <= gpus->engines.count; n++) {
		size_t e = n < gpus->engines.count ? order[n] : n;
		const struct engine_load *engine =
			e < gpus->engines.count ? gpus->engines.items[e] : NULL;
		bool leads = engine && e < MIN(ENGINES_BRIEF, brief);

		for (size_t i = 0; i < usage->uses.count; i++) {
			if (usage->uses.items[i]->engine != engine)
				continue;
			section_add(section, use_row(g->report, usage->uses.items[i], several,
						     i >= brief && !leads));
			leads = false;
		}
	}
}

const char *gpu_timeline_name(struct gathering *g, const char *name, double pid, const char *what)
{
	return isnan(pid) ? report_text(g->report, "%s %s", name, what)
			  : report_text(g->report, "%s %.0f %s", name, pid, what);
}

static const char *timeline_name(struct gathering *g, const struct owner *owner, const char *what)
{
	if (owner->is_name)
		return report_text(g->report, "%s (%zu pids) %s", owner->name, owner->namesakes,
				   what);
	return gpu_timeline_name(g, owner->name, owner->pid, what);
}

static void draw_processes(struct gathering *g, const struct grouping *usage)
{
	for (size_t i = 0; i < MIN(usage->uses.count, DRAWN_MOST); i++) {
		const struct use *use = usage->uses.items[i];
		struct series *series;

		if (!use->engine || (i >= DRAWN_BRIEF && series_peak(use->busy) < DRAWN_LEAST_PEAK))
			continue;
		series = report_series(g->report);
		series_cover_rest(series, use->engine->sampled, use->unknown, 0, INT64_MAX);
		series_add_all(series, use->busy);
		series_stack(series);
		gpu_correct_peaks(g, use, series);
		gpu_draw(g, use->owner->device,
			 (struct timeline){ "Processes",
					    timeline_name(g, use->owner, use->engine->name),
					    AS_SHARE, series, i >= DRAWN_BRIEF, use->utilization });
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

static void draw_memory(struct gathering *g, struct grouping *usage)
{
	qsort(usage->owners.items, usage->owners.count, sizeof(*usage->owners.items),
	      compare_memory);
	for (size_t i = 0; i < MIN(usage->owners.count, DRAWN_BRIEF); i++) {
		const struct owner *owner = usage->owners.items[i];

		if (owner->peak_memory > 0 && (!i || owner->memory->count > 1))
			gpu_draw(g, owner->device,
				 (struct timeline){ "GPU memory", timeline_name(g, owner, "memory"),
						    AS_SIZE, owner->memory, true });
	}
}

/* Completes gpus->names with the processes that have too few namesakes to be added up. */
static void add_lone_processes(struct gpu_report *gpus)
{
	const struct grouping *processes = &gpus->processes;
	struct grouping *names = &gpus->names;

	for (size_t i = 0; i < processes->owners.count; i++)
		if (!processes->owners.items[i]->namesakes)
			*APPEND(names->owners) = processes->owners.items[i];
	for (size_t i = 0; i < processes->uses.count; i++)
		if (!processes->uses.items[i]->owner->namesakes)
			*APPEND(names->uses) = processes->uses.items[i];
	qsort(names->uses.items, names->uses.count, sizeof(*names->uses.items), gpu_compare_uses);
}

/* JSON has a row for every process. People get one for each name that many processes have. */
static void list_processes(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);
	const char *key = "gpu_processes", *title = "GPU use by process";

	if (gpus->names.owners.count) {
		list_uses(g, report_section(g->report, key, NULL, process_columns),
			  &gpus->processes, 0);
		key = NULL;
	}
	add_lone_processes(gpus);
	list_uses(g, report_section(g->report, key, title, process_columns), &gpus->names,
		  PROCESSES_BRIEF);
}

void gpu_list_usage(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);
	struct report *report = g->report;

	if (gpus->engines.count && (gpus->processes.owners.count || gpus->own_loads.count))
		list_engines(g);
	if (!gpus->processes.owners.count)
		return;
	list_processes(g);
	if (gpus->cgroups.owners.count)
		list_uses(
			g,
			report_section(report, "gpu_cgroups", "GPU use by cgroup", cgroup_columns),
			&gpus->cgroups, CGROUPS_BRIEF);
	draw_processes(g, &gpus->names);
	draw_memory(g, &gpus->names);
}
