/*
 * Findings about a loaded GPU whose clock was low. There are three cases, and a device gets a
 * finding for the first that fits a stretch of time:
 *
 *   the device gave a cause                           gpu_throttled
 *   it gave none, and the clock fell                  clock_falling
 *   it gave none, and the clock was far from its top  gpu_throttled
 */
#include "analyze/sources/gpu/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/report/saturation.h"
#include "format/gpu/sensors.h"

#include <math.h>

#define WORKING 0.25 /* an engine that is less busy does not set the clock */
#define LOADED 0.85
/* A single second may be this much below a stretch's load, as jobs are credited when they end. */
#define LOAD_DIP 0.1
#define SAME_LOAD 0.9
/* How low the clock must be in each of the three cases. */
#define LOW_WITH_CAUSE 0.85
#define FALLEN 0.8
#define FAR_FROM_TOP 0.75
/* Flags flicker, and Intel's clock has no reading between frames, so we look this far around. */
#define BLUR_NS (2 * NS_PER_S)
#define SLACK (1 + 1e-6)

/* An engine, or a device as a whole, with what is known of its clock. */
struct clocked {
	const struct engine_load *engine;
	const struct series *hz;
	bool is_main;	      /* it runs on its device's main clock */
	struct tracks causes; /* of its device, by reason */
	double top_hz;	      /* the highest clock that the driver names, or NaN */
	/* The load at which its governor is sure to ask for that clock; NaN if we cannot tell. */
	double pressing_load;
};

/* A time in which the clock was low. `when.value` is the load, and `when.peak` the higher clock. */
struct slow_time {
	struct point when;
	struct clocked clocked;
};

/* Keeps the longest run of consecutive steps whose mean load is at least @least_load. */
struct slow_search {
	double least_load;
	struct point longest, present;
};

static void search_step(struct slow_search *search, bool slow, struct point step)
{
	struct point *present = &search->present;

	if (!slow || !(step.value >= search->least_load - LOAD_DIP)) {
		present->dt_ns = 0;
		return;
	}
	if (!present->dt_ns)
		*present = (struct point){ step.t_ns, .peak = step.peak };
	present->value =
		(present->value * (double)present->dt_ns + step.value * (double)step.dt_ns) /
		(double)(present->dt_ns + step.dt_ns);
	present->dt_ns += step.dt_ns;
	if (present->dt_ns > search->longest.dt_ns && present->value * SLACK >= search->least_load)
		search->longest = *present;
}

static int64_t step_length(const struct gathering *g)
{
	const struct window *window = &g->report->window;

	return MAX((window->to_ns - window->from_ns) / 100000,
		   g->report->by_minute ? NS_PER_MINUTE : NS_PER_S);
}

#define each_step(t_ns, dt_ns, g)                                                   \
	for (int64_t(dt_ns) = step_length(g), (t_ns) = (g)->report->window.from_ns; \
	     (t_ns) + (dt_ns) <= (g)->report->window.to_ns; (t_ns) += (dt_ns))

static double mean_of(const struct series *series, int64_t t_ns, int64_t dt_ns)
{
	return series_between(series, t_ns, t_ns + dt_ns).value;
}

static double clock_at(const struct clocked *clocked, int64_t t_ns, int64_t dt_ns)
{
	double hz = mean_of(clocked->hz, t_ns, dt_ns);

	return isnan(hz) ? mean_of(clocked->hz, t_ns - BLUR_NS, dt_ns + BLUR_NS) : hz;
}

/* Whether the device gave @reason, or any if that is NULL, for a tenth or more of a time. */
static bool had_cause(const struct clocked *clocked, const char *reason, int64_t t_ns,
		      int64_t dt_ns)
{
	for (size_t i = 0; i < clocked->causes.count; i++) {
		const struct track *cause = clocked->causes.items[i];

		if ((!reason || !strcmp(cause->names[0], reason)) &&
		    series_between(cause->first, t_ns - BLUR_NS, t_ns + dt_ns + BLUR_NS).dt_ns >=
			    dt_ns / 10)
			return true;
	}
	return false;
}

