#include "analyze/sources/gpu/model/engine_counters.h"

#include "analyze/sources/gpu/model/client.h"

#include <stdlib.h>

/*
 * No engine does more in one step than this (19 hours) plus so many times the time that passed.
 * Beyond it the counter is garbage, and would make every sum meaningless.
 */
#define MAX_STEP 0x1p46
#define MAX_LOAD 1024
#define MAX_EXACT 0x1p53

/* Only to judge the size of a fall while the tick rate is not known. */
#define USUAL_TICK_HZ 19200000

/* An interval's work if the fall was a dip, and if it was a restart. */
struct undecided {
	struct work as_dip, as_restart;
	int64_t unrated_mark; /* of the cycles, if they are yet to be turned into time; or UNKNOWN
			       */
};

static const enum fdinfo_kind counter_kinds[COUNTERS] = { FDINFO_BUSY_NS, FDINFO_CYCLES };

static const struct tick_rate *tick_rate(const struct series *series)
{
	return &series->usage.client->device->tick_rate;
}

static bool lacks_rate(const struct series *series)
{
	return series->ticked && !tick_rate(series)->hz;
}

/* Call before anything else is placed, and before the client settles again. */
static void end_steadiness(struct series *series)
{
	struct client *client = series->usage.client;

	if (series->steady)
		series->usage.span.to_ns = client->settled_ns;
	series->steady = false;
	client->steady_block_ns = UNKNOWN;
}

struct series *gpu_series_new(struct gpu *gpu, struct client *client, struct span name)
{
	struct engine *engine = engine_get(gpu, client->device, client->driver, name);
	struct series *series = engine ? named_add(&client->series, name, sizeof(*series)) : NULL;

	if (!gpu_check(gpu, series))
		return NULL;
	series->usage = (struct usage){ .client = client, .engine = engine };
	series->capacity = 1;
	gpu_series_clear(series);
	gpu_series_open(series, false);
	return series;
}

void gpu_series_release(void *item)
{
	struct series *series = item;

	free(series->undecided);
}

void gpu_series_clear(struct series *series)
{
	for (int kind = 0; kind < FDINFO_ENGINE_KINDS; kind++)
		series->values[kind] = UNKNOWN;
}

static void take_constants(struct series *series)
{
	const int64_t *values = series->values;

	/* What a reading without counters leaves out says nothing about the engine. */
	if (values[FDINFO_BUSY_NS] != UNKNOWN || values[FDINFO_CYCLES] != UNKNOWN) {
		series->capacity = MAX(values[FDINFO_CAPACITY], 1);
		series->ticked =
			values[FDINFO_BUSY_NS] == UNKNOWN && values[FDINFO_TOTAL_CYCLES] != UNKNOWN;
	}
	series->usage.client->device->has_worked |= values[FDINFO_BUSY_NS] > 0;
	series->changed = true;
	end_steadiness(series);
}

void gpu_series_open(struct series *series, bool again)
{
	take_constants(series);
	for (int i = 0; i < COUNTERS; i++) {
		int64_t value = series->values[counter_kinds[i]];

		series->opening[i] = again ? MAX(value, series->opening[i]) : value;
		counter_start(&series->counters[i], series->opening[i]);
	}
}

double gpu_series_read(struct series *series, int64_t time_ns)
{
	struct counter *ns = &series->counters[COUNTER_NS];
	struct counter *cycles = &series->counters[COUNTER_CYCLES];
	int64_t ns_rise, cycles_rise, cycles_per_s;

	if (series->values[FDINFO_BUSY_NS] == ns->last &&
	    series->values[FDINFO_CYCLES] == cycles->last)
		return 0;
	take_constants(series);
	cycles_per_s = series->ticked ? tick_rate(series)->hz : series->values[FDINFO_MAXFREQ];
	if (cycles_per_s <= 0)
		cycles_per_s = series->ticked ? USUAL_TICK_HZ : NS_PER_S;
	ns_rise = counter_read(ns, series->values[FDINFO_BUSY_NS], time_ns, NS_PER_S);
	cycles_rise = counter_read(cycles, series->values[FDINFO_CYCLES], time_ns, cycles_per_s);
	return (double)(ns->last != UNKNOWN ? ns_rise : cycles_rise);
}

/* Work of unknown amount in the times of @when. */
static struct work describe(const struct series *series, const struct work *when, enum doubt doubt)
{
	int64_t maxfreq = series->values[FDINFO_MAXFREQ];

