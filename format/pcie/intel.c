/*
 * Intel's IIO stacks, from Skylake on: arch/x86/events/intel/uncore_snbep.c.
 *
 *  - A PMU's file dieN names the root bus that its stack serves on die N. If uncore_iio_1/die1
 * reads 0000:85, that stack serves bus 0000:85 on die 1. Some kernels lack these files, and some
 * put wrong values in them, so each is checked before it is used.
 *  - A stack's lanes are divided into 4 or 8 parts. An event counts the parts whose bits are set in
 *    its field ch_mask. Each root port counts on one part, so one bit selects one port.
 */
#include "format/pcie/machine.h"

#define NAME "uncore_iio"
#define NO_PART (-1)
#define CHIPSET_BUS 0
#define ALL_FLOW_CLASSES 0x07
#define ALL_WAYS (PCIE_INBOUND | PCIE_OUTBOUND)
#define INBOUND_WRITE (1U << PCIE_INBOUND_WRITE)

struct generation {
	uint8_t models[5]; /* of family 6 */
	unsigned parts;	   /* ch_mask has a bit for each; higher bits select the IOMMU's traffic */
	int first_device;  /* the device number of the root port that is part 0 */
	int first_port_id; /* the PCI device id of its first root port; 0 if not known */
	int chipset_pmu;   /* the number of the only PMU that may serve bus 00, or -1 for any */
	/* The peer events that tools/perf/pmu-events/arch/x86/NAME/uncore-io.json has for it. */
	unsigned peer_ways;
};

static const struct generation generations[] = {
	/* Skylake to Cooper Lake */
	{ { 0x55 }, 4, 0, 0x2030, 0, ALL_WAYS },
	/* Snow Ridge */
	{ { 0x86 }, 8, 0, 0x334a, 1, ALL_WAYS },
	/* Ice Lake */
	{ { 0x6a }, 8, 2, 0x347a, 5, ALL_WAYS },
	/* Ice Lake D, whose dieN files are wrong before Linux 6.2 */
	{ { 0x6c }, 8, 2, 0, -1, ALL_WAYS },
	/* Sapphire and Emerald Rapids */
	{ { 0x8f, 0xcf }, 8, 1, 0x352a, -1, INBOUND_WRITE | PCIE_OUTBOUND },
	/* Granite Rapids and its kin */
	{ { 0xad, 0xae, 0xaf, 0xb6, 0xdd }, 8, 2, 0, -1, PCIE_INBOUND },
};

#define SKYLAKE (&generations[0])
#define ICE_LAKE_D (&generations[3])

/*
 * The N of uncore_iio_N, or -1 for another PMU such as uncore_iio_free_running_0. If a machine has
 * only one, its name has no number.
 */
static int pmu_number(const char *pmu)
{
	struct span rest = span_of(pmu);
	uint64_t number;

	if (span_is(rest, NAME))
		return 0;
	if (!span_eat(&rest, NAME "_") || span_to_u64(rest, 10, &number) < 0 || number > 0xffff)
		return -1;
	return number;
}

static bool matches(const char *pmu)
{
	return pmu_number(pmu) >= 0;
}

static const struct generation *generation_by_model(const struct snapshot *snapshot)
{
	struct processor processor = processor_load(snapshot);

	if (processor.family != FAMILY_INTEL || !processor.model)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(generations); i++)
		if (memchr(generations[i].models, (int)processor.model,
			   sizeof(generations[i].models)))
			return &generations[i];
	return NULL;
}

static const struct generation *generation_by_ports(struct pci_range run)
{
	for (const struct pci_function *f = run.begin; f != run.end; f++)
		for (size_t i = 0; f->role == PCI_BRIDGE && i < COUNT_OF(generations); i++)
			if (generations[i].first_port_id &&
			    (unsigned)(f->device - generations[i].first_port_id) < 4)
				return &generations[i];
	return NULL;
}

/* Skylake's ch_mask has 8 bits, and that of all later ones 12. */
static unsigned count_parts(const struct pcie_machine *machine, const struct pcie_unit *unit)
{
	struct pmu_field field = { 0 };

	pmu_field(machine->snapshot, unit->pmu, span_of("ch_mask"), &field);
	return pmu_field_max(field) <= 0xff ? SKYLAKE->parts : 8;
}

