/* Synopsys DesignWare root ports, each with a PMU of its own: drivers/perf/dwc_pcie_pmu.c. */
#include "format/pcie/machine.h"

/* A PMU's name ends in its port's address, in hex: dwc_rootport_13018 is 0001:30:03.0. */
static int64_t port_of(const char *pmu)
{
	struct span rest = span_of(pmu);
	uint64_t address;

	if (!span_eat(&rest, "dwc_rootport_") || span_to_u64(rest, 16, &address) < 0 ||
	    address > UINT32_MAX)
		return PCI_NONE;
	return address;
}

static bool matches(const char *pmu)
{
	return port_of(pmu) != PCI_NONE;
}

static void place(const struct pcie_machine *machine, struct pcie_unit *units, size_t count)
{
	for (struct pcie_unit *unit = units; unit < units + count; unit++) {
		int64_t port = port_of(unit->pmu), parent = pcie_pmu_parent(machine, unit->pmu);
		const struct die *die;

		/* The driver's first releases leave the segment out of the name. */
		if (parent != PCI_NONE && (parent & 0xffff) == port)
			port = parent;
		unit->first_port = unit->last_port = port;
		unit->root_bus = pci_bus_of(unit->first_port);
		unit->mapping = PCIE_MAPPED_BY_KERNEL;
		die = pcie_die_of_bus(machine, unit->root_bus);
		if (die) {
			unit->socket = die->socket;
			unit->die = die->number;
		}
	}
}

const struct pcie_family pcie_designware = {
	.title = "DesignWare root port",
	.glob = "dwc_rootport_*",
	.one_counter = true,
	.in_port = true,
	.bytes_per_count = 1, /* the hardware counts 16 bytes, but the driver has converted that */
	/* Tx_ and Rx_PCIe_TLP_Data_Payload, which cannot tell reads from writes. */
	.fields = { "eventid", "type" },
	.ways = {
		[PCIE_INBOUND_READ] = { "to_device", { 0x20, 0 } },
		[PCIE_INBOUND_WRITE] = { "to_host", { 0x21, 0 } },
	},
	.matches = matches,
	.place = place,
};
