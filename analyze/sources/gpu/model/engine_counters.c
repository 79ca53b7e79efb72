#include "analyze/sources/gpu/model/engine_counters.h"

#include <assert.h>

/*
 * Between two readings, a real counter rises by at most MAX_STEP (19 hours, in nanoseconds) plus
 * MAX_LOAD times the time that passed. A larger rise is garbage, and would spoil every sum. So is
 * one above MAX_EXACT, which a double cannot hold exactly.
 */
#define MAX_STEP 0x1p46
#define MAX_LOAD 1024
#define MAX_EXACT 0x1p53

/* Used only to judge the size of a fall while the true tick rate is not known. */
#define USUAL_TICK_HZ 19200000

/* The work of one period, under each of the two explanations of a fall. */
struct waiting_work {
	struct gpu_work if_dip, if_restart;
	/* If the cycles still have to be turned into time: their highest value. Else UNKNOWN. */
	int64_t unconverted_cycles_end;
	bool is_far_below; /* busy time was over 10 ms of work below its highest value */
};

static const enum fdinfo_kind value_of_counter[COUNTER_KINDS] = {
	[COUNTER_NS] = FDINFO_BUSY_NS,
	[COUNTER_CYCLES] = FDINFO_CYCLES,
};

static const struct tick_rate *tick_rate(const struct engine_counters *counters)
{
	return &counters->usage.account->device->tick_rate;
}

static bool lacks_tick_rate(const struct engine_counters *counters)
{
	return counters->time_from_cycles && !tick_rate(counters)->hz;
}

/*
 * Extends the open span over the periods that were skipped as steady. This must come before any
 * other work is assigned, and before the account's @accounted_ns moves past the steady time.
 */
static void end_steadiness(struct engine_counters *counters)
{
	struct account *account = counters->usage.account;

	if (counters->steady) {
		struct gpu_work *span = &counters->usage.span;
		int64_t skipped_ns = account->accounted_ns - span->to_ns;

		if (skipped_ns > 0 && account->presence == ACCOUNT_HELD)
			counters->usage.stretch_ns +=
				(double)(account->accounted_read_ns - counters->steady_read_ns -
					 skipped_ns);
		span->to_ns = account->accounted_ns;
	}
	counters->steady = false;
	account->steady_block_ns = UNKNOWN;
}

struct engine_counters *engine_counters_new(struct gpu *gpu, struct account *account,
					    struct span name)
{
	struct engine_counters *counters = named_add(&account->engines, name, sizeof(*counters));

	counters->usage.account = account;
	counters->usage.engine = gpu_engine_get(gpu, account->device, account->driver, name);
	counters->capacity = 1;
	engine_counters_clear_values(counters);
	engine_counters_start(counters, false);
	return counters;
}

void engine_counters_release(void *item)
{
	struct engine_counters *counters = item;

	free(counters->waiting.items);
}

void engine_counters_clear_values(struct engine_counters *counters)
{
	for (int kind = 0; kind < FDINFO_ENGINE_KINDS; kind++)
		counters->values[kind] = UNKNOWN;
}

/* The @values have changed. Updates all that depends on them, except for the two counters. */
static void note_new_values(struct engine_counters *counters)
{
	const int64_t *values = counters->values;

	/* An absent capacity means 1, but only in a reading that has counters. */
	if (values[FDINFO_BUSY_NS] != UNKNOWN || values[FDINFO_CYCLES] != UNKNOWN) {
		counters->capacity = MAX(values[FDINFO_CAPACITY], 1);
		counters->time_from_cycles =
			values[FDINFO_BUSY_NS] == UNKNOWN && values[FDINFO_TOTAL_CYCLES] != UNKNOWN;
	}
	counters->usage.account->device->has_worked |= values[FDINFO_BUSY_NS] > 0;
	counters->changed = true;
	end_steadiness(counters);
}

void engine_counters_start(struct engine_counters *counters, bool keep_higher)
{
	note_new_values(counters);
	for (int i = 0; i < COUNTER_KINDS; i++) {
		int64_t value = counters->values[value_of_counter[i]];

		if (keep_higher)
			value = MAX(value, counters->first_reading[i]);
		counters->first_reading[i] = value;
		busy_counter_start(&counters->busy[i], value);
	}
}