/*
 * A cause alone is no finding, since a healthy card runs at its power limit. The clock must also be
 * below the driver's highest, or one that it held under load. If neither can be known, because the
 * GPU was hot whenever it worked, the heat is enough.
 */
static struct point find_caused(const struct gathering *g, const struct clocked *clocked)
{
	struct slow_search search = { LOADED };
	bool can_compare = clocked->top_hz > 0;
	double top_hz = clocked->top_hz;

	if (!clocked->causes.count)
		return search.longest;
	each_step(t_ns, dt_ns, g)
	{
		if (!(mean_of(clocked->engine->busy, t_ns, dt_ns) >= WORKING))
			continue;
		top_hz = fmax(top_hz, clock_at(clocked, t_ns, dt_ns));
		can_compare |= top_hz > 0 && !had_cause(clocked, "thermal", t_ns, dt_ns);
	}
	each_step(t_ns, dt_ns, g)
	{
		bool low = clock_at(clocked, t_ns, dt_ns) <= LOW_WITH_CAUSE * top_hz * SLACK;

		search_step(&search, (low || !can_compare) && had_cause(clocked, NULL, t_ns, dt_ns),
			    (struct point){ t_ns, dt_ns,
					    mean_of(clocked->engine->busy, t_ns, dt_ns), top_hz });
	}
	return search.longest;
}

struct device_load {
	double busiest, sum; /* over a device's engines */
};

static struct device_load device_load(const struct gathering *g, const char *device, int64_t t_ns,
				      int64_t dt_ns)
{
	struct gpu_report *gpus = gpu_report(g);
	struct device_load load = { 0 };

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];
		double busy;

		if (strcmp(engine->device, device))
			continue;
		busy = fmax(mean_of(engine->busy, t_ns, dt_ns), 0);
		if (!engine->hz || engine->hz->count)
			load.busiest = fmax(load.busiest, busy);
		load.sum += busy;
	}
	return load;
}

/*
 * Finds the longest time in which the engine was full, although the clock was well below one that
 * it had held earlier for that engine.
 *
 * A fall counts only if the whole device is about as loaded as it was at the higher clock. A
 * healthy governor lowers the clock until some engine is nearly full: when the shaders stop and a
 * decoder on the same clock goes on, the decoder becomes full at a low clock, and nothing is wrong.
 */
static struct point find_fall(const struct gathering *g, const struct clocked *clocked)
{
	struct slow_search search = { ENGINE_FULL };
	double top_hz = 0, top_load = 0;

	each_step(t_ns, dt_ns, g)
	{
		struct device_load load = device_load(g, clocked->engine->device, t_ns, dt_ns);
		double busy = mean_of(clocked->engine->busy, t_ns, dt_ns);
		double hz = clock_at(clocked, t_ns, dt_ns);

		if (busy >= fmax(load.busiest, WORKING) && hz > FALLEN * top_hz) {
			top_load = hz * FALLEN >= top_hz ? load.sum : fmin(top_load, load.sum);
			top_hz = fmax(top_hz, hz);
		}
		search_step(&search,
			    hz > 0 && hz <= FALLEN * top_hz && load.sum >= SAME_LOAD * top_load,
			    (struct point){ t_ns, dt_ns, busy, top_hz });
	}
	return search.longest;
}

static struct point find_far_from_top(const struct gathering *g, const struct clocked *clocked)
{
	struct slow_search search = { clocked->pressing_load };

	if (clocked->top_hz > 0)
		each_step(t_ns, dt_ns, g) search_step(
			&search, clock_at(clocked, t_ns, dt_ns) <= FAR_FROM_TOP * clocked->top_hz,
			(struct point){ t_ns, dt_ns, mean_of(clocked->engine->busy, t_ns, dt_ns),
					clocked->top_hz });
	return search.longest;
}

static struct tracks read_causes(struct gathering *g, const char *device)
{
	struct track_query query = {
		"SELECT t_ns, dt_ns, 1 AS value, reason FROM gpu_throttling WHERE" OVER_WINDOW
		"AND device = ?4",
		.levels = true,
		.exact = true,
		.subject = { TEXT(device) },
	};

