#include "analyze/sources/pcie/model/devices.h"

#include <math.h>
#include <stdlib.h>

struct pcie_device {
	struct pci_function function;
	struct buffer driver, label, slot, pmu;
	struct buffer name; /* its last label that named a disk or an interface */
	double line_bytes_per_s;
	bool is_virtual;
	int socket, die;
	unsigned generation;	   /* of the last update that found it */
	int64_t first_ns, gone_ns; /* gone_ns is UNKNOWN while it is there */
};

static void device_free(void *pointer)
{
	struct pcie_device *device = pointer;

	buffer_free(&device->driver);
	buffer_free(&device->label);
	buffer_free(&device->name);
	buffer_free(&device->slot);
	buffer_free(&device->pmu);
	free(device);
}

static void store_device(const struct pcie_devices *devices, const struct pcie_device *d,
			 struct import *import, int64_t now_ns)
{
	const struct pci_function *f = &d->function;
	struct pcie_link_summary link = pcie_links_summary(&devices->links, f->link_port);
	struct pci_name link_port = pci_address_name(f->link_port);
	struct pci_name address = pci_address_name(f->address), bus = pci_bus_name(f->root_bus);
	struct pci_name port = pci_address_name(f->root_port);

	db_run(import->db,
	       "INSERT INTO stored_pcie_devices (recording, address, vendor_id, device_id, class, "
	       "driver, label, slot, socket, die, pmu, root_bus, root_port, link_bytes_per_s, "
	       "max_link_bytes_per_s, link_gt_per_s, link_width, max_link_gt_per_s, "
	       "max_link_width, slot_link_bytes_per_s, link_loaded_ns, link_degraded, first_ns, "
	       "last_ns, link_port, line_bytes_per_s) VALUES "
	       "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
	       INT(import->recording), known_name(&address), known_number(f->vendor),
	       known_number(f->device), known_number(f->class), known_text(&d->driver),
	       known_text(&d->label), known_text(&d->slot), known_number(d->socket),
	       known_number(d->die), known_text(&d->pmu), known_name(&bus), known_name(&port),
	       known_real(pci_link_bytes_per_s(link.shown)),
	       known_real(pci_link_bytes_per_s(link.device_max)), known_real(link.shown.gt_per_s),
	       known_count(link.shown.width), known_real(link.device_max.gt_per_s),
	       known_count(link.device_max.width), known_real(pci_link_bytes_per_s(link.port_max)),
	       INT(link.loaded_ns), INT(link.degraded), INT(d->first_ns),
	       INT(d->gone_ns == UNKNOWN ? now_ns : d->gone_ns), known_name(&link_port),
	       known_real(d->line_bytes_per_s));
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
		store_device(devices, device, import, now_ns);
		device_free(map_remove(&devices->by_address, MAP_KEY(function->address)));
	}
	device = allocate(sizeof(*device));
	*device = (struct pcie_device){ *function, .first_ns = now_ns, .gone_ns = now_ns };
	map_put(&devices->by_address, MAP_KEY(device->function.address), device);
	return device;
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
	device->is_virtual =
		pci_physical_function(machine->snapshot, function->address) != function->address;
	device->line_bytes_per_s = MAX(device->line_bytes_per_s,
				       pci_line_bytes_per_s(machine->snapshot, function->address));
	buffer_clear(&device->label);
	pci_label(&device->label, machine->snapshot, function);
	if (pci_next_child(machine->snapshot, function->address, &(struct pci_child){ 0 }))
		buffer_set(&device->name, buffer_span(&device->label));
	buffer_set(&device->driver, pci_driver(machine->snapshot, function->address));
	buffer_set(&device->slot, pci_slot(slots, &machine->tree, function));
	buffer_set(&device->pmu, span_of(unit ? unit->pmu : ""));
}

static void store_change(const struct pcie_device *device, const char *change, bool lost,
			 struct import *import, int64_t now_ns)
{
	struct pci_name address = pci_address_name(device->function.address);
	struct pci_name port = pci_address_name(device->function.root_port);

	/* A driver takes a failing device's disks away before the device itself goes. */
	db_run(import->db,
	       "INSERT INTO stored_pcie_device_changes (recording, t_ns, dt_ns, address, label,"
	       " change, lost, root_port, slot) VALUES (?, ?, 0, ?, ?, ?, ?, ?, ?)",
	       INT(import->recording), INT(now_ns), TEXT(address.text),
	       known_text(device->name.size ? &device->name : &device->label), TEXT(change),
	       INT(lost), known_name(&port), known_text(&device->slot));
}

/* Software removes virtual functions, and further functions of a card that stays. */
static bool is_lost(const struct pcie_device *device, const struct pci_tree *tree)
{
	const struct pci_function *gone = &device->function;
	struct pci_range below = pci_below_port(tree, gone->root_port);

	for (const struct pci_function *f = below.begin; f != below.end; f++)
		if (f->parent == gone->parent && f->address < gone->address)
			return false;
	return !device->is_virtual;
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
		if (device->gone_ns != UNKNOWN && devices->generation > 1)
			store_change(device, "added", false, import, now_ns);
		device->gone_ns = UNKNOWN;
		device->generation = devices->generation;
	}
	while ((device = map_next(&devices->by_address, &cursor))) {
		if (device->generation == devices->generation || device->gone_ns != UNKNOWN)
			continue;
		device->gone_ns = now_ns;
		store_change(device, "removed", is_lost(device, &machine->tree), import, now_ns);
	}
	pcie_links_update(&devices->links, &machine->tree, machine->snapshot, slots, import,
			  now_ns);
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

	pcie_links_end(&devices->links, now_ns);
	for (size_t i = 0; i < count; i++)
		sorted[i] = map_next(&devices->by_address, &cursor);
	qsort(sorted, count, sizeof(*sorted), compare_devices);
	for (size_t i = 0; i < count; i++)
		store_device(devices, sorted[i], import, now_ns);
	free(sorted);
}

void pcie_devices_free(struct pcie_devices *devices)
{
	map_free(&devices->by_address, device_free);
	pcie_links_free(&devices->links);
}
