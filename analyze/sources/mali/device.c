#include "analyze/sources/mali/device.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/*
 * A dump normally takes well under a millisecond. One that takes longer than this may have been
 * interrupted and run again; see panfrost_dump() in the recorder.
 */
#define SLOW_NS (100 * NS_PER_MS)
/* An interval is unknown if the counters were enabled more than 1/20 of the way into it. */
#define LATE_DIVISOR 20
/* It is also unknown if the time at which counting began is uncertain by over 1/100 of it. */
#define START_ERROR_DIVISOR 100
/* Its rates are estimates if a dump at one of its ends took over 1/10 of it, and over 2 ms. */
#define SLOW_DUMP_DIVISOR 10
#define SLOW_DUMP_LEAST_NS (2 * NS_PER_MS)
/*
 * A 32-bit counter of cycles fills in 2^32 / frequency seconds, and it is not certain that it then
 * stays at its maximum. So a dump that covers a longer time is not used. That time is computed with
 * a frequency of at least SLOWEST_HZ, and with USUAL_TOP_HZ if the clock is unknown.
 */
#define SLOWEST_HZ 1e8
#define USUAL_TOP_HZ 1e9

static const struct mali_fault none;
static const struct mali_fault lost = { "lost", "a dump is missing from the recording" };
static const struct mali_fault appeared = { "appeared", "the GPU had only just appeared" };
static const struct mali_fault stopped = {
	"stopped",
	"the recorder was stopped, traced or held up during a dump, which may lose it; let it "
	"run, or give it a higher priority",
};
static const struct mali_fault overlong = {
	"overlong",
	"so long passed between two dumps that counters may have overflowed; let the recorder "
	"run, or give it a higher priority",
};
static const struct mali_fault wrong_layout = {
	"layout",
	"its dumps do not fit the parameters that the driver gave, or those are missing; please "
	"send us this recording",
};

struct mali_device *mali_device_new(struct mali_tables *tables, struct span name)
{
	struct mali_device *device = allocate(sizeof(*device) + name.size + 1);

	span_copy(name, device->name, name.size + 1);
	device->store = mali_store_new(tables, device->name);

	return device;
}

void mali_device_free(struct mali_device *device)
{
	mali_store_free(device->store);
	buffer_free(&device->params);
	buffer_free(&device->last_dump);
	free(device);
}

/* Makes the open interval unknown. If there are several reasons, the first is reported. */
static void mark_unknown(struct mali_device *device, struct mali_fault reason)
{
	if (!device->unknown_reason.kind)
		device->unknown_reason = reason;
}

/* Why there is no dump, according to the recorder's error record. Without one, it was lost. */
static struct mali_fault recorded_fault(struct span error)
{
	struct mali_fault fault = error.size ? mali_fault(words_get(error, 0)) : lost;

	if (!fault.advice)
		fault.advice = "the driver refused a call (see dmesg, and the error record that "
			       "pcap-an dump shows)";
	return fault;
}

static int read_params(struct mali_device *device, struct span params)
{
	if (!params.size || span_equal(params, buffer_span(&device->params)))
		return 0;
	mark_unknown(device, mali_fault(ENODEV));
	buffer_set(&device->params, params);
	device->understood = mali_layout_parse(&device->layout, params) == 0;
	return device->understood ? mali_store_describe(device->store, &device->layout) : 0;
}

/*
 * Whether the recorder may have been stopped during this dump. The kernel then runs the call again,
 * which clears the counters a second time and loses the first result.
 */
static bool was_disturbed(struct span span)
{
	return words_get(span, MALI_SPAN_TOOK_NS) > SLOW_NS ||
	       words_get(span, MALI_SPAN_SLEEPS) > 1;
}

/* Returns what is wrong with this frame's dump, or `none`. The interval is known so far. */
static struct mali_fault check_dump(const struct mali_device *device, struct span span, double hz)
{
	uint64_t from_ns = words_get(span, MALI_SPAN_FROM_NS);
	uint64_t to_ns = words_get(span, MALI_SPAN_TO_NS);

	if (device->dumps != 1 || !device->new_span || from_ns != device->last_to_ns ||
	    to_ns <= from_ns)
		return lost;
	if (!device->understood || device->dump.size != device->layout.dump_size)
		return wrong_layout;
	if (words_get(span, MALI_SPAN_STATE) & (MALI_STATE_DEAD | MALI_STATE_RESET))
		return mali_fault(EIO);
	if (was_disturbed(span))
		return stopped;
	if (mali_dump_repeats(device->dump, buffer_span(&device->last_dump)))
		return mali_fault(ESTALE);
	if ((double)(to_ns - from_ns) / NS_PER_S * (hz > 0 ? fmax(hz, SLOWEST_HZ) : USUAL_TOP_HZ) >=
	    UINT32_MAX)
		return overlong;
	return none;
}

static void add_block(struct mali_device *device, const struct mali_instance *instance,
		      int64_t *counts)
{
	for (unsigned word = MALI_FIRST_NAMED_WORD; word < MALI_WORDS; word++) {
		int64_t count = mali_word(device->dump.data + instance->offset, word);

		if (counts[word] < 0)
			continue;
		counts[word] += count;
		if (count >= 0 && counts[word] <= COUNT_MAX)
			continue;
		counts[word] = COUNT_UNKNOWN;
		if (!mali_store_shows(device->store, instance->block, word))
			continue;
		device->disabled |= count == MALI_DISABLED;
		device->saturated |= count != MALI_DISABLED;
	}
}

