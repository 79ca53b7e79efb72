#include "analyze/sources/pcie/model/layout.h"

#include <inttypes.h>
#include <stdlib.h>

static const char *const mapping_names[] = {
	[PCIE_UNMAPPED] = NULL,
	[PCIE_MAPPED_BY_KERNEL] = "kernel",
	[PCIE_MAPPED_BY_RANK] = "assumed",
	[PCIE_MAPPED_BY_USER] = "map",
};

/* The counters of one unit: those at the positions from @first up to, but not including, @end. */
struct pcie_unit_counters {
	struct pcie_layout *layout;
	const struct pcie_unit *unit;
	size_t first, end;
};

static struct pcie_counter *add_counter(struct pcie_layout *layout,
					const struct pcie_meaning *meaning)
{
	struct pcie_counter *counter = APPEND(layout->counters);

	*counter = (struct pcie_counter){ *meaning };
	return counter;
}

static void add_recorded(struct pcie_layout *layout, const struct pcie_machine *machine)
{
	const struct entry *entry;
	struct group_note note;

	snapshot_each(entry, machine->snapshot, GROUP_NOTE) {
		struct buffer record = { 0 };
		struct pcie_meaning meaning;
		struct pcie_counter *counter;

		if (entry->kind != RECORD_NOTE ||
		    group_note_parse(buffer_span(&entry->data), &note) < 0 ||
		    !pcie_decode(machine, &note, &meaning))
			continue;
		counter = add_counter(layout, &meaning);
		buffer_printf(&record, GROUP_COUNTS "%s", entry->name + strlen(GROUP_NOTE));
		counter->record = record.data;
		counter->attr = note.events[0].attr;
	}
}

/* PCI_NONE sorts first, so a whole stack precedes its ports, and a whole port its devices. */
static int compare_counters(const void *left, const void *right)
{
	const struct pcie_counter *x = left, *y = right;
	const struct pcie_meaning *a = &x->meaning, *b = &y->meaning;

	if (a->unit != b->unit)
		return a->unit < b->unit ? -1 : 1;
	if (a->target.root_port != b->target.root_port)
		return a->target.root_port < b->target.root_port ? -1 : 1;
	if (a->target.device != b->target.device)
		return a->target.device < b->target.device ? -1 : 1;
	if (a->target.peer != b->target.peer)
		return a->target.peer ? 1 : -1;
	if (a->target.ways != b->target.ways)
		return a->target.ways < b->target.ways ? -1 : 1;
	return strcmp(x->record ? x->record : "", y->record ? y->record : "");
}

static void sort_counters(struct pcie_layout *layout)
{
	if (layout->counters.count)
		qsort(layout->counters.items, layout->counters.count,
		      sizeof(*layout->counters.items), compare_counters);
}

/* In a target, PCI_NONE stands for every port or every device. */
static bool addresses_overlap(int64_t a, int64_t b)
{
	return a == b || a == PCI_NONE || b == PCI_NONE;
}

/* The ways in which one of the unit's counters already counts some of @target's bytes. */
static unsigned counted_ways(const struct pcie_unit_counters *own, const struct pcie_target *target)
{
	unsigned ways = 0;

	for (size_t i = own->first; i < own->end; i++) {
		const struct pcie_target *other = &own->layout->counters.items[i].meaning.target;

		if (other->peer == target->peer &&
		    addresses_overlap(other->root_port, target->root_port) &&
		    addresses_overlap(other->device, target->device))
			ways |= other->ways;
	}
	return ways & target->ways;
}

/*
 * Drops each counter that overlaps an earlier one, so that no byte is counted twice. The recorder
 * never opens such groups, but a recording can be written by hand.
 */
static void drop_overlapping(struct pcie_layout *layout)
{
	struct pcie_unit_counters kept = { layout };

	for (size_t i = 0; i < layout->counters.count; i++) {
		struct pcie_counter counter = layout->counters.items[i];

		if (counter.meaning.unit != kept.unit) {
			kept.unit = counter.meaning.unit;
			kept.first = kept.end;
		}
		if (counted_ways(&kept, &counter.meaning.target))
			free(counter.record);
		else
			layout->counters.items[kept.end++] = counter;
	}
	layout->counters.count = kept.end;
}

static int add_if_missing(const struct pcie_target *target, void *arg)
{
	const struct pcie_unit_counters *own = arg;
	struct pcie_meaning meaning = { own->unit, *target };

	meaning.target.ways &= ~counted_ways(own, target);
	if (meaning.target.ways)
		add_counter(own->layout, &meaning);
	return 0;
}

/*
 * Adds a counter for each target that the recorder should have opened and did not. Its rows are
 * unknown. Each unit is planned at the finest level at which it has a recorded counter.
 */
