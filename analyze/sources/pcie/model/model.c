/*
 * The pcie model turns the readings of PCIe counters into bytes for each link and die.
 *
 * The recorder stores only perf events, their raw counts, and the sysfs files that describe the
 * machine. So the model first works out what each group of events counts. For example, a note says
 * that event=0x83,umask=0x04 of uncore_iio_1 was opened on CPU 28. The recorded files say that CPU
 * 28 is on die 1, where that PMU serves root bus 0000:85. The event therefore counts what the
 * devices below 0000:85 read from memory, and a rise of 1000 is 4000 bytes.
 *
 *  - format/pcie/machine.h describes the recorded machine, and defines "unit" and "way".
 *  - layout.h lists its counters. Both are built again when the machine changes.
 *  - This file computes and stores each counter's bytes for each interval.
 *  - totals.h adds them up, devices.h follows each device, links.h each link, and errors.h
 *    their errors. Those three need no PMU.
 */
#include "analyze/base/message.h"
#include "analyze/sources/pcie/map.h"
#include "analyze/sources/pcie/model/errors.h"
#include "analyze/sources/pcie/model/kernel_bytes.h"
#include "analyze/sources/pcie/model/problems.h"
#include "analyze/sources/pcie/model/totals.h"

#include <errno.h>
#include <math.h>

/* More than a petabyte in one interval is a bad reading, and would overflow SQLite's sums. */
#define MAX_INTERVAL_BYTES 0x1p50
/* Outbound reads echo the inbound ones if they are within this share of them, above this rate. */
#define ECHO_SHARE 0.2
#define LEAST_ECHO_BYTES_PER_S 10e6

struct pcie_import {
	struct pcie_machine machine;
	struct pcie_layout layout;
	struct pcie_open_problems open_problems;
	struct pcie_devices devices;
	struct pcie_errors errors;
	struct pcie_totals totals;
	struct pcie_kernel_bytes kernel_bytes;
	struct rows *samples, *counts;
	int64_t next_id, now_ns;
	bool map_checked; /* --pcie-map has been checked against the recording */
};

/* What a frame changed, apart from the counters' values. */
struct pcie_changes {
	bool links;   /* a link's speed or width, or a device's power state */
	bool machine; /* anything else, after which the machine has to be loaded again */
};

static int pcie_start(void *state, struct import *import)
{
	struct pcie_import *pcie = state;
	int64_t last_id = db_int(import->db, "SELECT max(id) FROM stored_pcie_counts");
	/* An idle counter has no row but still uses up an id, so max(id) can be too low. */
	int64_t last_first = db_int(import->db, "SELECT max(first_id) FROM stored_pcie_samples");
	int64_t widest = db_int(import->db, "SELECT max(position) FROM stored_pcie_targets");

	pcie->next_id = MAX(MAX(last_id, 0), MAX(last_first, 0) + MAX(widest, 0)) + 1;
	pcie->samples = rows_new(import->db, "stored_pcie_samples");
	pcie->counts = rows_new(import->db, "stored_pcie_counts");
	return 0;
}

/* Keeps a group's reading, or its error, as the end of the open interval. */
static void keep_counts(struct pcie_layout *layout, const struct record *record)
{
	struct pcie_counter *counter = map_get(&layout->by_record, span_of(record->name));

	if (counter && record->kind == RECORD_COUNTS) {
		counter->after = record->data;
		counter->after_ns = record->time_ns;
		counter->error = 0;
	} else if (counter && record->kind == RECORD_ERROR) {
		counter->error = (int)(words_get(record->data, 0) & 0xfff);
	}
}

/*
 * A new note under an old name means that the group was reopened and counts from zero again. Its
 * earlier reading must not be subtracted from the next one.
 */
static void restart_reopened_group(struct pcie_layout *layout, const struct record *record)
{
	for (size_t i = 0; record->kind == RECORD_NOTE && i < layout->counters.count; i++) {
		struct pcie_counter *counter = &layout->counters.items[i];

		if (counter->record && !strcmp(counter->record + strlen(GROUP_COUNTS),
					       record->name + strlen(GROUP_NOTE)))
			buffer_clear(&counter->before);
	}
}

static bool is_about_link(struct span name)
{
	return span_eat_suffix(&name, "_link_speed") || span_eat_suffix(&name, "_link_width") ||
	       span_eat_suffix(&name, "/power/runtime_status");
}