/* NULL for a generation that is not in the table. Its stacks are counted, but never by port. */
static const struct generation *generation_of(const struct pcie_machine *machine,
					      const struct pcie_unit *unit)
{
	const struct generation *generation = generation_by_model(machine->snapshot);

	if (count_parts(machine, unit) == SKYLAKE->parts)
		return SKYLAKE;
	if (!generation || generation == SKYLAKE)
		generation = generation_by_ports(pci_all(&machine->tree));
	return generation == SKYLAKE ? NULL : generation;
}

static int64_t named_bus(const struct pcie_machine *machine, const char *pmu, int die)
{
	struct span text =
		snapshot_data(machine->snapshot, RECORD_FILE, PMU_DIR "/%s/die%d", pmu, die);

	return text.data ? pci_parse_bus(text) : PCI_NONE;
}

static bool may_own_chipset(const struct generation *generation, const struct pcie_unit *unit)
{
	return !generation || generation->chipset_pmu < 0 ||
	       generation->chipset_pmu == pmu_number(unit->pmu);
}

/*
 * The dieN files of a stack without a bus read 0000:00, and so does the chipset's. They differ in
 * that the first reads 0000:00 on every die, and the chipset is on only one.
 */
static bool has_no_bus(const struct pcie_machine *machine, const struct pcie_unit *unit)
{
	for (size_t i = 0; i < machine->topology.dies.count; i++)
		if (named_bus(machine, unit->pmu, machine->topology.dies.items[i].number) !=
		    CHIPSET_BUS)
			return false;
	return machine->topology.dies.count > 1;
}

/* The bus that the unit's dieN file names, or PCI_NONE if that file cannot be right. */
static int64_t claimed_bus(const struct pcie_machine *machine, const struct pcie_unit *unit)
{
	const struct generation *generation = generation_of(machine, unit);
	int64_t bus = named_bus(machine, unit->pmu, unit->die);
	struct pci_range below = pci_below_bus(&machine->tree, bus);
	const struct die *die = pcie_die_of_bus(machine, bus);

	if (below.begin == below.end || generation == ICE_LAKE_D ||
	    (die && die->number != unit->die))
		return PCI_NONE;
	if (bus == CHIPSET_BUS && (!may_own_chipset(generation, unit) || has_no_bus(machine, unit)))
		return PCI_NONE;
	return bus;
}

/*
 * Whether every die's number is certain. A die's number normally comes from a dieN file, by way of
 * a NUMA node. One die may lack that and still be certain, because only one N is left for it. But a
 * dieN file that names a real bus, with an N that no die has, shows that the numbering is wrong.
 */
static bool numbers_are_certain(const struct pcie_machine *machine)
{
	const struct entry *entry;
	size_t unnamed = 0;

	for (size_t i = 0; i < machine->topology.dies.count; i++)
		unnamed += !machine->topology.dies.items[i].named;
	snapshot_each(entry, machine->snapshot, PMU_DIR "/" NAME) {
		int number = topology_die_file(entry->name);
		int64_t bus = number < 0 ? PCI_NONE : pci_parse_bus(buffer_span(&entry->data));
		struct pci_range below = pci_below_bus(&machine->tree, bus);

		if (bus != CHIPSET_BUS && below.begin != below.end &&
		    !topology_numbered(&machine->topology, number))
			return false;
	}
	return machine->topology.dies.count && unnamed <= 1;
}

static void place(const struct pcie_machine *machine, struct pcie_unit *units, size_t count)
{
	bool certain = numbers_are_certain(machine);

	for (size_t i = 0; i < count; i++) {
		const struct die *die = topology_numbered(&machine->topology, units[i].die);
		const struct generation *generation = generation_of(machine, &units[i]);

		units[i].peer_ways = generation ? generation->peer_ways : INBOUND_WRITE;
		units[i].may_echo = generation != SKYLAKE;
		units[i].root_bus = claimed_bus(machine, &units[i]);
		units[i].mapping = certain || (die && die->named) ? PCIE_MAPPED_BY_KERNEL
								  : PCIE_MAPPED_BY_RANK;
	}
	/* If two stacks claim the same bus, neither gets it. */
	for (size_t i = 0; i < count; i++)
		for (size_t other = 0; other < count; other++)
			if (units[i].root_bus == PCI_NONE ||
			    (other != i && units[other].root_bus == units[i].root_bus))
				units[i].mapping = PCIE_UNMAPPED;
	for (size_t i = 0; i < count; i++)
		if (units[i].mapping == PCIE_UNMAPPED)
			units[i].root_bus = PCI_NONE;
}