	return tracks_read(g->report, g->db, &query);
}

static const struct series *device_clock(struct gathering *g, const char *device)
{
	const struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->clocks.count; i++)
		if (!strcmp(gpus->clocks.items[i].device, device))
			return gpus->clocks.items[i].hz;
	return report_series(g->report);
}

/*
 * The drivers that print their highest clock in fdinfo use devfreq, and raise the clock at about
 * half load. The firmware of other GPUs may lower it until an engine is 90 % busy.
 */
static void find_top(struct gathering *g, struct clocked *clocked, enum engine_clock runs_on)
{
	const struct engine_load *engine = clocked->engine;
	const char *sensor = "max_frequency";

	clocked->top_hz =
		db_real(g->db,
			"SELECT max(maxfreq_hz) FROM gpu_totals"
			" WHERE recording = ? AND device = ? AND engine = coalesce(?, engine)",
			INT(g->report->window.recording), TEXT(engine->device), TEXT(engine->name));
	clocked->pressing_load = LOADED;
	if (clocked->top_hz > 0)
		return;
	if (runs_on == ENGINE_CLOCK_MEDIA &&
	    gpu_sensor_series(g, engine->device, "gt1_frequency")->count)
		sensor = "gt1_max_frequency";
	clocked->top_hz = series_peak(gpu_sensor_series(g, engine->device, sensor));
	clocked->pressing_load = runs_on == ENGINE_CLOCK_MAIN ? ENGINE_FULL : NAN;
}

/* False if the engine was never loaded, or runs on a clock that is not recorded. */
static bool read_clocked(struct gathering *g, const struct engine_load *engine,
			 struct clocked *clocked)
{
	enum engine_clock runs_on = ENGINE_CLOCK_MAIN;

	if (engine->name)
		runs_on = gpu_engine_clock(span_of(gpu_driver_of(g, engine->device)),
					   span_of(engine->name));
	if (runs_on == ENGINE_CLOCK_UNREAD || !(series_peak(engine->busy) * SLACK >= LOADED))
		return false;
	*clocked = (struct clocked){ engine, engine->hz, runs_on == ENGINE_CLOCK_MAIN,
				     read_causes(g, engine->device) };
	if (!engine->hz || (!engine->hz->count && runs_on == ENGINE_CLOCK_MAIN))
		clocked->hz = device_clock(g, engine->device);
	find_top(g, clocked, runs_on);
	return true;
}

/* The longest time of each case on one device. Its length is 0 if there is none worth a finding. */
struct slow_times {
	struct slow_time caused, fall, far_from_top;
};

static void keep_longest(struct slow_time *longest, const struct clocked *clocked,
			 struct point when)
{
	if (when.dt_ns >= SUSTAINED_NS && when.dt_ns > longest->when.dt_ns)
		*longest = (struct slow_time){ when, *clocked };
}

static bool overlap(struct point a, struct point b)
{
	return MAX(a.t_ns, b.t_ns) < MIN(a.t_ns + a.dt_ns, b.t_ns + b.dt_ns);
}

static struct slow_times find_slow_times(struct gathering *g, const char *device)
{
	const struct gpu_report *gpus = gpu_report(g);
	struct slow_times found = { 0 };
	struct clocked clocked;

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const struct engine_load *engine = gpus->engines.items[i];

		if (strcmp(engine->device, device) || !read_clocked(g, engine, &clocked))
			continue;
		keep_longest(&found.caused, &clocked, find_caused(g, &clocked));
		keep_longest(&found.fall, &clocked, find_fall(g, &clocked));
		keep_longest(&found.far_from_top, &clocked, find_far_from_top(g, &clocked));
	}
	if (overlap(found.fall.when, found.caused.when))
		found.fall.when.dt_ns = 0;
	if (overlap(found.far_from_top.when, found.caused.when) ||
	    overlap(found.far_from_top.when, found.fall.when))
		found.far_from_top.when.dt_ns = 0;
	return found;
}

static bool is_first_of_device(const struct gpu_report *gpus, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (!strcmp(gpus->engines.items[i]->device, gpus->engines.items[index]->device))
			return false;
	return true;
}

