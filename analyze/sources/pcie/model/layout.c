#include "analyze/sources/pcie/model/layout.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static const char *const mapping_names[] = {
	[PCIE_UNMAPPED] = NULL,
	[PCIE_MAPPED_BY_KERNEL] = "kernel",
	[PCIE_MAPPED_BY_RANK] = "assumed",
	[PCIE_MAPPED_BY_USER] = "map",
};

/* The counters of one unit, while those that it lacks are added. */
struct audit {
	struct layout *layout;
	const struct pcie_unit *unit;
	size_t first, end;
};

static struct counter *add_counter(struct layout *layout, const struct pcie_meaning *meaning)
{
	if (array_reserve(layout->counters, layout->capacity, layout->count + 1) < 0)
		return NULL;
	layout->counters[layout->count] = (struct counter){ *meaning };
	return &layout->counters[layout->count++];
}

static int add_recorded(struct layout *layout, const struct pcie_machine *machine)
{
	const struct entry *entry;
	struct group_note note;

	snapshot_each(entry, machine->snapshot, GROUP_NOTE) {
		struct buffer record = { 0 };
		struct pcie_meaning meaning;
		struct counter *counter;

		if (entry->kind != RECORD_NOTE ||
		    group_note_parse(buffer_span(&entry->data), &note) < 0 ||
		    !pcie_decode(machine, &note, &meaning))
			continue;
		counter = add_counter(layout, &meaning);
		if (!counter)
			return -ENOMEM;
		buffer_printf(&record, GROUP_COUNTS "%s", entry->name + strlen(GROUP_NOTE));
		counter->record = record.data;
		counter->attr = note.events[0].attr;
		if (record.failed)
			return -ENOMEM;
	}
	return 0;
}

/* What is whole comes before its parts. */
static int compare_counters(const void *left, const void *right)
{
	const struct counter *x = left, *y = right;
	const struct pcie_meaning *a = &x->meaning, *b = &y->meaning;

	if (a->unit != b->unit)
		return a->unit < b->unit ? -1 : 1;
	if (a->target.root_port != b->target.root_port)
		return a->target.root_port < b->target.root_port ? -1 : 1;
	if (a->target.device != b->target.device)
		return a->target.device < b->target.device ? -1 : 1;
	if (a->target.ways != b->target.ways)
		return a->target.ways < b->target.ways ? -1 : 1;
	return strcmp(x->record ? x->record : "", y->record ? y->record : "");
}

static void sort_counters(struct layout *layout)
{
	if (layout->count)
		qsort(layout->counters, layout->count, sizeof(*layout->counters), compare_counters);
}

static bool meet(int64_t a, int64_t b)
{
	return a == b || a == PCI_NONE || b == PCI_NONE;
}

/* The ways of @target in which one of these counters has some of its bytes. */
static unsigned counted_ways(const struct audit *audit, const struct pcie_target *target)
{
	unsigned ways = 0;

	for (size_t i = audit->first; i < audit->end; i++) {
		const struct pcie_target *other = &audit->layout->counters[i].meaning.target;

		if (meet(other->root_port, target->root_port) &&
		    meet(other->device, target->device))
			ways |= other->ways;
	}
	return ways & target->ways;
}

/* The recorder opens none that overlap, but a recording can be written by hand. */
static void drop_repeats(struct layout *layout)
{
	struct audit kept = { layout };

	for (size_t i = 0; i < layout->count; i++) {
		struct counter counter = layout->counters[i];

		if (counter.meaning.unit != kept.unit) {
			kept.unit = counter.meaning.unit;
			kept.first = kept.end;
		}
		if (counted_ways(&kept, &counter.meaning.target))
			free(counter.record);
		else
			layout->counters[kept.end++] = counter;
	}
	layout->count = kept.end;
}

static int add_if_missing(const struct pcie_target *target, void *arg)
{
	const struct audit *audit = arg;
	struct pcie_meaning meaning = { audit->unit, *target };

	meaning.target.ways &= ~counted_ways(audit, target);
	return !meaning.target.ways || add_counter(audit->layout, &meaning) ? 0 : -ENOMEM;
}