/*
 * The part on which a root port counts, which the kernel does not export. A wide port has the lanes
 * of several parts, but counts only on the one that matches its device number.
 */
static int part_of(const struct generation *generation, int64_t root_port)
{
	int part = generation ? (int)pci_device_of(root_port) - generation->first_device : NO_PART;

	return part < 0 || part >= (int)generation->parts || (root_port & 7) ? NO_PART : part;
}

/*
 * A stack can be split only if all its traffic crosses root ports whose parts are known, so that
 * the ports add up to the stack. It must also have at least two occupied ports.
 */
static bool can_split(const struct pcie_machine *machine, const struct pcie_unit *unit,
		      const struct pcie_target *whole)
{
	const struct generation *generation = generation_of(machine, unit);
	struct pci_range rest = pci_below_bus(&machine->tree, unit->root_bus), below;
	unsigned parts = 0;

	if (whole->root_port != PCI_NONE || unit->root_bus == CHIPSET_BUS ||
	    pci_has_integrated(rest))
		return false;
	while (pci_next_port(&rest, &below)) {
		int part = part_of(generation, below.begin->root_port);

		if (part == NO_PART || parts & 1U << part)
			return false;
		parts |= 1U << part;
	}
	return parts & (parts - 1);
}

static bool select_parts(const struct pcie_machine *machine, const struct pcie_unit *unit,
			 const struct pcie_target *target, struct buffer *terms)
{
	unsigned mask = (1U << count_parts(machine, unit)) - 1;

	if (target->root_port != PCI_NONE) {
		int part = part_of(generation_of(machine, unit), target->root_port);

		if (part == NO_PART)
			return false;
		mask = 1U << part;
	}
	buffer_printf(terms, ",ch_mask=%#x,fc_mask=%#x", mask, ALL_FLOW_CLASSES);
	return true;
}

static bool selected_parts(const struct pcie_machine *machine, const struct pcie_unit *unit,
			   const struct pmu_attr *attr, struct pcie_target *target)
{
	uint64_t mask = pmu_get(machine->snapshot, unit->pmu, "ch_mask", attr, 0);
	struct pci_range rest = pci_below_bus(&machine->tree, unit->root_bus), below;
	const struct generation *generation;

	target->root_port = PCI_NONE;
	if (mask == (1U << count_parts(machine, unit)) - 1)
		return true;
	generation = generation_of(machine, unit);
	while (pci_next_port(&rest, &below)) {
		int part = part_of(generation, below.begin->root_port);

		if (part != NO_PART && mask == 1U << part)
			target->root_port = below.begin->root_port;
	}
	return target->root_port != PCI_NONE;
}

const struct pcie_family pcie_intel = {
	.title = "Intel IIO",
	.glob = NAME "*",
	.stacks = true,
	.bytes_per_count = 4,
	/* UNC_IIO_DATA_REQ_OF_CPU and _BY_CPU, as in tools/perf/arch/x86/util/iostat.c. */
	.fields = { "event", "umask" },
	.ways = {
		[PCIE_INBOUND_READ] = { "inbound_read", { 0x83, 0x04 } },
		[PCIE_INBOUND_WRITE] = { "inbound_write", { 0x83, 0x01 } },
		[PCIE_OUTBOUND_READ] = { "outbound_read", { 0xc0, 0x04 } },
		[PCIE_OUTBOUND_WRITE] = { "outbound_write", { 0xc0, 0x01 } },
	},
	/* The same two events, with PEER_READ and PEER_WRITE in place of MEM_READ and MEM_WRITE. */
	.peer_ways = {
		[PCIE_INBOUND_READ] = { "peer_inbound_read", { 0x83, 0x08 } },
		[PCIE_INBOUND_WRITE] = { "peer_inbound_write", { 0x83, 0x02 } },
		[PCIE_OUTBOUND_READ] = { "peer_outbound_read", { 0xc0, 0x08 } },
		[PCIE_OUTBOUND_WRITE] = { "peer_outbound_write", { 0xc0, 0x02 } },
	},
	.matches = matches,
	.place = place,
	.can_split = can_split,
	.select = select_parts,
	.selected = selected_parts,
};
