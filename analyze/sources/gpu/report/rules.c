/* Findings about GPUs: a full engine, a falling clock, growing memory. */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/report/saturation.h"

#include <math.h>

#define ENGINE_FULL 0.95
#define CLOCK_WORKING 0.25 /* an engine that is less busy does not set the clock */
#define CLOCK_LOADED 0.85  /* a single second may dip so low, as jobs are credited when they end */
#define CLOCK_SAME_LOAD 0.9
#define CLOCK_FALLEN 0.8
#define GROWTH_PARTS 6
#define GROWTH_LEAST_NS (20 * NS_PER_S)
#define GROWTH_LEAST_BYTES (16 << 20)
#define GROWTH_LEAST_SHARE 0.05

#define OF_ENGINE " WHERE" IN_WINDOW "AND device = ?4 AND engine = ?5"
#define USERS "SELECT t_ns, dt_ns, utilization AS value, comm, pid, client FROM "

static const char *process_name(struct report *report, const char *name, double pid)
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
			   process_name(g->report, best->names[0], track_number(best, 1)),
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

void rule_engine_saturated(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++)
		judge_engine(g, gpus->engines.items[i]);
}

struct device_load {
	double busiest, sum; /* over a device's engines */
};

static struct device_load device_load(const struct gathering *g, const char *device,
				      int64_t from_ns, int64_t to_ns)
{
	struct gpu_report *gpus = gpu_report(g);
	struct device_load load = { 0 };

	for (size_t i = 0; i < gpus->engines.count; i++) {
		double busy;

		if (strcmp(gpus->engines.items[i]->device, device))
			continue;
		busy = fmax(series_between(gpus->engines.items[i]->busy, from_ns, to_ns).value, 0);
		load.busiest = fmax(load.busiest, busy);
		load.sum += busy;
	}
	return load;
}

/*
 * Finds the longest time in which @engine was full, although the clock was well below one that it
 * had held earlier for that engine. The result's peak is that earlier clock.
 *
 * A fall counts only if the whole device is about as loaded as it was at the higher clock. A
 * healthy governor lowers the clock until some engine is nearly full: when the shaders stop and a
 * decoder goes on, the decoder becomes full at a low clock, and nothing is wrong.
 */
static struct point find_fall(const struct gathering *g, const struct device_clock *clock,
			      const struct engine_load *engine)
{
	const struct window *window = &g->report->window;
	int64_t step_ns = MAX((window->to_ns - window->from_ns) / 100000,
			      g->report->by_minute ? NS_PER_MINUTE : NS_PER_S);
	struct point longest = { 0 }, fall = { 0 };
	double top_hz = 0, top_load = 0, busy_ns = 0;

	for (int64_t t_ns = window->from_ns; t_ns + step_ns <= window->to_ns; t_ns += step_ns) {
		double hz = series_between(clock->hz, t_ns, t_ns + step_ns).value;
		double busy = series_between(engine->busy, t_ns, t_ns + step_ns).value;
		struct device_load load = device_load(g, clock->device, t_ns, t_ns + step_ns);

		if (busy >= fmax(load.busiest, CLOCK_WORKING) && hz > CLOCK_FALLEN * top_hz) {
			top_load =
				hz * CLOCK_FALLEN >= top_hz ? load.sum : fmin(top_load, load.sum);
			top_hz = fmax(top_hz, hz);
		}
		if (busy >= CLOCK_LOADED && hz > 0 && hz <= CLOCK_FALLEN * top_hz &&
		    load.sum >= CLOCK_SAME_LOAD * top_load) {
			fall.dt_ns += step_ns;
			busy_ns += busy * (double)step_ns;
			fall.value = busy_ns / (double)fall.dt_ns;
		} else {
			fall = (struct point){ t_ns + step_ns, .peak = top_hz };
			busy_ns = 0;
		}
		if (fall.dt_ns > longest.dt_ns && fall.value >= ENGINE_FULL)
			longest = fall;
	}
	return longest;
}

static void judge_clock(struct gathering *g, const struct device_clock *clock)
{
	struct gpu_report *gpus = gpu_report(g);
	struct point fall = { 0 };
	struct finding *finding;
	double hz;

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];
		struct point found = { 0 };

		if (!strcmp(engine->device, clock->device) &&
		    series_peak(engine->busy) >= ENGINE_FULL)
			found = find_fall(g, clock, engine);
		if (found.dt_ns > fall.dt_ns)
			fall = found;
	}
	if (fall.dt_ns < SUSTAINED_NS)
		return;
	hz = series_between(clock->hz, fall.t_ns, fall.t_ns + fall.dt_ns).value;
	finding = finding_add(g, clock->device, fall.t_ns, fall.dt_ns);
	finding->title = report_text(g->report, "The clock of %s fell under load", clock->device);
	finding->detail =
		report_text(g->report,
			    "It ran at %s, down from %s, while the GPU was %s busy. "
			    "Look for a thermal or power limit.",
			    humanize_figure(AS_FREQUENCY, hz).text,
			    humanize_figure(AS_FREQUENCY, fall.peak).text, share_text(fall.value));
	finding_show(finding, clock->device, AS_FREQUENCY, clock->hz);
}

void rule_clock_falling(struct gathering *g)
{
	struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->clocks.count; i++)
		judge_clock(g, &gpus->clocks.items[i]);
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
				     process_name(report, process->name, process->pid));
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