/* Whatever the recorder should have opened and did not gets a row too, which stays unknown. */
static int add_missing(struct layout *layout, const struct pcie_machine *machine)
{
	struct audit audit = { layout };
	size_t recorded = layout->count;
	int r = 0;

	for (size_t i = 0; !r && i < machine->units.count; i++) {
		enum pcie_level level = PCIE_LEVEL_STACK;

		audit.unit = &machine->units.items[i];
		audit.first = audit.end;
		while (audit.end < recorded &&
		       layout->counters[audit.end].meaning.unit == audit.unit) {
			const struct pcie_target *target =
				&layout->counters[audit.end++].meaning.target;

			if (target->device != PCI_NONE)
				level = PCIE_LEVEL_DEVICE;
			else if (target->root_port != PCI_NONE)
				level = MAX(level, PCIE_LEVEL_PORT);
		}
		r = pcie_plan(machine, audit.unit, level, add_if_missing, &audit);
	}
	return r;
}

static int find_stretches(struct layout *layout)
{
	for (size_t i = 0; i < layout->count; i++) {
		const struct pcie_meaning *now = &layout->counters[i].meaning;
		const struct pcie_meaning *before = &layout->counters[i ? i - 1 : 0].meaning;

		if (array_reserve(layout->links, layout->link_capacity, layout->link_count + 1) <
			    0 ||
		    array_reserve(layout->dies, layout->die_capacity, layout->die_count + 1) < 0)
			return -ENOMEM;
		if (!i || now->unit != before->unit ||
		    now->target.root_port != before->target.root_port)
			layout->links[layout->link_count++].first = i;
		if (!i || now->unit->die != before->unit->die ||
		    now->unit->family != before->unit->family)
			layout->dies[layout->die_count++].first = i;
		layout->links[layout->link_count - 1].last = i;
		layout->dies[layout->die_count - 1].last = i;
	}
	return 0;
}

int64_t counter_root_port(const struct pcie_machine *machine, const struct counter *counter)
{
	if (counter->meaning.target.root_port != PCI_NONE)
		return counter->meaning.target.root_port;
	return pci_only_port(pci_below_bus(&machine->tree, counter->meaning.unit->root_bus));
}

struct pci_run counter_link_members(const struct pcie_machine *machine,
				    const struct counter *counter)
{
	struct pcie_target link = { counter->meaning.target.root_port, PCI_NONE };

	return pcie_members(machine, counter->meaning.unit, &link);
}

static int64_t counter_device(const struct pcie_machine *machine, const struct counter *counter)
{
	int64_t only;

	pci_endpoints(pcie_members(machine, counter->meaning.unit, &counter->meaning.target),
		      &only);
	return only;
}

struct link_facts {
	int64_t root_port, device, members;
	struct span slot;
	struct buffer labels;
};

static struct link_facts describe_link(const struct pcie_machine *machine,
				       const struct pci_slots *slots, const struct counter *first)
{
	struct link_facts link = { counter_root_port(machine, first) };
	struct pci_run members = counter_link_members(machine, first);
	struct pci_run below = pci_below_port(&machine->tree, link.root_port);

	link.members = pci_endpoints(members, &link.device);
	if (first->meaning.unit->root_bus == PCI_NONE)
		link.members = UNKNOWN;
	pci_labels(&link.labels, machine->snapshot, members);
	/* Slots further down belong to a switch, and stand for the link only if it has one device.
	 */
	if (below.begin != below.end)
		link.slot = pci_slot(slots, &machine->tree, below.begin);
	if (!link.slot.data)
		link.slot = pci_slot(slots, &machine->tree, pci_find(&machine->tree, link.device));
	return link;
}

static void sign(struct layout *layout, const struct pcie_machine *machine,
		 const struct pci_slots *slots)
{
	for (size_t i = 0; i < layout->count; i++) {
		const struct pcie_meaning *m = &layout->counters[i].meaning;

		buffer_printf(&layout->signature,
			      "%s %d %d %d %" PRIx64 " %" PRIx64 " %" PRIx64 " %u %d\n",
			      m->unit->pmu, m->unit->socket, m->unit->die, m->unit->mapping,
			      m->unit->root_bus, m->target.root_port, m->target.device,
			      m->target.ways, m->len_mode);
	}
	for (size_t i = 0; i < layout->link_count; i++) {
		struct link_facts link =
			describe_link(machine, slots, &layout->counters[layout->links[i].first]);

		buffer_printf(&layout->signature, "%" PRIx64 " %" PRIx64 " %" PRIx64 " %.*s %s\n",
			      link.root_port, link.device, link.members, SPAN_ARGS(link.slot),
			      buffer_text(&link.labels));
		layout->signature.failed |= link.labels.failed;
		buffer_free(&link.labels);
	}
}

