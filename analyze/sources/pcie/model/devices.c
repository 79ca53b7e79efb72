#include "analyze/sources/pcie/model/devices.h"

#include <math.h>
#include <stdlib.h>

/*
 * A link is under load when it carries this share of its capacity at its present speed and width.
 */
#define LOAD_SHARE 0.05
/* That share of the slowest possible link, one lane at 2.5 GT/s. Less traffic loads no link. */
#define LEAST_LOAD_BYTES_PER_S (250e6 * LOAD_SHARE)

struct pcie_device {
	struct pci_function function;
	struct buffer driver, label, slot, pmu;
	int socket, die;
	bool slows_when_idle;
	unsigned generation;	   /* of the last update that found it */
	int64_t first_ns, gone_ns; /* gone_ns is UNKNOWN while it is there */

	struct pci_link now;	       /* unknown while it is asleep */
	struct pci_link best;	       /* the reading that the view shows */
	struct pci_link max, port_max; /* what the device, and the port above it, can do */
	int64_t loaded_ns; /* when @best was seen under load; UNKNOWN if there was no load yet */
};

static void device_free(void *pointer)
{
	struct pcie_device *device = pointer;

	buffer_free(&device->driver);
	buffer_free(&device->label);
	buffer_free(&device->slot);
	buffer_free(&device->pmu);
	free(device);
}

static struct value known_text(const struct buffer *text)
{
	return TEXT(text->size ? text->data : NULL);
}

static struct value known_real(double value)
{
	return REAL(value > 0 ? value : NAN);
}

static int64_t is_degraded(const struct pcie_device *device)
{
	if (device->loaded_ns == UNKNOWN || !device->max.width)
		return UNKNOWN;
	return pci_link_bytes_per_s(device->best) <
	       pci_link_bytes_per_s(pci_link_common(device->max, device->port_max));
}

static void store_device(const struct pcie_device *d, struct import *import, int64_t now_ns)
{
	const struct pci_function *f = &d->function;
	struct pci_name address = pci_address_name(f->address), bus = pci_bus_name(f->root_bus);
	struct pci_name port = pci_address_name(f->root_port);

	db_run(import->db,
	       "INSERT INTO stored_pcie_devices (recording, address, vendor_id, device_id, class, "
	       "driver, label, slot, socket, die, pmu, root_bus, root_port, link_bytes_per_s, "
	       "max_link_bytes_per_s, link_gt_per_s, link_width, max_link_gt_per_s, "
	       "max_link_width, slot_link_bytes_per_s, link_loaded_ns, link_degraded, first_ns, "
	       "last_ns) VALUES "
	       "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(import->recording), known_name(&address), known_number(f->vendor),
	       known_number(f->device), known_number(f->class), known_text(&d->driver),
	       known_text(&d->label), known_text(&d->slot), known_number(d->socket),
	       known_number(d->die), known_text(&d->pmu), known_name(&bus), known_name(&port),
	       known_real(pci_link_bytes_per_s(d->best)), known_real(pci_link_bytes_per_s(d->max)),
	       known_real(d->best.gt_per_s), INT(d->best.width ? d->best.width : UNKNOWN),
	       known_real(d->max.gt_per_s), INT(d->max.width ? d->max.width : UNKNOWN),
	       known_real(pci_link_bytes_per_s(d->port_max)), INT(d->loaded_ns),
	       INT(is_degraded(d)), INT(d->first_ns),
	       INT(d->gone_ns == UNKNOWN ? now_ns : d->gone_ns));
}

/*
 * A device that is removed and comes back keeps its row. One with another vendor or device id at
 * the same address gets a new row.
 */
static struct pcie_device *find_or_add(struct pcie_devices *devices,
				       const struct pci_function *function, struct import *import,
				       int64_t now_ns)
{
	struct pcie_device *device = map_get(&devices->by_address, MAP_KEY(function->address));

	if (device && device->function.vendor == function->vendor &&
	    device->function.device == function->device)
		return device;
	if (device) {
		store_device(device, import, now_ns);
		device_free(map_remove(&devices->by_address, MAP_KEY(function->address)));
	}
	device = allocate(sizeof(*device));
	*device = (struct pcie_device){ *function, .first_ns = now_ns, .loaded_ns = UNKNOWN };
	map_put(&devices->by_address, MAP_KEY(device->function.address), device);
	return device;
}

/*
 * Graphics cards (class 0x03) and accelerators (0x12) slow their link when they are idle. The class
 * of function 0 decides, so that a card's audio and USB functions count too.
 */
static bool slows_when_idle(const struct pci_tree *tree, const struct pci_function *function)
{
	const struct pci_function *main_function = pci_find(tree, function->address & ~INT64_C(7));
	int kind = (main_function ? main_function : function)->class / 0x10000;

	return kind == 0x03 || kind == 0x12;
}