double engine_counters_read(struct engine_counters *counters, int64_t time_ns)
{
	struct busy_counter *ns = &counters->busy[COUNTER_NS];
	struct busy_counter *cycles = &counters->busy[COUNTER_CYCLES];
	const int64_t *values = counters->values;
	int64_t ns_rise, cycles_rise, cycles_per_s;

	if (values[FDINFO_BUSY_NS] == ns->value && values[FDINFO_CYCLES] == cycles->value)
		return 0;
	note_new_values(counters);
	cycles_per_s =
		counters->time_from_cycles ? tick_rate(counters)->hz : values[FDINFO_MAXFREQ];
	if (cycles_per_s <= 0)
		cycles_per_s = counters->time_from_cycles ? USUAL_TICK_HZ : NS_PER_S;
	ns_rise = busy_counter_read(ns, values[FDINFO_BUSY_NS], time_ns, NS_PER_S);
	cycles_rise = busy_counter_read(cycles, values[FDINFO_CYCLES], time_ns, cycles_per_s);
	return (double)(ns->value != UNKNOWN ? ns_rise : cycles_rise);
}

/* Work of this engine in @period, with both amounts UNKNOWN. */
static struct gpu_work unknown_work(const struct engine_counters *counters,
				    const struct work_period *period, enum unknown_reason reason)
{
	int64_t maxfreq = counters->values[FDINFO_MAXFREQ];

	return (struct gpu_work){
		.from_ns = period->from_ns,
		.to_ns = period->to_ns,
		.elapsed_ns = period->elapsed_ns,
		.busy_ns = UNKNOWN,
		.cycles = UNKNOWN,
		.capacity = counters->capacity,
		.peak_hz = counters->time_from_cycles ? 0 : (maxfreq > 0 ? maxfreq : UNKNOWN),
		.unknown_reason = reason,
	};
}

void engine_counters_fill_past(struct gpu *gpu, struct engine_counters *counters, bool was_idle)
{
	const struct account *account = counters->usage.account;
	struct work_period past = { account->measured_from_ns, account->accounted_ns };
	struct gpu_work work;

	note_new_values(counters);
	work = unknown_work(counters, &past, was_idle ? REASON_NONE : REASON_KEY_ABSENT);
	if (was_idle) {
		work.busy_ns = 0;
		busy_counter_start(&counters->busy[COUNTER_NS], 0);
	}
	if (past.from_ns != UNKNOWN && past.from_ns < past.to_ns)
		usage_assign_past(gpu, &counters->usage, &work);
}

bool engine_counters_need_tick_rate(const struct engine_counters *counters, bool with_first_reading)
{
	const struct busy_counter *cycles = &counters->busy[COUNTER_CYCLES];

	return lacks_tick_rate(counters) &&
	       (cycles->rise_of_highest > 0 || cycles->rise_of_value > 0 ||
		(with_first_reading && counters->first_reading[COUNTER_CYCLES] > 0));
}

int64_t engine_counters_first_reading_ns(const struct engine_counters *counters)
{
	int64_t cycles = MAX(counters->first_reading[COUNTER_CYCLES], 0);
	struct tick_rate rate = { counters->values[FDINFO_MAXFREQ] };

	if (counters->first_reading[COUNTER_NS] != UNKNOWN)
		return counters->first_reading[COUNTER_NS] / counters->capacity;
	if (counters->time_from_cycles)
		rate = *tick_rate(counters);
	if (rate.hz <= 0)
		return cycles ? INT64_MAX : 0;
	return ticks_to_ns(&rate, cycles, cycles) / counters->capacity;
}

void engine_counters_credit_first_reading(struct engine_counters *counters)
{
	for (int i = 0; i < COUNTER_KINDS; i++)
		busy_counter_add(&counters->busy[i], counters->first_reading[i]);
}

/* Returns @amount, or UNKNOWN if it is garbage. Then it also gives @work the reason. */
static int64_t reject_garbage(int64_t amount, struct gpu_work *work)
{
	double limit = MAX_STEP + MAX_LOAD * (double)work->elapsed_ns;

	if ((double)amount <= MIN(limit, MAX_EXACT))
		return amount;
	work->unknown_reason = REASON_RESET;
	return UNKNOWN;
}

/*
 * Whether a busy time of 0 may only mean that profiling is off. That is so for a driver version
 * that prints 0 then, and only a `profiling` file rules one out. A pasted text has no such file.
 * The doubt ends when some client of the device shows work.
 */