static double slow_hz(const struct slow_time *slow)
{
	return mean_of(slow->clocked.hz, slow->when.t_ns, slow->when.dt_ns);
}

/* Adds a finding whose detail says how slow the clock was. @compared introduces the higher one. */
static struct finding *add_slow(struct gathering *g, const struct slow_time *slow,
				const char *compared, const char *cause)
{
	const char *device = slow->clocked.engine->device, *speed = "The GPU";
	struct finding *finding = finding_add(g, device, slow->when.t_ns, slow->when.dt_ns);
	struct label hz = humanize_figure(AS_FREQUENCY, slow_hz(slow));

	if (slow_hz(slow) * SLACK < slow->when.peak)
		speed = report_text(g->report, "It ran at %s, %s %s, while the GPU", hz.text,
				    compared, humanize_figure(AS_FREQUENCY, slow->when.peak).text);
	else if (slow_hz(slow) > 0)
		speed = report_text(g->report, "It ran at %s while the GPU", hz.text);
	finding->detail = report_text(g->report, "%s was %s busy. %s", speed,
				      share_text(slow->when.value), cause);
	if (slow->clocked.is_main)
		finding_show(finding, device, AS_FREQUENCY, device_clock(g, device));
	else
		finding_show(finding,
			     report_text(g->report, "%s clock", slow->clocked.engine->title),
			     AS_FREQUENCY, slow->clocked.hz);
	return finding;
}

static const char *cause_text(struct gathering *g, const struct slow_time *slow)
{
	static const struct {
		const char *reason, *words;
	} causes[] = {
		{ "thermal", "a thermal limit" },
		{ "power", "a power limit" },
		{ "current", "a current limit" },
		{ "other", "a limit of another kind" },
	};
	const char *text = "";

	for (size_t i = 0; i < COUNT_OF(causes); i++)
		if (had_cause(&slow->clocked, causes[i].reason, slow->when.t_ns, slow->when.dt_ns))
			text = report_text(g->report, "%s%s%s", text, *text ? " and " : "",
					   causes[i].words);
	return report_text(g->report, "The device reported %s.", *text ? text : "several limits");
}

/* Advice for a slow time with no cause. A cap in sysfs may be the user's, or the thermal core's. */
static const char *advice_text(struct gathering *g, const struct slow_time *slow)
{
	double cap_hz = mean_of(gpu_sensor_series(g, slow->clocked.engine->device, "frequency_cap"),
				slow->when.t_ns, slow->when.dt_ns);

	if (cap_hz <= LOW_WITH_CAUSE * slow->when.peak)
		return report_text(g->report,
				   "Its clock was capped at %s, by a setting or by heat.",
				   humanize_figure(AS_FREQUENCY, cap_hz).text);
	return "Look for a thermal or power limit.";
}

void rule_gpu_throttled(struct gathering *g)
{
	const struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const char *device = gpus->engines.items[i]->device;
		const struct slow_time *slow;
		struct finding *finding;
		struct slow_times found;

		if (!is_first_of_device(gpus, i))
			continue;
		found = find_slow_times(g, device);
		slow = found.caused.when.dt_ns ? &found.caused : &found.far_from_top;
		if (!slow->when.dt_ns)
			continue;
		finding = add_slow(g, slow, "of a possible",
				   slow == &found.caused ? cause_text(g, slow)
							 : advice_text(g, slow));
		finding->title = report_text(g->report, "GPU %s was throttled", device);
	}
}

void rule_clock_falling(struct gathering *g)
{
	const struct gpu_report *gpus = gpu_report(g);

	for (size_t i = 0; i < gpus->engines.count; i++) {
		const char *device = gpus->engines.items[i]->device;
		struct finding *finding;
		struct slow_time fall;

		if (!is_first_of_device(gpus, i))
			continue;
		fall = find_slow_times(g, device).fall;
		if (!fall.when.dt_ns)
			continue;
		finding = add_slow(g, &fall, "down from", advice_text(g, &fall));
		finding->title = report_text(g->report, "The clock of %s fell under load", device);
	}
}