static void describe_device(struct pcie_device *device, const struct pcie_machine *machine,
			    const struct pci_slots *slots, const struct pci_function *function)
{
	const struct pcie_unit *unit =
		pcie_unit_above(machine, function->root_bus, function->root_port);
	const struct die *die = pcie_die_of_bus(machine, function->root_bus);
	/* On HiSilicon, `die` is the id of an I/O die (SICL), which only a PMU's name gives. */
	bool by_node =
		die && (!machine->units.count || machine->units.items[0].family != &pcie_hisilicon);

	device->function = *function;
	device->socket = unit ? unit->socket : die ? die->socket : -1;
	device->die = unit ? unit->die : by_node ? die->number : -1;
	device->slows_when_idle = slows_when_idle(&machine->tree, function);
	device->gone_ns = UNKNOWN;
	buffer_clear(&device->label);
	pci_label(&device->label, machine->snapshot, function);
	buffer_set(&device->driver, pci_driver(machine->snapshot, function->address));
	buffer_set(&device->slot, pci_slot(slots, &machine->tree, function));
	buffer_set(&device->pmu, span_of(unit ? unit->pmu : ""));
}

void pcie_devices_update(struct pcie_devices *devices, const struct pcie_machine *machine,
			 const struct pci_slots *slots, struct import *import, int64_t now_ns)
{
	struct pcie_device *device;
	size_t cursor = 0;

	devices->generation++;
	for (size_t i = 0; i < machine->tree.functions.count; i++) {
		const struct pci_function *function = &machine->tree.functions.items[i];

		if (function->role != PCI_ENDPOINT)
			continue;
		device = find_or_add(devices, function, import, now_ns);
		describe_device(device, machine, slots, function);
		device->generation = devices->generation;
	}
	while ((device = map_next(&devices->by_address, &cursor)))
		if (device->generation != devices->generation && device->gone_ns == UNKNOWN)
			device->gone_ns = now_ns;
	pcie_devices_update_links(devices, machine->snapshot);
}

static void keep_known(struct pci_link *kept, struct pci_link link)
{
	if (link.width)
		*kept = link;
}

static bool is_better(struct pci_link a, struct pci_link b)
{
	return pci_link_bytes_per_s(a) > pci_link_bytes_per_s(b);
}

void pcie_devices_update_links(struct pcie_devices *devices, const struct snapshot *snapshot)
{
	struct pcie_device *device;
	size_t cursor = 0;

	while ((device = map_next(&devices->by_address, &cursor))) {
		int64_t address = device->function.address;

		if (device->gone_ns != UNKNOWN)
			continue;
		device->now = pci_link_load(snapshot, address, "current");
		if (device->loaded_ns == UNKNOWN && is_better(device->now, device->best))
			device->best = device->now;
		if (!pci_is_awake(snapshot, address))
			device->now = (struct pci_link){ 0 };
		keep_known(&device->max, pci_link_load(snapshot, address, "max"));
		keep_known(&device->port_max,
			   pci_link_load(snapshot, device->function.parent, "max"));
	}
}

static bool is_one_card(struct pci_range members)
{
	const struct pci_function *first = NULL;

	for (const struct pci_function *f = members.begin; f != members.end; f++) {
		if (f->role != PCI_ENDPOINT)
			continue;
		if (!first)
			first = f;
		if (f->parent != first->parent)
			return false;
	}
	return true;
}

void pcie_devices_note_load(struct pcie_devices *devices, struct pci_range members,
			    double bytes_per_s, int64_t t_ns)
{
	if (!(bytes_per_s >= LEAST_LOAD_BYTES_PER_S))
		return;
	for (const struct pci_function *f = members.begin; f != members.end; f++) {
		struct pcie_device *device =
			f->role == PCI_ENDPOINT && f->parent != PCI_NONE
				? map_get(&devices->by_address, MAP_KEY(f->address))
				: NULL;

		if (!device || !device->now.width ||
		    bytes_per_s < LOAD_SHARE * pci_link_bytes_per_s(device->now) ||
		    (device->loaded_ns != UNKNOWN && !is_better(device->now, device->best)))
			continue;
		/*
		 * If several cards share the counter, the traffic may be another card's while this
		 * one idles at a low speed. That must not count as a slow link under load.
		 */
		if (device->slows_when_idle && !is_one_card(members) &&
		    is_better(pci_link_common(device->max, device->port_max), device->now))
			continue;
		device->best = device->now;
		device->loaded_ns = t_ns;
	}
}

static int compare_devices(const void *left, const void *right)
{
	const struct pcie_device *const *a = left, *const *b = right;

	return ((*a)->function.address > (*b)->function.address) -
	       ((*a)->function.address < (*b)->function.address);
}

void pcie_devices_store(struct pcie_devices *devices, struct import *import, int64_t now_ns)
{
	size_t count = devices->by_address.count, cursor = 0;
	struct pcie_device **sorted = allocate((count + 1) * sizeof(*sorted));

	for (size_t i = 0; i < count; i++)
		sorted[i] = map_next(&devices->by_address, &cursor);
	qsort(sorted, count, sizeof(*sorted), compare_devices);
	for (size_t i = 0; i < count; i++)
		store_device(sorted[i], import, now_ns);
	free(sorted);
}

void pcie_devices_free(struct pcie_devices *devices)
{
	map_free(&devices->by_address, device_free);
}
