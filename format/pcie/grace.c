/*
 * NVIDIA Grace, with one PCIe PMU for each socket: drivers/perf/arm_cspmu/nvidia_cspmu.c. It counts
 * only DMA. The kernel does not say which bit of its field root_port is which port, so the socket
 * is counted whole.
 */
#include "format/pcie/machine.h"

#define NAME "nvidia_pcie_pmu_"
/* In Linux 6.12 the default of 0 selects no port. */
#define ALL_PORTS 0x3ff

/* Tegra410's nvidia_pcie_pmu_S_rc_R has other events under the same codes, and must not match. */
static bool matches(const char *pmu)
{
	struct span rest = span_of(pmu);
	uint64_t node;

	return span_eat(&rest, NAME) && !span_to_u64(rest, 10, &node);
}

static bool select_all(const struct pcie_machine *machine UNUSED,
		       const struct pcie_unit *unit UNUSED, const struct pcie_target *target UNUSED,
		       struct buffer *terms)
{
	buffer_printf(terms, ",root_port=%#x", ALL_PORTS);
	return true;
}

static bool selected_all(const struct pcie_machine *machine, const struct pcie_unit *unit,
			 const struct pmu_attr *attr, struct pcie_target *target UNUSED)
{
	return pmu_get(machine->snapshot, unit->pmu, "root_port", attr, 0) == ALL_PORTS;
}

const struct pcie_family pcie_grace = {
	.title = "NVIDIA Grace",
	.glob = NAME "*",
	.whole_socket = true,
	.dma_only = true,
	.remote_apart = true,
	.bytes_per_count = 1,
	.fields = { "event" },
	.ways = {
		[PCIE_INBOUND_READ] = { "inbound_read", { 0x0 }, { 0x1 } },   /* rd_bytes_loc, _rem */
		[PCIE_INBOUND_WRITE] = { "inbound_write", { 0x2 }, { 0x3 } }, /* wr_bytes_loc, _rem */
	},
	.matches = matches,
	.select = select_all,
	.selected = selected_all,
};
