/* The pcie model: from counter readings to bytes, by way of the machine that was recorded. */
#include "analyze/base/message.h"
#include "analyze/sources/pcie/map.h"
#include "analyze/sources/pcie/model/kernel_bytes.h"
#include "analyze/sources/pcie/model/problems.h"
#include "analyze/sources/pcie/model/totals.h"

#include <errno.h>
#include <math.h>

/* A petabyte in one interval is no reading, and would overflow SQLite's sums. */
#define MAX_INTERVAL_BYTES 0x1p50

struct pcie {
	struct pcie_machine machine;
	struct layout layout;
	struct doubts doubts;
	struct devices devices;
	struct totals totals;
	struct kernel_bytes kernel_bytes;
	struct rows *samples, *counts;
	int64_t next_id, now_ns;
	bool mapped; /* --pcie-map has been checked against the recording */
};

/* What a frame changed, besides counters. */
struct news {
	bool links, machine;
};

static int pcie_start(void *state, struct import *import)
{
	struct pcie *pcie = state;
	int64_t last_id = db_int(import->db, "SELECT max(id) FROM stored_pcie_counts");
	/* Ids of idle rows are not stored, but still belong to their samples. */
	int64_t last_first = db_int(import->db, "SELECT max(first_id) FROM stored_pcie_samples");
	int64_t widest = db_int(import->db, "SELECT max(position) FROM stored_pcie_targets");

	pcie->next_id = MAX(MAX(last_id, 0), MAX(last_first, 0) + MAX(widest, 0)) + 1;
	pcie->samples = rows_new(import->db, "stored_pcie_samples");
	pcie->counts = rows_new(import->db, "stored_pcie_counts");
	return pcie->samples && pcie->counts ? 0 : -ENOMEM;
}

static void take_counts(struct layout *layout, const struct record *record)
{
	struct counter *counter = map_get(&layout->by_record, span_of(record->name));

	if (counter && record->kind == RECORD_COUNTS) {
		counter->after = record->data;
		counter->after_ns = record->time_ns;
		counter->error = 0;
	} else if (counter && record->kind == RECORD_ERROR) {
		counter->error = (int)(words_get(record->data, 0) & 0xfff);
	}
}

