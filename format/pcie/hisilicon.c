/* HiSilicon's PCIe cores, each with a few root ports: drivers/perf/hisilicon/hisi_pcie_pmu.c. */
#include "format/pcie/machine.h"

#define PORT_BITS 16

/* The SICL, an I/O die, of hisi_pcie<sicl>_core<core>; -1 for any other name. */
static int sicl_of(const char *pmu)
{
	struct span rest = span_of(pmu), sicl;
	uint64_t id, core;

	if (!span_eat(&rest, "hisi_pcie") || !span_cut(&rest, '_', &sicl) ||
	    !span_eat(&rest, "core") || span_to_u64(rest, 10, &core) < 0 ||
	    span_to_u64(sicl, 10, &id) < 0 || id > 0xffff)
		return -1;
	return id;
}

static bool matches(const char *pmu)
{
	return sicl_of(pmu) >= 0;
}

static int64_t hex_file(const struct pcie_machine *machine, const char *pmu, const char *name)
{
	struct span text = pmu_file(machine->snapshot, pmu, name);
	uint64_t value;

	return !text.data || span_to_u64(text, 16, &value) < 0 || value > 0xffff ? -1
										 : (int64_t)value;
}

/*
 * The file `bus` gives no segment. This takes the segment of the PCI function that holds the PMU,
 * if sysfs shows one, and else that of the first root bus with this number.
 */
static int64_t find_root_bus(const struct pcie_machine *machine, const char *pmu)
{
	int64_t bus = hex_file(machine, pmu, "bus"), parent = pcie_pmu_parent(machine, pmu);
	struct pci_range all = pci_all(&machine->tree);

	if (bus < 0 || bus > 0xff)
		return PCI_NONE;
	if (parent != PCI_NONE)
		return (parent & ~INT64_C(0xffff)) | bus << 8;
	for (const struct pci_function *f = all.begin; f != all.end; f++)
		if ((f->root_bus & 0xffff) == bus << 8)
			return f->root_bus;
	return bus << 8;
}

static void place_unit(const struct pcie_machine *machine, struct pcie_unit *unit)
{
	int64_t first = hex_file(machine, unit->pmu, "bdf_min");
	int64_t last = hex_file(machine, unit->pmu, "bdf_max");

	unit->die = sicl_of(unit->pmu);
	unit->root_bus = find_root_bus(machine, unit->pmu);
	if (unit->root_bus == PCI_NONE)
		return;
	unit->mapping = PCIE_MAPPED_BY_KERNEL;
	/* Before Linux 6.12 the range is not exported. */
	unit->first_port = unit->root_bus | (first < 0 ? 0 : first & 0xff);
	unit->last_port = unit->root_bus | (last < 0 ? 0xff : last & 0xff);
}

/* Older kernels put CPU 0 in every cpumask, so the socket comes from the ports' NUMA node. */
static void place(const struct pcie_machine *machine, struct pcie_unit *units, size_t count)
{
	for (size_t i = 0; i < count; i++)
		place_unit(machine, &units[i]);
	for (size_t i = 0; i < count; i++) {
		const struct die *die = pcie_die_of_bus(machine, units[i].root_bus);

		for (size_t other = 0; die && other < count; other++)
			if (units[other].die == units[i].die)
				units[other].socket = die->socket;
	}
}

static bool can_split(const struct pcie_machine *machine, const struct pcie_unit *unit,
		      const struct pcie_target *whole)
{
	int64_t only;

	return pci_endpoints(pcie_members(machine, unit, whole), &only) > 1;
}

/* A root port's bit in the field `port`, or 0 if the field has no bit for it. */
static unsigned port_bit(const struct pcie_unit *unit, int64_t root_port)
{
	unsigned shift = 2 * (pci_device_of(root_port) - pci_device_of(unit->first_port));

	return shift < PORT_BITS && !(root_port & 7) ? 1U << shift : 0;
}

/* Each event needs a port or a device. The driver refuses others, or if old, counts nothing. */
static bool select_target(const struct pcie_machine *machine UNUSED, const struct pcie_unit *unit,
			  const struct pcie_target *target, struct buffer *terms)
{
	unsigned port = port_bit(unit, target->root_port);

	if (target->device != PCI_NONE)
		buffer_printf(terms, ",bdf=%#x", (unsigned)target->device & 0xffff);
	else
		buffer_printf(terms, ",port=%#x", port);
	return port || target->device != PCI_NONE;
}

static bool selected_target(const struct pcie_machine *machine, const struct pcie_unit *unit,
			    const struct pmu_attr *attr, struct pcie_target *target)
{
	uint64_t port = pmu_get(machine->snapshot, unit->pmu, "port", attr, 0);
	uint64_t bdf = pmu_get(machine->snapshot, unit->pmu, "bdf", attr, 0) & 0xffff;
	const struct pci_function *device;

	if (unit->root_bus == PCI_NONE)
		return false;
	if (port) {
		target->root_port = unit->first_port + (__builtin_ctzll(port) / 2 << 3);
		return port == port_bit(unit, target->root_port);
	}
	device = pci_find(&machine->tree, (unit->root_bus & ~INT64_C(0xffff)) | (int64_t)bdf);
	if (!device || pcie_unit_above(machine, device->root_bus, device->root_port) != unit)
		return false;
	target->root_port = device->root_port;
	target->device = device->address;
	return true;
}

const struct pcie_family pcie_hisilicon = {
	.title = "HiSilicon PCIe",
	.glob = "hisi_pcie*",
	.files = { "identifier", "bus", "bdf_min", "bdf_max" },
	.bytes_per_count = 4,
	/*
	 * Data that is read travels in completions, so reads use the *_cpl_flux events; rx_mrd_flux
	 * counts only the requests. Depending on the kernel, these four events have other names in
	 * sysfs or none, but every version of the driver accepts their codes.
	 */
	.fields = { "event" },
	.ways = {
		[PCIE_INBOUND_READ] = { "inbound_read", { 0x1005 } },	  /* tx_cpl_flux */
		[PCIE_INBOUND_WRITE] = { "inbound_write", { 0x0104 } },	  /* rx_mwr_flux */
		[PCIE_OUTBOUND_READ] = { "outbound_read", { 0x2004 } },	  /* rx_cpl_flux */
		[PCIE_OUTBOUND_WRITE] = { "outbound_write", { 0x0105 } }, /* tx_mwr_flux */
	},
	.matches = matches,
	.place = place,
	.can_split = can_split,
	.select = select_target,
	.selected = selected_target,
};