static void apply_readings(struct pcie_import *pcie, const struct step *step,
			   struct pcie_changes *changes)
{
	for (const struct reading *reading = step->readings;
	     reading != step->readings + step->count; reading++) {
		const struct record *record = &reading->record;
		struct span name = span_of(record->name);

		if (span_eat(&name, GROUP_COUNTS)) {
			keep_counts(&pcie->layout, record);
			continue;
		}
		if (pcie_kernel_bytes_read(&pcie->kernel_bytes, record))
			continue;
		if (!reading->changed && record->kind != RECORD_GONE)
			continue;
		if (pcie_errors_are_in(record))
			continue;
		if (span_eat(&name, GROUP_NOTE))
			restart_reopened_group(&pcie->layout, record);
		*(is_about_link(name) ? &changes->links : &changes->machine) = true;
	}
}

/*
 * A group's enabled time normally keeps pace with real time. It stops while the kernel moves the
 * group to another CPU, or when the die has no CPU left. Nothing is counted meanwhile, so this
 * treats the pause like time spent waiting for a counter: it lowers the coverage and scales the
 * count. If a group was enabled for 0.25 s of a 1 s interval, its count is multiplied by 4.
 *
 * The test for a pause uses the sample's deadline. A read can be stamped late, which would look
 * like a pause, but it never happens before its deadline.
 */
static void add_stopped_time(const struct pcie_counter *counter, int64_t sample_ns,
			     struct group_delta *delta)
{
	if (!group_fell_behind(delta->enabled_ns, sample_ns - counter->before_ns))
		return;
	delta->enabled_ns = MAX(counter->after_ns, sample_ns) - counter->before_ns;
	delta->coverage = MIN((double)delta->running_ns / (double)delta->enabled_ns, 1);
	delta->amount = (double)delta->raw / delta->coverage;
}

/*
 * After Skylake, Intel describes the event for outbound reads as the answers to a device's own
 * reads. If that holds, a disk that is only written to would seem to fill its link both ways.
 */
static bool is_echo(const struct pcie_counter *counter)
{
	double inbound = counter->bytes[PCIE_INBOUND_READ];

	return counter->meaning.unit->may_echo && !counter->meaning.target.peer &&
	       inbound * counter->per_s >= LEAST_ECHO_BYTES_PER_S &&
	       fabs(counter->bytes[PCIE_OUTBOUND_READ] - inbound) <= ECHO_SHARE * inbound;
}

/* How long a sleeping port has been awake since the boot, or 0 if that was not recorded. */
static int64_t port_awake_ms(const struct snapshot *snapshot, const struct pcie_unit *unit)
{
	struct span text =
		snapshot_data(snapshot, RECORD_FILE, PCI_DEVICES "%s/power/runtime_active_time",
			      pci_address_name(unit->first_port).text);
	int64_t ms = 0;

	span_to_i64(span_trim(text), &ms);
	return ms;
}

/*
 * Fills in the counter's figures for the interval. Returns 0, an error of group_delta(), or
 * -EHOSTDOWN if its port fell asleep or woke. A port that slept throughout was idle.
 */
static int measure_counter(struct pcie_counter *counter, const struct step *step,
			   struct group_delta *delta)
{
	const struct pcie_meaning *meaning = &counter->meaning;
	bool sleeps = pcie_unit_sleeps(step->snapshot, meaning->unit);
	bool woke = sleeps && port_awake_ms(step->snapshot, meaning->unit) != counter->awake_ms;
	int r = sleeps == counter->slept && !woke ? 0 : -EHOSTDOWN;