static bool may_not_be_counting(const struct engine_counters *counters)
{
	const struct account *account = counters->usage.account;
	const struct gpu_device *device = account->device;

	return !device->has_worked && !device->has_profiling_file &&
	       counters->values[FDINFO_BUSY_NS] == 0 && account->quirks->prints_zero_while_off;
}

/* Whether the counter has fallen, in a period for which it is otherwise known. */
static bool has_fallen(const struct busy_counter *counter)
{
	return counter->rise_of_value == UNKNOWN && counter->rise_of_highest != UNKNOWN;
}

/* The work that the counters show in @period. Any fall is taken @as_dip, or else as a restart. */
static struct gpu_work measure_work(const struct engine_counters *counters,
				    const struct work_period *period, bool as_dip)
{
	const struct busy_counter *ns = &counters->busy[COUNTER_NS];
	const struct busy_counter *cycles = &counters->busy[COUNTER_CYCLES];
	struct gpu_work work = unknown_work(counters, period, REASON_NONE);

	if (may_not_be_counting(counters))
		return unknown_work(counters, period, REASON_MAYBE_NOT_COUNTING);
	work.cycles =
		reject_garbage(as_dip ? cycles->rise_of_highest : cycles->rise_of_value, &work);
	work.busy_ns = as_dip ? ns->rise_of_highest : ns->rise_of_value;
	/* Cycles without a tick rate wait in the queue, where convert_cycles() replaces the 0. */
	if (counters->time_from_cycles && work.cycles != UNKNOWN)
		work.busy_ns =
			lacks_tick_rate(counters)
				? 0
				: ticks_to_ns(tick_rate(counters), cycles->highest, work.cycles);
	work.busy_ns = reject_garbage(work.busy_ns, &work);

	if (ns->was_reset || cycles->was_reset ||
	    (!as_dip && (has_fallen(ns) || has_fallen(cycles))))
		work.unknown_reason = REASON_RESET;
	else if (work.busy_ns == UNKNOWN && work.unknown_reason == REASON_NONE)
		work.unknown_reason = REASON_KEY_ABSENT;
	return work;
}

/*
 * If the waiting ends while the counter is still far below its highest value, it may have
 * restarted. An *@amount of 0 then becomes unknown, unless a restart would give 0 as well.
 */
static void distrust_unrecovered_dip(const struct busy_counter *counter, int64_t *amount,
				     int64_t amount_if_restart, enum unknown_reason *reason)
{
	if (!counter->is_far_below || *amount || !amount_if_restart)
		return;
	*amount = UNKNOWN;
	*reason = REASON_FELL;
}

/* Gives its busy time to work that was measured without a tick rate, or makes it unknown. */
static void convert_cycles(const struct engine_counters *counters, struct gpu_work *work,
			   int64_t cycles_end)
{
	struct work_period period = { work->from_ns, work->to_ns, work->elapsed_ns };
	const struct tick_rate *rate = tick_rate(counters);

	if (work->cycles <= 0)
		return;
	if (rate->hz)
		work->busy_ns = reject_garbage(ticks_to_ns(rate, cycles_end, work->cycles), work);
	else
		*work = unknown_work(counters, &period, REASON_UNREAD);
}

/* Empties the queue. A fall counts as a dip unless it has been found to be a restart. */
static void assign_waiting_work(struct gpu *gpu, struct engine_counters *counters)
{
	int time_counter = counters->time_from_cycles ? COUNTER_CYCLES : COUNTER_NS;
	bool time_restarted = counters->restarted[time_counter];
	bool cycles_restarted = counters->restarted[COUNTER_CYCLES];

	for (size_t i = 0; i < counters->waiting.count; i++) {
		struct waiting_work *waiting = &counters->waiting.items[i];
		struct gpu_work *work = &waiting->if_dip, *if_restart = &waiting->if_restart;

		if (waiting->unconverted_cycles_end != UNKNOWN) {
			convert_cycles(counters, work, waiting->unconverted_cycles_end);
			convert_cycles(counters, if_restart, waiting->unconverted_cycles_end);
		}
		if (time_restarted)
			work->busy_ns = if_restart->busy_ns;
		if (cycles_restarted)
			work->cycles = if_restart->cycles;
		if (time_restarted || cycles_restarted)
			work->unknown_reason = if_restart->unknown_reason;
		distrust_unrecovered_dip(&counters->busy[time_counter], &work->busy_ns,
					 if_restart->busy_ns, &work->unknown_reason);
		distrust_unrecovered_dip(&counters->busy[COUNTER_CYCLES], &work->cycles,
					 if_restart->cycles, &work->unknown_reason);
		if (waiting->is_far_below && !time_restarted && work->busy_ns != UNKNOWN &&
		    work->busy_ns != if_restart->busy_ns)
			gpu_problem(gpu, "counter_dip", work->from_ns, work->to_ns,
				    "A counter of a client %s on %s fell and recovered. If it "
				    "restarted, the client's work is too low.",
				    counters->usage.account->label,
				    counters->usage.account->device->name);
		usage_assign(gpu, &counters->usage, work);
	}
	counters->waiting.count = 0;
	counters->restarted[COUNTER_NS] = counters->restarted[COUNTER_CYCLES] = false;
}