/* A group that is opened anew under its old name starts from zero. */
static void take_note(struct layout *layout, const struct record *record)
{
	for (size_t i = 0; record->kind == RECORD_NOTE && i < layout->count; i++) {
		struct counter *counter = &layout->counters[i];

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

static int take_readings(struct pcie *pcie, struct import *import, const struct step *step,
			 struct news *news)
{
	for (const struct reading *reading = step->readings;
	     reading != step->readings + step->count; reading++) {
		const struct record *record = &reading->record;
		struct span name = span_of(record->name);
		int r;

		if (span_eat(&name, GROUP_COUNTS)) {
			take_counts(&pcie->layout, record);
			continue;
		}
		r = kernel_bytes_read(&pcie->kernel_bytes, &pcie->machine.tree, import, step,
				      record);
		if (r < 0)
			return r;
		if (r || (!reading->changed && record->kind != RECORD_GONE))
			continue;
		if (span_eat(&name, GROUP_NOTE))
			take_note(&pcie->layout, record);
		*(is_about_link(name) ? &news->links : &news->machine) = true;
	}
	return 0;
}

/*
 * A group's own clock stops too while the kernel moves it to another CPU, or if none is left. That
 * time went uncounted, like any in which it waited. A read can end late, but never before its
 * sample.
 */
static void add_stopped_time(const struct counter *counter, int64_t sample_ns,
			     struct group_delta *delta)
{
	if (!group_fell_behind(delta->enabled_ns, sample_ns - counter->before_ns))
		return;
	delta->enabled_ns = MAX(counter->after_ns, sample_ns) - counter->before_ns;
	delta->coverage = MIN((double)delta->running_ns / (double)delta->enabled_ns, 1);
	delta->amount = (double)delta->raw / delta->coverage;
}

/* Fills in the counter's figures for the interval. Returns as group_delta() does. */
static int measure(struct counter *counter, int64_t sample_ns, struct group_delta *delta)
{
	const struct pcie_meaning *meaning = &counter->meaning;
	int r = 0;

	for (unsigned way = 0; !r && way < PCIE_WAYS; way++) {
		counter->bytes[way] = 0;
		if (!(meaning->target.ways & 1U << way))
			continue;
		r = group_delta(buffer_span(&counter->before), counter->after, meaning->index[way],
				delta);
		if (!r)
			add_stopped_time(counter, sample_ns, delta);
		counter->bytes[way] = round(delta->amount * meaning->unit->family->bytes_per_count);
		if (!r && (counter->bytes[way] > MAX_INTERVAL_BYTES ||
			   delta->enabled_ns >= TIME_LIMIT_NS))
			r = -EINVAL;
	}
	for (unsigned way = 0; r < 0 && way < PCIE_WAYS; way++)
		counter->bytes[way] = meaning->target.ways & 1U << way ? NAN : 0;
	counter->per_s = r < 0 ? 0 : NS_PER_S / (double)delta->enabled_ns;
	counter->coverage = r < 0 ? 0 : delta->coverage;
	return r;
}

static void store_interval(struct pcie *pcie, struct import *import, const struct step *step)
{
	rows_add(pcie->samples, (int64_t[]){ import->recording, step->t_ns, step->dt_ns,
					     pcie->layout.id, pcie->next_id });
	for (size_t i = 0; i < pcie->layout.count; i++) {
		enum {
			ID,
			RECORDING,
			WAYS,
			SKEW_NS = WAYS + PCIE_WAYS,
			UNCOUNTED_NS,
			COLUMNS
		};
		int64_t row[COLUMNS] = { pcie->next_id++, import->recording };
		struct counter *counter = &pcie->layout.counters[i];
		struct group_delta delta = { 0 };
		int r = measure(counter, step->now_ns, &delta);
		bool idle = counter->coverage == 1;

		for (unsigned way = 0; way < PCIE_WAYS; way++) {
			row[WAYS + way] =
				isnan(counter->bytes[way]) ? UNKNOWN : (int64_t)counter->bytes[way];
			idle &= !row[WAYS + way];
		}
		if (r < 0) {
			row[UNCOUNTED_NS] = step->dt_ns;
			problem_of_counter(counter, r, import, step);
		} else {
			row[SKEW_NS] = (int64_t)delta.enabled_ns - step->dt_ns;
			row[UNCOUNTED_NS] =
				delta.enabled_ns - MIN(delta.running_ns, delta.enabled_ns);
		}
		if (!idle)
			rows_add(pcie->counts, row);
	}
}

static int start_interval(struct layout *layout)
{
	for (size_t i = 0; i < layout->count; i++) {
		struct counter *counter = &layout->counters[i];

		if (buffer_set(&counter->before, counter->after) < 0)
			return -ENOMEM;
		counter->before_ns = counter->after_ns;
		counter->after = span_of("");
	}
	return 0;
}

static int load_machine(struct pcie *pcie, struct import *import, const struct snapshot *snapshot)
{
	int r = pcie_machine_load(&pcie->machine, snapshot);

	if (r == -E2BIG)
		return fail(r, "the recording has more than %d PCIe stacks or PMUs",
			    PCIE_MAX_UNITS);
	if (r < 0 || !import->pcie_map || !pcie->machine.units.count)
		return r;
	r = pcie_map_apply(import->pcie_map, &pcie->machine, pcie->mapped);
	pcie->mapped = true;
	return r;
}

static int load_layout(struct pcie *pcie, struct import *import, const struct pci_slots *slots)
{
	struct layout layout = { pcie->layout.id };
	int r = layout_load(&layout, &pcie->machine, slots);
	bool same = layout.id && span_equal(buffer_span(&layout.signature),
					    buffer_span(&pcie->layout.signature));

	layout_free(&pcie->layout);
	layout.id += !same;
	pcie->layout = layout;
	if (r < 0)
		return r;
	if (!same)
		layout_store(&layout, &pcie->machine, slots, import);
	for (size_t i = 0; i < layout.count; i++) {
		const char *name = layout.counters[i].record;
		const struct entry *entry =
			name ? snapshot_get(pcie->machine.snapshot, name) : NULL;

		if (entry) {
			struct record record = entry_record(entry);

			take_counts(&pcie->layout, &record);
		}
	}
	return totals_set_layout(&pcie->totals, &layout, &pcie->machine, same, import);
}

static int reload(struct pcie *pcie, struct import *import, const struct step *step)
{
	struct pci_slots slots = { 0 };
	int r;

	doubts_store(&pcie->doubts, import, step->now_ns);
	r = load_machine(pcie, import, step->snapshot);
	if (!r)
		r = doubts_find(&pcie->doubts, &pcie->machine, step->now_ns);
	if (!r)
		r = pci_slots_load(&slots, step->snapshot);
	if (!r)
		r = load_layout(pcie, import, &slots);
	if (!r)
		r = devices_update(&pcie->devices, &pcie->machine, &slots, import, step->now_ns);
	pci_slots_free(&slots);
	return r;
}

/* An interval belongs to the machine as it was at its start; a change holds from its end. */
static int pcie_step(void *state, struct import *import, const struct step *step)
{
	struct pcie *pcie = state;
	struct news news = { 0 };
	int r = take_readings(pcie, import, step, &news);

	pcie->now_ns = step->now_ns;
	if (news.links) {
		devices_update_links(&pcie->devices, step->snapshot);
		totals_update_links(&pcie->totals, step->snapshot);
	}
	if (!r && step->dt_ns && pcie->layout.count) {
		store_interval(pcie, import, step);
		r = totals_add(&pcie->totals, &pcie->layout, &pcie->devices, import, step);
	}
	if (!r && news.machine)
		r = reload(pcie, import, step);
	if (r < 0 || !step->between)
		return r < 0 ? r : start_interval(&pcie->layout);
	for (size_t i = 0; i < pcie->layout.count; i++)
		pcie->layout.counters[i].after = span_of("");
	return 0;
}

static int pcie_finish(void *state, struct import *import)
{
	struct pcie *pcie = state;

	rows_flush(pcie->samples);
	rows_flush(pcie->counts);
	doubts_store(&pcie->doubts, import, pcie->now_ns);
	totals_finish(&pcie->totals, import);
	return devices_store(&pcie->devices, import, pcie->now_ns);
}

static void pcie_free(void *state)
{
	struct pcie *pcie = state;

	rows_free(pcie->samples);
	rows_free(pcie->counts);
	kernel_bytes_free(&pcie->kernel_bytes);
	totals_free(&pcie->totals);
	devices_forget(&pcie->devices);
	doubts_free(&pcie->doubts);
	layout_free(&pcie->layout);
	pcie_machine_free(&pcie->machine);
}

static const char schema[] = {
#include "analyze/sources/pcie/schema.sql.inc"
};

const struct model pcie_model = {
	.source = SOURCE_PCIE,
	.schema = schema,
	.size = sizeof(struct pcie),
	.start = pcie_start,
	.step = pcie_step,
	.finish = pcie_finish,
	.free = pcie_free,
};