	if (sleeps)
		*delta = (struct group_delta){ .enabled_ns = step->dt_ns,
					       .running_ns = step->dt_ns,
					       .coverage = 1 };
	for (unsigned way = 0; !r && way < PCIE_WAYS; way++) {
		counter->bytes[way] = 0;
		if (sleeps || !(meaning->target.ways & 1U << way))
			continue;
		for (unsigned part = 0; !r && part < pcie_events_per_way(meaning->unit); part++) {
			r = group_delta(buffer_span(&counter->before), counter->after,
					meaning->index[way][part], delta);
			if (!r)
				add_stopped_time(counter, step->now_ns, delta);
			counter->bytes[way] +=
				round(delta->amount * meaning->unit->family->bytes_per_count);
		}
		if (!r && (counter->bytes[way] > MAX_INTERVAL_BYTES ||
			   delta->enabled_ns >= TIME_LIMIT_NS))
			r = -EINVAL;
	}
	for (unsigned way = 0; r < 0 && way < PCIE_WAYS; way++)
		counter->bytes[way] = meaning->target.ways & 1U << way ? NAN : 0;
	counter->per_s = r < 0 ? 0 : NS_PER_S / (double)delta->enabled_ns;
	counter->coverage = r < 0 ? 0 : delta->coverage;
	counter->echo = is_echo(counter);
	return r;
}

static void store_interval(struct pcie_import *pcie, struct import *import, const struct step *step)
{
	bool echo = false;

	rows_add(pcie->samples, (int64_t[]){ import->recording, step->t_ns, step->dt_ns,
					     pcie->layout.id, pcie->next_id });
	for (size_t i = 0; i < pcie->layout.counters.count; i++) {
		enum {
			ID,
			RECORDING,
			WAYS,
			SKEW_NS = WAYS + PCIE_WAYS,
			UNCOUNTED_NS,
			PEER,
			ECHO,
			COLUMNS
		};
		int64_t row[COLUMNS] = { pcie->next_id++, import->recording };
		struct pcie_counter *counter = &pcie->layout.counters.items[i];
		struct group_delta delta = { 0 };
		int r = measure_counter(counter, step, &delta);
		bool idle = counter->coverage == 1;

		for (unsigned way = 0; way < PCIE_WAYS; way++) {
			row[WAYS + way] =
				isnan(counter->bytes[way]) ? UNKNOWN : (int64_t)counter->bytes[way];
			idle &= !row[WAYS + way];
		}
		if (r < 0) {
			row[UNCOUNTED_NS] = step->dt_ns;
			pcie_counter_problem(counter, r, import, step);
		} else {
			row[SKEW_NS] = (int64_t)delta.enabled_ns - step->dt_ns;
			row[UNCOUNTED_NS] =
				delta.enabled_ns - MIN(delta.running_ns, delta.enabled_ns);
		}
		row[PEER] = counter->meaning.target.peer ? 1 : UNKNOWN;
		row[ECHO] = counter->echo ? 1 : UNKNOWN;
		echo |= counter->echo;
		if (!idle)
			rows_add(pcie->counts, row);
	}
	if (echo)
		pcie_echo_problem(import, step);
}

/* The readings that ended one interval become the start of the next. */
static void start_interval(struct pcie_layout *layout, const struct snapshot *snapshot)
{
	for (size_t i = 0; i < layout->counters.count; i++) {
		struct pcie_counter *counter = &layout->counters.items[i];

		buffer_set(&counter->before, counter->after);
		counter->before_ns = counter->after_ns;
		counter->slept = pcie_unit_sleeps(snapshot, counter->meaning.unit);
		if (counter->slept)
			counter->awake_ms = port_awake_ms(snapshot, counter->meaning.unit);
		counter->after = span_of("");
	}
}

static int load_machine(struct pcie_import *pcie, struct import *import,
			const struct snapshot *snapshot)
{
	int r;

	pcie->machine.ignores_stored_map = import->settings[SOURCE_PCIE];
	r = pcie_machine_load(&pcie->machine, snapshot);
	if (r == -E2BIG)
		return fail(r, "the recording has more than %d PCIe stacks or PMUs",
			    PCIE_MAX_UNITS);
	need_memory(r >= 0);
	if (!import->settings[SOURCE_PCIE] || !pcie->machine.units.count)
		return 0;
	r = pcie_map_apply(import->settings[SOURCE_PCIE], &pcie->machine, pcie->map_checked);
	pcie->map_checked = true;
	return r;
}