	return (struct work){
		.from_ns = when->from_ns,
		.to_ns = when->to_ns,
		.elapsed_ns = when->elapsed_ns,
		.busy_ns = UNKNOWN,
		.cycles = UNKNOWN,
		.capacity = series->capacity,
		.peak_hz = series->ticked ? 0
			   : maxfreq > 0  ? maxfreq
					  : UNKNOWN,
		.doubt = doubt,
	};
}

void gpu_series_join(struct gpu *gpu, struct series *series, bool was_idle)
{
	const struct client *client = series->usage.client;
	struct work past = { client->measured_ns, client->settled_ns };

	take_constants(series);
	past = describe(series, &past, was_idle ? DOUBT_NONE : DOUBT_ABSENT);
	if (was_idle) {
		past.busy_ns = 0;
		counter_start(&series->counters[COUNTER_NS], 0);
	}
	if (past.from_ns != UNKNOWN && past.from_ns < past.to_ns)
		usage_place_past(gpu, &series->usage, &past);
}

bool gpu_series_needs_rate(const struct series *series, bool with_opening)
{
	const struct counter *cycles = &series->counters[COUNTER_CYCLES];

	return lacks_rate(series) && (cycles->held > 0 || cycles->raw > 0 ||
				      (with_opening && series->opening[COUNTER_CYCLES] > 0));
}

int64_t gpu_series_opening_ns(const struct series *series)
{
	int64_t cycles = MAX(series->opening[COUNTER_CYCLES], 0);
	struct tick_rate rate = { series->values[FDINFO_MAXFREQ] };

	if (series->opening[COUNTER_NS] != UNKNOWN)
		return series->opening[COUNTER_NS] / series->capacity;
	if (series->ticked)
		rate = *tick_rate(series);
	if (rate.hz <= 0)
		return cycles ? INT64_MAX : 0;
	return ticks_to_ns(&rate, cycles, cycles) / series->capacity;
}

void gpu_series_credit(struct series *series)
{
	for (int i = 0; i < COUNTERS; i++)
		counter_add(&series->counters[i], series->opening[i]);
}

static int64_t plausible(int64_t amount, struct work *work)
{
	double limit = MAX_STEP + MAX_LOAD * (double)work->elapsed_ns;

	if ((double)amount <= MIN(limit, MAX_EXACT))
		return amount;
	work->doubt = DOUBT_RESET;
	return UNKNOWN;
}

/*
 * The first panfrost to print counters had its knob in debugfs, and printed 0 while that was off.
 * Only some work shows that it is on.
 */
static bool may_not_be_counting(const struct series *series)
{
	const struct client *client = series->usage.client;
	const struct device *device = client->device;

	return !device->has_worked && !device->has_profiling_file && device->path.size &&
	       series->values[FDINFO_BUSY_NS] == 0 && client_driver_is(client, "panfrost");
}

/* What the counters say was done: by their marks, or by their values. */
static struct work measure(const struct series *series, const struct work *when, bool by_marks)
{
	const struct counter *ns = &series->counters[COUNTER_NS];
	const struct counter *cycles = &series->counters[COUNTER_CYCLES];
	struct work work = describe(series, when, DOUBT_NONE);

	if (may_not_be_counting(series))
		return describe(series, when, DOUBT_ZEROS);
	work.cycles = plausible(by_marks ? cycles->held : cycles->raw, &work);
	work.busy_ns = by_marks ? ns->held : ns->raw;
	if (series->ticked && work.cycles != UNKNOWN)
		work.busy_ns = lacks_rate(series)
				       ? 0
				       : ticks_to_ns(tick_rate(series), cycles->mark, work.cycles);
	work.busy_ns = plausible(work.busy_ns, &work);

	if (ns->was_reset || cycles->was_reset ||
	    (!by_marks &&
	     ((ns->raw < 0 && ns->held >= 0) || (cycles->raw < 0 && cycles->held >= 0))))
		work.doubt = DOUBT_RESET;
	else if (work.busy_ns == UNKNOWN && !work.doubt)
		work.doubt = DOUBT_ABSENT;
	return work;
}

/* A deep dip that was never made up may have been a restart, so its zeros are not idleness. */
static void doubt_dip(const struct counter *counter, int64_t *amount, int64_t if_restarted,
		      enum doubt *doubt)
{
	if (!counter->is_far_below || *amount || !if_restarted)
		return;
	*amount = UNKNOWN;
	*doubt = DOUBT_FELL;
}