static void add_dump(struct mali_device *device, struct span span, double hz)
{
	struct mali_interval *interval = &device->interval;
	int64_t span_ns = words_get(span, MALI_SPAN_TO_NS) - words_get(span, MALI_SPAN_FROM_NS);

	interval->span_ns += span_ns;
	interval->clock_cycles += hz > 0 ? hz * (double)span_ns / NS_PER_S : NAN;
	for (size_t i = 0; i < device->layout.count; i++)
		add_block(device, &device->layout.instances[i], interval->counts[i]);
}

static void report_unknown(const struct mali_device *device, struct import *import,
			   const struct step *step, const char *kind, const char *what,
			   const char *advice)
{
	import_problem(import, SOURCE_MALI, kind, step->t_ns, step->dt_ns,
		       "%s of %s are unknown: %s", what, device->name, advice);
}

/* The GPU copies its counters at some moment during a dump, and we do not know at which. */
static void report_slow_dump(const struct mali_device *device, struct import *import,
			     const struct step *step, struct span span)
{
	uint64_t took_ns = MAX(device->first_took_ns, words_get(span, MALI_SPAN_TOOK_NS));

	if (took_ns >
	    MAX((uint64_t)device->interval.span_ns / SLOW_DUMP_DIVISOR, SLOW_DUMP_LEAST_NS))
		import_problem(
			import, SOURCE_MALI, "slow_dump", step->t_ns, step->dt_ns,
			"The rates of single intervals of %s are estimates: a dump took over a tenth "
			"of one, and up to 100 ms of counts may belong to the interval beside it. Sums and "
			"ratios hold; record with a longer -i",
			device->name);
}

static void close_interval(struct mali_device *device, struct import *import,
			   const struct step *step, struct span span)
{
	/*
	 * The counters can be enabled well after the sample's deadline: the recorder may first have
	 * waited a second for a dump that timed out.
	 */
	if (device->enable_reason.kind &&
	    device->interval.span_ns < step->dt_ns - step->dt_ns / LATE_DIVISOR)
		mark_unknown(device, device->enable_reason);
	if (device->start_error_ns > (uint64_t)device->interval.span_ns / START_ERROR_DIVISOR)
		mark_unknown(device, stopped);
	if (device->unknown_reason.kind) {
		report_unknown(device, import, step, device->unknown_reason.kind,
			       "The hardware counters", device->unknown_reason.advice);
		return;
	}
	report_slow_dump(device, import, step, span);
	if (device->saturated)
		report_unknown(
			device, import, step, "saturated", "Some counters",
			"they reached their maximum between two dumps; record with a shorter -i");
	if (device->disabled)
		report_unknown(
			device, import, step, "disabled", "Some counters",
			"the dump marks them as not enabled, although Panfrost enables all; please "
			"send us this recording");
	if (!device->layout.product)
		report_unknown(
			device, import, step, "model", "The counters' names and the metrics",
			"this version does not know the model; docs/mali.md says how to add one");
	else if (isnan(device->interval.clock_cycles))
		report_unknown(
			device, import, step, "clock", "gpu_utilization and gpu_clock",
			"it has no devfreq clock, as on a board with no OPP table or with two supplies; "
			"use gpu_cycles_per_s");
	mali_store_add(device->store, step, &device->interval);
}

/*
 * Starts the next interval. It can be known only if this frame has a span record, which shows that
 * the counters were cleared, and when.
 */
static void open_interval(struct mali_device *device, struct span span, struct span error)
{
	struct mali_interval *interval = &device->interval;

	memset(interval->counts, 0, device->layout.count * sizeof(interval->counts[0]));
	interval->span_ns = 0;
	interval->clock_cycles = 0;
	device->saturated = device->disabled = false;
	device->open = device->present;
	device->enable_reason = none;
	if (words_get(span, MALI_SPAN_FROM_NS) == words_get(span, MALI_SPAN_TO_NS))
		device->enable_reason = error.size ? recorded_fault(error) : appeared;
	device->first_took_ns = device->dumps ? words_get(span, MALI_SPAN_TOOK_NS) : 0;
	device->start_error_ns = was_disturbed(span) ? words_get(span, MALI_SPAN_TOOK_NS) : 0;
	device->unknown_reason = device->new_span && span.size ? none : recorded_fault(error);
}

int mali_device_step(struct mali_device *device, struct import *import, const struct step *step)
{
	const struct snapshot *snapshot = step->snapshot;
	const char *name = device->name;
	struct span params = snapshot_data(snapshot, RECORD_NOTE, "%s" MALI_PARAMS_NOTE, name);
	struct span span = snapshot_data(snapshot, RECORD_COUNTS, "%s" MALI_SPAN, name);
	struct span error = snapshot_data(snapshot, RECORD_ERROR, "%s" MALI_ERROR, name);
	struct mali_clock clock =
		mali_clock_parse(snapshot_data(snapshot, RECORD_FILE, MALI_CUR_FREQ, name),
				 snapshot_data(snapshot, RECORD_FILE, MALI_TRANS_STAT, name));
	double hz = mali_clock_mean_hz(&device->clock, &clock);
	int r;

	device->present = params.size || span.size || error.size || device->dumps;
	if (error.size)
		mark_unknown(device, recorded_fault(error));
	else if (!device->present)
		mark_unknown(device, mali_fault(ENODEV));
	r = read_params(device, params);
	if (r < 0)
		return r;
	if (!device->unknown_reason.kind)
		device->unknown_reason = check_dump(device, span, hz);
	if (!device->unknown_reason.kind)
		add_dump(device, span, hz);

	if (step->dt_ns && device->open)
		close_interval(device, import, step, span);
	if (!step->between)
		open_interval(device, span, error);
	buffer_set(&device->last_dump, device->dumps ? device->dump : span_of(""));
	device->last_to_ns = words_get(span, MALI_SPAN_TO_NS);
	device->clock = clock;
	device->dumps = 0;
	device->new_span = false;
	return 0;
}
