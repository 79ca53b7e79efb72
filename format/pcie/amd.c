/*
 * AMD EPYC's data fabric, whose PMU amd_df counts the DMA of each I/O block: see
 * arch/x86/events/amd/uncore.c, and data-fabric.json in tools/perf/pmu-events/arch/x86/amdzen[45].
 *
 * A block serves one root bus, as an Intel stack does, but the kernel does not say which. One count
 * is a beat of 64 bytes. No event is published for the requests that the CPU makes. The driver
 * accepts any code, so only the processor's model tells whether these events exist.
 */
#include "format/pcie/machine.h"

#define NAME "amd_df"
#define FIRST_BLOCK 0x81f

static bool matches(const char *pmu)
{
	return !strcmp(pmu, NAME);
}

#define DATA_FABRIC                                                                                \
	.glob = NAME, .stacks = true, .block_step = 0x40, .dma_only = true, .bytes_per_count = 64, \
	.fields = { "event", "umask" }, .matches = matches

/* Each of the two uses all 16 counters of a socket. */
const struct pcie_family pcie_zen4 = {
	DATA_FABRIC,
	.title = "AMD EPYC Zen 4 I/O blocks",
	.processor = PROCESSOR_EPYC_ZEN_4,
	.blocks = 4,
	.remote_apart = true,
	/* local_socket_ and remote_socket_upstream_{read,write}_beats_iomN */
	.ways = {
		[PCIE_INBOUND_READ] = { "inbound_read", { FIRST_BLOCK, 0x7fe }, { FIRST_BLOCK, 0xbfe } },
		[PCIE_INBOUND_WRITE] = { "inbound_write", { FIRST_BLOCK, 0x7ff }, { FIRST_BLOCK, 0xbff } },
	},
};

const struct pcie_family pcie_zen5 = {
	DATA_FABRIC,
	.title = "AMD EPYC Zen 5 I/O blocks",
	.processor = PROCESSOR_EPYC_ZEN_5,
	.blocks = 8,
	/* local_or_remote_socket_upstream_{read,write}_data_beats_io_N */
	.ways = {
		[PCIE_INBOUND_READ] = { "inbound_read", { FIRST_BLOCK, 0xffe } },
		[PCIE_INBOUND_WRITE] = { "inbound_write", { FIRST_BLOCK, 0xfff } },
	},
};
