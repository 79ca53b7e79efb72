#include "analyze/sources/mali/device.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* A dump takes well under a millisecond; see panfrost_dump() for what a slow one means. */
#define SLOW_NS (100 * NS_PER_MS)
/* An interval is unknown if counting began more than this part of it late. */
#define LATE_PART 20
/* The same, if the time at which it began is in doubt by more than this part. */
#define UNSURE_PART 100
/* For the time in which a counter of cycles can fill. That it then sticks is not certain. */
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
static const struct mali_fault misfit = {
	"layout",
	"its dumps do not fit the parameters that the driver gave, or those are missing; please "
	"send us this recording",
};

struct mali_device *mali_device_new(struct mali_tables *tables, struct span name)
{
	struct mali_device *device = calloc(1, sizeof(*device) + name.size + 1);

	if (!device)
		return NULL;
	span_copy(name, device->name, name.size + 1);
	device->store = mali_store_new(tables, device->name);
	if (!device->store) {
		free(device);
		return NULL;
	}
	return device;
}

void mali_device_free(struct mali_device *device)
{
	mali_store_free(device->store);
	buffer_free(&device->params);
	buffer_free(&device->last_dump);
	free(device);
}

/* The first reason is the one to report. */
static void doubt(struct mali_device *device, struct mali_fault reason)
{
	if (!device->doubt.kind)
		device->doubt = reason;
}

/* Why there is no dump, by what the recorder said. */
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
	doubt(device, mali_fault(ENODEV));
	if (buffer_set(&device->params, params) < 0)
		return -ENOMEM;
	device->understood = mali_layout_parse(&device->layout, params) == 0;
	return device->understood ? mali_store_describe(device->store, &device->layout) : 0;
}

/* Whether the kernel may have run this dump twice, and so cleared the counters at its end too. */
static bool was_disturbed(struct span span)
{
	return words_get(span, MALI_SPAN_TOOK_NS) > SLOW_NS ||
	       words_get(span, MALI_SPAN_SLEEPS) > 1;
}

/* What is wrong with the present frame's dump, which follows a good one. */
static struct mali_fault judge(const struct mali_device *device, struct span span, double hz)
{
	uint64_t from_ns = words_get(span, MALI_SPAN_FROM_NS);
	uint64_t to_ns = words_get(span, MALI_SPAN_TO_NS);

	if (device->dumps != 1 || !device->new_span || from_ns != device->last_to_ns ||
	    to_ns <= from_ns)
		return lost;
	if (!device->understood || device->dump.size != device->layout.dump_size)
		return misfit;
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

static void report(const struct mali_device *device, struct import *import, const struct step *step,
		   const char *kind, const char *what, const char *advice)
{
	import_problem(import, SOURCE_MALI, kind, step->t_ns, step->dt_ns,
		       "%s of %s are unknown: %s", what, device->name, advice);
}

static int close_interval(struct mali_device *device, struct import *import,
			  const struct step *step)
{
	/* Enabling ends a frame that may have waited a second for a dump. */
	if (device->enabled.kind &&
	    device->interval.span_ns < step->dt_ns - step->dt_ns / LATE_PART)
		doubt(device, device->enabled);
	if (device->unsure_ns > (uint64_t)device->interval.span_ns / UNSURE_PART)
		doubt(device, stopped);
	if (device->doubt.kind) {
		report(device, import, step, device->doubt.kind, "The hardware counters",
		       device->doubt.advice);
		return 0;
	}
	if (device->saturated)
		report(device, import, step, "saturated", "Some counters",
		       "they reached their maximum between two dumps; record with a shorter -i");
	if (device->disabled)
		report(device, import, step, "disabled", "Some counters",
		       "the dump marks them as not enabled, although Panfrost enables all; please "
		       "send us this recording");
	if (!device->layout.product)
		report(device, import, step, "model", "The counters' names and the metrics",
		       "this version does not know the model; docs/mali.md says how to add one");
	else if (isnan(device->interval.clock_cycles))
		report(device, import, step, "clock", "gpu_utilization and gpu_clock",
		       "it has no devfreq clock, as on a board with no OPP table or with two supplies; "
		       "use gpu_cycles_per_s");
	return mali_store_add(device->store, step, &device->interval);
}

/* The next interval is known only if the counters were cleared, at a known time, just now. */
static void open_interval(struct mali_device *device, struct span span, struct span error)
{
	struct mali_interval *interval = &device->interval;

	memset(interval->counts, 0, device->layout.count * sizeof(interval->counts[0]));
	interval->span_ns = 0;
	interval->clock_cycles = 0;
	device->saturated = device->disabled = false;
	device->open = device->present;
	device->enabled = none;
	if (words_get(span, MALI_SPAN_FROM_NS) == words_get(span, MALI_SPAN_TO_NS))
		device->enabled = error.size ? recorded_fault(error) : appeared;
	device->unsure_ns = was_disturbed(span) ? words_get(span, MALI_SPAN_TOOK_NS) : 0;
	device->doubt = device->new_span && span.size ? none : recorded_fault(error);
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
		doubt(device, recorded_fault(error));
	else if (!device->present)
		doubt(device, mali_fault(ENODEV));
	r = read_params(device, params);
	if (r < 0)
		return r;
	if (!device->doubt.kind)
		device->doubt = judge(device, span, hz);
	if (!device->doubt.kind)
		add_dump(device, span, hz);

	if (step->dt_ns && device->open)
		r = close_interval(device, import, step);
	if (!step->between)
		open_interval(device, span, error);
	if (r == 0)
		r = buffer_set(&device->last_dump, device->dumps ? device->dump : span_of(""));
	device->last_to_ns = words_get(span, MALI_SPAN_TO_NS);
	device->clock = clock;
	device->dumps = 0;
	device->new_span = false;
	return r;
}