static bool is_dipping(const struct engine_counters *counters)
{
	return counters->busy[COUNTER_NS].dip_since_ns != UNKNOWN ||
	       counters->busy[COUNTER_CYCLES].dip_since_ns != UNKNOWN;
}

/* Adds the work of @period to the queue, and empties the queue if the wait is over. */
static void queue_work(struct gpu *gpu, struct engine_counters *counters,
		       const struct work_period *period)
{
	int time_counter = counters->time_from_cycles ? COUNTER_CYCLES : COUNTER_NS;
	int64_t read_ns = counters->usage.account->read_ns;

	*APPEND(counters->waiting) = (struct waiting_work){
		.if_dip = measure_work(counters, period, true),
		.if_restart = measure_work(counters, period, false),
		.unconverted_cycles_end = lacks_tick_rate(counters)
						  ? counters->busy[COUNTER_CYCLES].highest
						  : UNKNOWN,
		.is_far_below = counters->busy[time_counter].is_far_below,
	};
	for (int i = 0; i < COUNTER_KINDS; i++)
		counters->restarted[i] |= busy_counter_expire_dip(&counters->busy[i], read_ns);
	/* The wait has a limit, since dips can follow each other and a tick rate may never come. */
	if ((!is_dipping(counters) && !lacks_tick_rate(counters)) ||
	    period->from_ns - counters->waiting.items[0].if_dip.to_ns > 2 * DIP_LIMIT_NS)
		assign_waiting_work(gpu, counters);
}

static void clear_rises(struct engine_counters *counters)
{
	for (int i = 0; i < COUNTER_KINDS; i++)
		busy_counter_clear_rise(&counters->busy[i]);
}

void engine_counters_assign(struct gpu *gpu, struct engine_counters *counters,
			    const struct work_period *period)
{
	assert(counters->capacity >= 1);
	end_steadiness(counters);
	if (counters->waiting.count || is_dipping(counters) ||
	    engine_counters_need_tick_rate(counters, false)) {
		queue_work(gpu, counters, period);
	} else {
		struct gpu_work work = measure_work(counters, period, true);

		usage_assign(gpu, &counters->usage, &work);
		counters->steady_read_ns = counters->usage.account->read_ns;
		/* Another client's work can show at any time that the driver is counting. */
		counters->steady =
			!counters->changed && work.unknown_reason != REASON_MAYBE_NOT_COUNTING;
	}
	counters->changed = false;
	clear_rises(counters);
}

void engine_counters_mark_unread(struct gpu *gpu, struct engine_counters *counters,
				 const struct work_period *period)
{
	struct gpu_work work = unknown_work(counters, period, REASON_UNREAD);

	end_steadiness(counters);
	assign_waiting_work(gpu, counters);
	usage_assign(gpu, &counters->usage, &work);
	clear_rises(counters);
}

void engine_counters_mark_past_unread(struct gpu *gpu, struct engine_counters *counters,
				      const struct work_period *period)
{
	struct gpu_work work = unknown_work(counters, period, REASON_UNREAD);

	usage_assign_past(gpu, &counters->usage, &work);
}

void engine_counters_flush(struct gpu *gpu, struct engine_counters *counters)
{
	end_steadiness(counters);
	assign_waiting_work(gpu, counters);
	usage_flush(gpu, &counters->usage);
}

int64_t engine_counters_waiting_since_ns(const struct engine_counters *counters)
{
	return counters->waiting.count ? counters->waiting.items[0].if_dip.from_ns : INT64_MAX;
}