int layout_load(struct layout *layout, const struct pcie_machine *machine,
		const struct pci_slots *slots)
{
	int r = add_recorded(layout, machine);

	if (r < 0)
		return r;
	sort_counters(layout);
	drop_repeats(layout);
	r = add_missing(layout, machine);
	sort_counters(layout);
	if (!r)
		r = find_stretches(layout);
	for (size_t i = 0; !r && i < layout->count; i++)
		if (layout->counters[i].record)
			r = map_put(&layout->by_record, span_of(layout->counters[i].record),
				    &layout->counters[i]);
	if (!r)
		sign(layout, machine, slots);
	return layout->signature.failed ? -ENOMEM : r;
}

static void store_counter(const struct layout *layout, const struct pcie_machine *machine,
			  size_t position, struct import *import)
{
	const struct counter *counter = &layout->counters[position];
	const struct pcie_meaning *meaning = &counter->meaning;
	const struct pcie_unit *unit = meaning->unit;
	struct pci_name bus = pci_bus_name(unit->root_bus);
	struct pci_name port = pci_address_name(counter_root_port(machine, counter));
	struct pci_name device = pci_address_name(counter_device(machine, counter));

	for (unsigned way = 0; way < PCIE_WAYS; way++)
		if (meaning->target.ways & 1U << way)
			db_run(import->db,
			       "INSERT INTO stored_pcie_targets "
			       "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
			       INT(import->recording), INT(layout->id), INT(position), INT(way),
			       TEXT(unit->family->ways[way].direction), known_number(unit->socket),
			       INT(unit->die), TEXT(unit->pmu), known_name(&bus), known_name(&port),
			       known_name(&device),
			       TEXT(counter->record ? pcie_len_mode_name(meaning->len_mode) : NULL),
			       TEXT(mapping_names[unit->mapping]));
}

static void store_link(const struct layout *layout, const struct pcie_machine *machine,
		       const struct pci_slots *slots, struct stretch stretch, struct import *import)
{
	const struct pcie_unit *unit = layout->counters[stretch.first].meaning.unit;
	struct link_facts link = describe_link(machine, slots, &layout->counters[stretch.first]);
	struct pci_name bus = pci_bus_name(unit->root_bus);
	struct pci_name port = pci_address_name(link.root_port);
	struct pci_name device = pci_address_name(link.device);

	for (int to_host = 0; to_host < PCIE_FLOWS; to_host++)
		db_run(import->db,
		       "INSERT INTO stored_pcie_links "
		       "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		       INT(import->recording), INT(layout->id), INT(stretch.first), INT(to_host),
		       INT(stretch.last), TEXT(to_host ? "to_host" : "to_device"),
		       known_number(unit->socket), INT(unit->die), TEXT(unit->pmu),
		       known_name(&bus), known_name(&port), known_name(&device), SPAN(link.slot),
		       TEXT(link.labels.data), INT(link.members),
		       TEXT(mapping_names[unit->mapping]));
	buffer_free(&link.labels);
}

static void store_die(const struct layout *layout, struct stretch stretch, struct import *import)
{
	const struct pcie_unit *unit = layout->counters[stretch.first].meaning.unit;

	for (unsigned way = 0; way < PCIE_WAYS; way++)
		if (unit->family->ways[way].direction)
			db_run(import->db,
			       "INSERT INTO stored_pcie_dies VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
			       INT(import->recording), INT(layout->id), INT(stretch.first),
			       INT(way), INT(stretch.last), TEXT(unit->family->ways[way].direction),
			       known_number(unit->socket), INT(unit->die));
}

void layout_store(const struct layout *layout, const struct pcie_machine *machine,
		  const struct pci_slots *slots, struct import *import)
{
	for (size_t i = 0; i < layout->count; i++)
		store_counter(layout, machine, i, import);
	for (size_t i = 0; i < layout->link_count; i++)
		store_link(layout, machine, slots, layout->links[i], import);
	for (size_t i = 0; i < layout->die_count; i++)
		store_die(layout, layout->dies[i], import);
}

void layout_free(struct layout *layout)
{
	for (size_t i = 0; i < layout->count; i++) {
		free(layout->counters[i].record);
		buffer_free(&layout->counters[i].before);
	}
	free(layout->counters);
	map_free(&layout->by_record, NULL);
	free(layout->links);
	free(layout->dies);
	buffer_free(&layout->signature);
	*layout = (struct layout){ 0 };
}