static void add_missing(struct pcie_layout *layout, const struct pcie_machine *machine)
{
	struct pcie_unit_counters own = { layout };
	size_t recorded = layout->counters.count;

	for (size_t i = 0; i < machine->units.count; i++) {
		enum pcie_level level = PCIE_LEVEL_STACK;
		bool peer = false;

		own.unit = &machine->units.items[i];
		own.first = own.end;
		while (own.end < recorded &&
		       layout->counters.items[own.end].meaning.unit == own.unit) {
			const struct pcie_target *target =
				&layout->counters.items[own.end++].meaning.target;

			peer |= target->peer;
			if (target->device != PCI_NONE)
				level = PCIE_LEVEL_DEVICE;
			else if (target->root_port != PCI_NONE)
				level = MAX(level, PCIE_LEVEL_PORT);
		}
		pcie_plan(machine, own.unit, level, peer, add_if_missing, &own);
	}
}

static void find_ranges(struct pcie_layout *layout)
{
	for (size_t i = 0; i < layout->counters.count; i++) {
		const struct pcie_meaning *now = &layout->counters.items[i].meaning;
		const struct pcie_meaning *before = &layout->counters.items[i ? i - 1 : 0].meaning;

		if (!i || now->unit != before->unit ||
		    now->target.root_port != before->target.root_port)
			APPEND(layout->links)->first = i;
		if (!i || now->unit->die != before->unit->die)
			APPEND(layout->dies)->first = i;
		layout->links.items[layout->links.count - 1].last = i;
		layout->dies.items[layout->dies.count - 1].last = i;
	}
}

int64_t pcie_counter_root_port(const struct pcie_machine *machine,
			       const struct pcie_counter *counter)
{
	if (counter->meaning.target.root_port != PCI_NONE)
		return counter->meaning.target.root_port;
	return pci_only_port(pci_below_bus(&machine->tree, counter->meaning.unit->root_bus));
}

struct pci_range pcie_counter_link_members(const struct pcie_machine *machine,
					   const struct pcie_counter *counter)
{
	struct pcie_target link = { counter->meaning.target.root_port, PCI_NONE };

	return pcie_members(machine, counter->meaning.unit, &link);
}

static int64_t counter_device(const struct pcie_machine *machine,
			      const struct pcie_counter *counter)
{
	int64_t only;

	pci_endpoints(pcie_members(machine, counter->meaning.unit, &counter->meaning.target),
		      &only);
	return only;
}

struct pcie_link_facts {
	int64_t root_port, device, members;
	struct span slot;
	struct buffer labels;
};

static struct pcie_link_facts describe_link(const struct pcie_machine *machine,
					    const struct pci_slots *slots,
					    const struct pcie_counter *first)
{
	struct pcie_link_facts link = { pcie_counter_root_port(machine, first) };
	struct pci_range members = pcie_counter_link_members(machine, first);
	struct pci_range below = pci_below_port(&machine->tree, link.root_port);

	link.members = pci_endpoints(members, &link.device);
	if (first->meaning.unit->root_bus == PCI_NONE)
		link.members = UNKNOWN;
	pci_labels(&link.labels, machine->snapshot, members);
	/*
	 * A link is named after the slot directly below its root port. A slot further down belongs
	 * to a switch, and names the link only if the link has a single device.
	 */
	if (below.begin != below.end)
		link.slot = pci_slot(slots, &machine->tree, below.begin);
	if (!link.slot.data)
		link.slot = pci_slot(slots, &machine->tree, pci_find(&machine->tree, link.device));
	return link;
}

static void write_signature(struct pcie_layout *layout, const struct pcie_machine *machine,
			    const struct pci_slots *slots)
{
	for (size_t i = 0; i < layout->counters.count; i++) {
		const struct pcie_meaning *m = &layout->counters.items[i].meaning;

		buffer_printf(&layout->signature,
			      "%s %d %d %d %" PRIx64 " %" PRIx64 " %" PRIx64 " %u %d %d\n",
			      m->unit->pmu, m->unit->socket, m->unit->die, m->unit->mapping,
			      m->unit->root_bus, m->target.root_port, m->target.device,
			      m->target.ways, m->target.peer, m->len_mode);
	}
	for (size_t i = 0; i < layout->links.count; i++) {
		struct pcie_link_facts link = describe_link(
			machine, slots, &layout->counters.items[layout->links.items[i].first]);

		buffer_printf(&layout->signature, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %.*s %s\n",
			      link.root_port, link.device, link.members, SPAN_ARGS(link.slot),
			      buffer_text(&link.labels));
		buffer_free(&link.labels);
	}
}