/* For work that was measured without a tick rate, when the cycles' mark was @mark. */
static void apply_rate(const struct series *series, struct work *work, int64_t mark)
{
	if (work->cycles <= 0)
		return;
	if (tick_rate(series)->hz)
		work->busy_ns = plausible(ticks_to_ns(tick_rate(series), mark, work->cycles), work);
	else
		*work = describe(series, work, DOUBT_UNREAD);
}

static void decide(struct gpu *gpu, struct series *series)
{
	int busy = series->ticked ? COUNTER_CYCLES : COUNTER_NS;
	bool busy_restarted = series->no_dip[busy];

	for (size_t i = 0; i < series->undecided_count; i++) {
		struct work *as_restart = &series->undecided[i].as_restart;
		struct work work = series->undecided[i].as_dip;
		int64_t mark = series->undecided[i].unrated_mark;

		if (mark != UNKNOWN) {
			apply_rate(series, &work, mark);
			apply_rate(series, as_restart, mark);
		}
		if (busy_restarted)
			work.busy_ns = as_restart->busy_ns;
		if (series->no_dip[COUNTER_CYCLES])
			work.cycles = as_restart->cycles;
		if (busy_restarted || series->no_dip[COUNTER_CYCLES])
			work.doubt = as_restart->doubt;
		doubt_dip(&series->counters[busy], &work.busy_ns, as_restart->busy_ns, &work.doubt);
		doubt_dip(&series->counters[COUNTER_CYCLES], &work.cycles, as_restart->cycles,
			  &work.doubt);
		usage_place(gpu, &series->usage, &work);
	}
	series->undecided_count = 0;
	series->no_dip[COUNTER_NS] = series->no_dip[COUNTER_CYCLES] = false;
}

static bool is_dipping(const struct series *series)
{
	return series->counters[COUNTER_NS].dip_ns != UNKNOWN ||
	       series->counters[COUNTER_CYCLES].dip_ns != UNKNOWN;
}

static void settle_undecided(struct gpu *gpu, struct series *series, const struct work *when)
{
	if (!gpu_check(gpu, array_reserve(series->undecided, series->undecided_capacity,
					  series->undecided_count + 1) == 0))
		return;
	series->undecided[series->undecided_count++] =
		(struct undecided){ measure(series, when, true), measure(series, when, false),
				    lacks_rate(series) ? series->counters[COUNTER_CYCLES].mark
						       : UNKNOWN };
	for (int i = 0; i < COUNTERS; i++)
		series->no_dip[i] |=
			counter_give_up(&series->counters[i], series->usage.client->read_ns);
	/* One dip after another, or a rate that never comes, must not keep intervals for ever. */
	if ((!is_dipping(series) && !lacks_rate(series)) ||
	    when->from_ns - series->undecided[0].as_dip.to_ns > 2 * DIP_LIMIT_NS)
		decide(gpu, series);
}

void gpu_series_settle(struct gpu *gpu, struct series *series, const struct work *when)
{
	end_steadiness(series);
	if (series->undecided_count || is_dipping(series) || gpu_series_needs_rate(series, false)) {
		settle_undecided(gpu, series, when);
	} else {
		struct work work = measure(series, when, true);

		usage_place(gpu, &series->usage, &work);
		series->steady = !series->changed && work.doubt != DOUBT_ZEROS;
	}
	series->changed = false;
	for (int i = 0; i < COUNTERS; i++)
		counter_settle(&series->counters[i]);
}

void gpu_series_lose(struct gpu *gpu, struct series *series, const struct work *when)
{
	struct work work = describe(series, when, DOUBT_UNREAD);

	end_steadiness(series);
	decide(gpu, series);
	usage_place(gpu, &series->usage, &work);
	for (int i = 0; i < COUNTERS; i++)
		counter_settle(&series->counters[i]);
}

void gpu_series_lose_past(struct gpu *gpu, struct series *series, const struct work *when)
{
	struct work work = describe(series, when, DOUBT_UNREAD);

	usage_place_past(gpu, &series->usage, &work);
}

void gpu_series_flush(struct gpu *gpu, struct series *series)
{
	end_steadiness(series);
	decide(gpu, series);
	usage_flush(gpu, &series->usage);
}

int64_t gpu_series_undecided_ns(const struct series *series)
{
	return series->undecided_count ? series->undecided[0].as_dip.from_ns : INT64_MAX;
}