/* A layout gets a new id, and is stored, only if its rows differ from the previous layout's. */
static void load_layout(struct pcie_import *pcie, struct import *import,
			const struct pci_slots *slots)
{
	struct pcie_layout layout = { pcie->layout.id };
	bool same;

	pcie_layout_load(&layout, &pcie->machine, slots);
	same = layout.id &&
	       span_equal(buffer_span(&layout.signature), buffer_span(&pcie->layout.signature));
	pcie_layout_free(&pcie->layout);
	layout.id += !same;
	pcie->layout = layout;
	if (!same)
		pcie_layout_store(&layout, &pcie->machine, slots, import);
	for (size_t i = 0; i < layout.counters.count; i++) {
		const char *name = layout.counters.items[i].record;
		const struct entry *entry =
			name ? snapshot_get(pcie->machine.snapshot, name) : NULL;

		if (entry) {
			struct record record = entry_record(entry);

			keep_counts(&pcie->layout, &record);
		}
	}
	pcie_totals_set_layout(&pcie->totals, &layout, &pcie->machine, same, import);
}

static int reload_machine(struct pcie_import *pcie, struct import *import, const struct step *step)
{
	struct pci_slots slots = { 0 };
	int r;

	pcie_open_problems_store(&pcie->open_problems, import, step->now_ns);
	r = load_machine(pcie, import, step->snapshot);
	if (r < 0)
		return r;
	pcie_open_problems_find(&pcie->open_problems, &pcie->machine, step->now_ns);
	need_memory(pci_slots_load(&slots, step->snapshot) >= 0);
	load_layout(pcie, import, &slots);
	pcie_devices_update(&pcie->devices, &pcie->machine, &slots, import, step->now_ns);
	pci_slots_free(&slots);
	return 0;
}

/*
 * The interval that this frame closes is stored for the machine as it was at the interval's start.
 * A change in the frame, such as a new device, applies from the next interval on.
 */
static int pcie_step(void *state, struct import *import, const struct step *step)
{
	struct pcie_import *pcie = state;
	struct pcie_changes changes = { 0 };
	int64_t before_ns = pcie->now_ns;

	apply_readings(pcie, step, &changes);
	/* Nothing is known of the links during a gap. */
	if (!step->dt_ns && !step->between) {
		pcie_links_end(&pcie->devices.links, before_ns);
		changes.links = true;
	}
	pcie->now_ns = step->now_ns;
	if (changes.links && !changes.machine)
		pcie_links_read(&pcie->devices.links, step->snapshot, step->now_ns);
	if (changes.links)
		pcie_totals_update_links(&pcie->totals, step->snapshot);
	if (step->dt_ns && pcie->layout.counters.count) {
		store_interval(pcie, import, step);
		pcie_totals_add(&pcie->totals, &pcie->layout, &pcie->devices, import, step);
	}
	if (changes.machine) {
		int r = reload_machine(pcie, import, step);

		if (r < 0)
			return r;
	}
	pcie_errors_step(&pcie->errors, &pcie->machine.tree, import, step, before_ns);
	pcie_kernel_bytes_step(&pcie->kernel_bytes, &pcie->machine.tree, &pcie->devices.links,
			       changes.machine || changes.links, import, step);
	if (!step->between) {
		start_interval(&pcie->layout, step->snapshot);
		return 0;
	}
	/* A reading between two samples is not used: the next sample's includes its count. */
	for (size_t i = 0; i < pcie->layout.counters.count; i++)
		pcie->layout.counters.items[i].after = span_of("");
	return 0;
}

static int pcie_finish(void *state, struct import *import)
{
	struct pcie_import *pcie = state;

	rows_flush(pcie->samples);
	rows_flush(pcie->counts);
	pcie_kernel_bytes_finish(&pcie->kernel_bytes);
	pcie_open_problems_store(&pcie->open_problems, import, pcie->now_ns);
	pcie_totals_finish(&pcie->totals, import);
	pcie_devices_store(&pcie->devices, import, pcie->now_ns);
	return 0;
}

static void pcie_free(void *state)
{
	struct pcie_import *pcie = state;

	rows_free(pcie->samples);
	rows_free(pcie->counts);
	pcie_kernel_bytes_free(&pcie->kernel_bytes);
	pcie_totals_free(&pcie->totals);
	pcie_errors_free(&pcie->errors);
	pcie_devices_free(&pcie->devices);
	pcie_open_problems_free(&pcie->open_problems);
	pcie_layout_free(&pcie->layout);
	pcie_machine_free(&pcie->machine);
}

const struct model pcie_model = {
	.holds_amounts = record_holds_counts,
	.size = sizeof(struct pcie_import),
	.start = pcie_start,
	.step = pcie_step,
	.finish = pcie_finish,
	.free = pcie_free,
};