void pcie_layout_load(struct pcie_layout *layout, const struct pcie_machine *machine,
		      const struct pci_slots *slots)
{
	add_recorded(layout, machine);
	sort_counters(layout);
	drop_overlapping(layout);
	add_missing(layout, machine);
	sort_counters(layout);
	find_ranges(layout);
	for (size_t i = 0; i < layout->counters.count; i++) {
		struct pcie_counter *counter = &layout->counters.items[i];

		if (counter->record)
			map_put(&layout->by_record, span_of(counter->record), counter);
	}
	write_signature(layout, machine, slots);
}

static void store_counter(const struct pcie_layout *layout, const struct pcie_machine *machine,
			  size_t position, struct import *import)
{
	const struct pcie_counter *counter = &layout->counters.items[position];
	const struct pcie_meaning *meaning = &counter->meaning;
	const struct pcie_unit *unit = meaning->unit;
	struct pci_name bus = pci_bus_name(unit->root_bus);
	struct pci_name port = pci_address_name(pcie_counter_root_port(machine, counter));
	struct pci_name device = pci_address_name(counter_device(machine, counter));

	for (unsigned way = 0; way < PCIE_WAYS; way++)
		if (meaning->target.ways & 1U << way)
			db_run(import->db,
			       "INSERT INTO stored_pcie_targets (recording, layout, position, way, "
			       "direction, socket, die, pmu, root_bus, root_port, device, len_mode, "
			       "mapping) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			       INT(import->recording), INT(layout->id), INT(position), INT(way),
			       TEXT(pcie_way_events(unit, meaning->target.peer, way)->direction),
			       known_number(unit->socket), INT(unit->die), TEXT(unit->pmu),
			       known_name(&bus), known_name(&port), known_name(&device),
			       TEXT(counter->record ? pcie_len_mode_name(meaning->len_mode) : NULL),
			       TEXT(mapping_names[unit->mapping]));
}

static void store_link(const struct pcie_layout *layout, const struct pcie_machine *machine,
		       const struct pci_slots *slots, struct pcie_counter_range range,
		       struct import *import)
{
	const struct pcie_unit *unit = layout->counters.items[range.first].meaning.unit;
	struct pcie_link_facts link =
		describe_link(machine, slots, &layout->counters.items[range.first]);
	struct pci_name bus = pci_bus_name(unit->root_bus);
	struct pci_name port = pci_address_name(link.root_port);
	struct pci_name device = pci_address_name(link.device);

	for (int to_host = 0; to_host < PCIE_FLOWS; to_host++)
		db_run(import->db,
		       "INSERT INTO stored_pcie_links (recording, layout, first, to_host, last, flow, "
		       "socket, die, pmu, root_bus, root_port, device, slot, labels, members, mapping) "
		       "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		       INT(import->recording), INT(layout->id), INT(range.first), INT(to_host),
		       INT(range.last), TEXT(to_host ? "to_host" : "to_device"),
		       known_number(unit->socket), INT(unit->die), TEXT(unit->pmu),
		       known_name(&bus), known_name(&port), known_name(&device), SPAN(link.slot),
		       TEXT(link.labels.data), INT(link.members),
		       TEXT(mapping_names[unit->mapping]));
	buffer_free(&link.labels);
}

static void store_die(const struct pcie_layout *layout, struct pcie_counter_range range,
		      struct import *import)
{
	const struct pcie_unit *unit = layout->counters.items[range.first].meaning.unit;

	for (unsigned way = 0; way < PCIE_WAYS; way++)
		if (unit->family->ways[way].direction)
			db_run(import->db,
			       "INSERT INTO stored_pcie_dies (recording, layout, first, way, last, "
			       "direction, socket, die) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			       INT(import->recording), INT(layout->id), INT(range.first), INT(way),
			       INT(range.last), TEXT(unit->family->ways[way].direction),
			       known_number(unit->socket), INT(unit->die));
}

void pcie_layout_store(const struct pcie_layout *layout, const struct pcie_machine *machine,
		       const struct pci_slots *slots, struct import *import)
{
	for (size_t i = 0; i < layout->counters.count; i++)
		store_counter(layout, machine, i, import);
	for (size_t i = 0; i < layout->links.count; i++)
		store_link(layout, machine, slots, layout->links.items[i], import);
	for (size_t i = 0; i < layout->dies.count; i++)
		store_die(layout, layout->dies.items[i], import);
}

void pcie_layout_free(struct pcie_layout *layout)
{
	for (size_t i = 0; i < layout->counters.count; i++) {
		free(layout->counters.items[i].record);
		buffer_free(&layout->counters.items[i].before);
	}
	free(layout->counters.items);
	map_free(&layout->by_record, NULL);
	free(layout->links.items);
	free(layout->dies.items);
	buffer_free(&layout->signature);
	*layout = (struct pcie_layout){ 0 };
}
