/* Findings about GPUs: a full engine, and growing memory. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/report/saturation.h"
#include "format/gpu/driver_quirks.h"

#include <math.h>

#define GROWTH_PARTS 6
#define GROWTH_LEAST_NS (20 * NS_PER_S)
#define GROWTH_LEAST_BYTES (16 << 20)
#define GROWTH_LEAST_SHARE 0.05

#define OF_ENGINE " WHERE" IN_WINDOW "AND device = ?4 AND engine = ?5"
#define USERS "SELECT t_ns, dt_ns, utilization AS value, comm, pid, client FROM "

const char *gpu_process_name(struct report *report, const char *name, double pid)
{
	return isnan(pid) ? name : report_text(report, "%s (pid %.0f)", name, pid);
}

static const char *main_user(struct gathering *g, const struct engine_load *engine,
			     struct point when)
{
	struct track_query query = {
		USERS "gpu_usage" OF_ENGINE " AND busy_ns > 0",
		USERS "gpu_usage_by_minute" OF_ENGINE " AND busy_ns > 0",
		.coarse = gpu_report(g)->crowded,
		.subject = { TEXT(engine->device), TEXT(engine->name) },
	};
	struct tracks clients =
		tracks_read_part(g->report, g->db, &query, when.t_ns, when.t_ns + when.dt_ns);
	const struct track *best = NULL;
	double sum = 0, most = 0;

	for (size_t i = 0; i < clients.count; i++) {
		if (i && !tracks_share(clients.items[i], clients.items[i - 1], 2))
			sum = 0;
		sum += series_area(clients.items[i]->first);
		if (sum > most) {
			most = sum;
			best = clients.items[i];
		}
	}
	if (!best)
		return "";
	return report_text(g->report, " The main user was %s, at %s.",
			   gpu_process_name(g->report, best->names[0], track_number(best, 1)),
			   share_text(most / when.dt_ns));
}

static void judge_engine(struct gathering *g, const struct engine_load *engine)
{
	const char *device = engine->device, *name = engine->name;
	struct stretches found = find_saturation(g, engine->busy, ENGINE_FULL, &engine->samples);
	struct report *report = g->report;
	struct point when = found.longest;
	struct finding *finding;

	if (!found.count)
		return;
	finding = finding_add(g, device, when.t_ns, when.dt_ns);
	finding->title = report_text(report, "GPU %s was saturated", device);
	if (name) {
		finding->subject = report_text(report, "%s/%s", device, name);
		finding->title =
			report_text(report, "The %s engine of %s was saturated", name, device);
	}
	finding->detail =
		report_text(report, "Busy %s of the time.%s%s", share_text(when.value),
			    name ? main_user(g, engine, when) : "", repeats_text(g, &found));
	finding->occurrences = found.all;
	finding_show(finding, finding->subject, AS_SHARE, engine->busy);
}

static bool is_several_rings(struct gathering *g, const struct engine_load *engine)
{
	const char *single;

	if (!engine->name)
		return false;
	single = driver_quirks_find(span_of(gpu_driver_of(g, engine->device)))->only_single_ring;
	return single && strcmp(engine->name, single);
}

/*
 * Only the device's own load can tell whether an engine of several rings was full. Otherwise that
 * load is judged only if it is among the engines.
 */
static bool needs_own_verdict(struct gathering *g, const struct engine_load *load)
{
	struct gpu_report *gpus = gpu_report(g);
	bool needed = false;

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];
		bool rings;

		if (strcmp(engine->device, load->device))
			continue;
		rings = is_several_rings(g, engine);
		if (engine == load || (rings && series_peak(engine->busy) >= ENGINE_FULL))
			needed = true;
		else if (!rings &&
			 find_saturation(g, engine->busy, ENGINE_FULL, &engine->samples).count)
			return false;
	}
	return needed;
}

void rule_engine_saturated(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];

		if (engine != gpu_own_load(gpus, engine->device) && !is_several_rings(g, engine))
			judge_engine(g, engine);
	}
	for (size_t i = 0; i < gpus->own_loads.count; i++)
		if (needs_own_verdict(g, gpus->own_loads.items[i]))
			judge_engine(g, gpus->own_loads.items[i]);
}

void rule_ring_busy(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];
		struct stretches found = { 0 };
		struct finding *finding;

		if (is_several_rings(g, engine))
			found = find_saturation(g, engine->busy, ENGINE_FULL, &engine->samples);
		if (!found.count)
			continue;
		finding = finding_add(g,
				      report_text(g->report, "%s/%s", engine->device, engine->name),
				      found.longest.t_ns, found.longest.dt_ns);
		finding->title = report_text(
			g->report, "The %s engine of %s did one ring's worth of work or more",
			engine->name, engine->device);
		finding->detail = report_text(
			g->report,
			"Busy %s of the time, summed over its rings. The driver does not say how many "
			"there are, so the engine may have had room for more.%s",
			share_text(found.longest.value), main_user(g, engine, found.longest));
		finding_show(finding, finding->subject, AS_SHARE, engine->busy);
	}
}

/*
 * Cuts a span into equal parts. Returns how much the memory rose over the span if each part's mean
 * exceeds the one before by at least a third of the average step, and otherwise 0. So one large
 * allocation, as at start-up, is no steady rise: it makes two steps at most.
 */
static double steady_rise(const struct series *bytes, int64_t from_ns, int64_t to_ns)
{
	int64_t part_ns = (to_ns - from_ns) / GROWTH_PARTS;
	double means[GROWTH_PARTS], step, rise;

	for (int i = 0; i < GROWTH_PARTS; i++, from_ns += part_ns)
		means[i] = series_between(bytes, from_ns, from_ns + part_ns).value;
	step = (means[GROWTH_PARTS - 1] - means[0]) / (GROWTH_PARTS - 1);
	for (int i = 1; i < GROWTH_PARTS; i++)
		if (!(means[i] - means[i - 1] >= step / 3))
			return 0;
	rise = step * GROWTH_PARTS;
	return rise >= GROWTH_LEAST_BYTES && rise >= GROWTH_LEAST_SHARE * means[0] ? rise : 0;
}

/* Looks at the process's whole life and, for a leak that starts late, at its second half. */
static void judge_memory(struct gathering *g, const struct owner *process)
{
	const struct series *bytes = process->memory;
	const struct point *last = &bytes->items[bytes->count - 1];
	int64_t to_ns = MIN(last->t_ns + last->dt_ns, g->report->window.to_ns);
	int64_t span_ns = to_ns - bytes->items[0].t_ns;
	double rise = steady_rise(bytes, to_ns - span_ns, to_ns), peak;
	struct report *report = g->report;
	struct finding *finding;

	if (rise == 0) {
		span_ns /= 2;
		rise = steady_rise(bytes, to_ns - span_ns, to_ns);
	}
	if (rise == 0 || span_ns < GROWTH_LEAST_NS)
		return;
	peak = series_between(bytes, to_ns - span_ns, INT64_MAX).peak;
	finding = finding_add(g, process->name, to_ns - span_ns, span_ns);
	finding->title = report_text(report, "The GPU memory of %s grew steadily",
				     gpu_process_name(report, process->name, process->pid));
	finding->detail = report_text(report, "It rose by about %s a minute, to %s on %s.",
				      units_size(rise * NS_PER_MINUTE / span_ns).text,
				      units_size(peak).text, process->device);
	finding_show(finding, report_text(report, "%s memory", process->name), AS_SIZE, bytes);
}

void rule_memory_growing(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->processes.owners.count; i++)
		if (gpus->processes.owners.items[i]->memory->count)
			judge_memory(g, gpus->processes.owners.items[i]);
}
