#include "format/pcie/machine.h"

#include "format/pcie/device.h"
#include "format/pcie/map_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define BLOCK_NAME "/io"

const struct pcie_family *const pcie_families[PCIE_FAMILIES] = {
	&pcie_intel, &pcie_zen4, &pcie_zen5, &pcie_hisilicon, &pcie_grace, &pcie_designware,
};

static int add_unit(struct pcie_machine *machine, const struct pcie_unit *unit)
{
	if (machine->units.count == PCIE_MAX_UNITS)
		return -E2BIG;
	return ARRAY_ADD(machine->units, *unit);
}

static int first_cpu_of(const struct topology *topology, const struct die *die,
			const struct cpus *cpus)
{
	int cpu = cpus_next(cpus, -1);

	while (cpu >= 0 && topology_cpu(topology, cpu) != die)
		cpu = cpus_next(cpus, cpu);
	return cpu;
}

/*
 * Adds a unit for each die that has this stack. A CPU in cpumask stands for the die that it is on,
 * whatever its position in the mask.
 */
static int add_stacks(struct pcie_machine *machine, struct pcie_unit *unit, const struct cpus *mask)
{
	const struct topology *topology = &machine->topology;
	struct cpus online;
	int r = 0;

	if (cpus_online(machine->snapshot, &online) < 0)
		online = *mask;
	for (size_t i = 0; !r && i < topology->dies.count; i++) {
		const struct die *die = &topology->dies.items[i];

		unit->cpu = first_cpu_of(topology, die, mask);
		unit->socket = die->socket;
		unit->die = die->number;
		/* If a die has online CPUs but none in the mask, it lacks this stack. */
		if (unit->cpu >= 0 || first_cpu_of(topology, die, &online) < 0)
			r = add_unit(machine, unit);
	}
	return r;
}

/* If no CPU topology was recorded, the Nth CPU of the mask is taken to be on die N. */
static int add_stacks_by_rank(struct pcie_machine *machine, struct pcie_unit *unit,
			      const struct cpus *mask)
{
	int r = 0;

	for (; !r && unit->cpu >= 0; unit->cpu = cpus_next(mask, unit->cpu), unit->die++)
		r = add_unit(machine, unit);
	return r;
}

static int add_pmu(struct pcie_machine *machine, const struct pcie_family *family, const char *pmu,
		   unsigned block)
{
	struct pcie_unit unit = { family,
				  .block = block,
				  .socket = -1,
				  .root_bus = PCI_NONE,
				  .first_port = PCI_NONE,
				  .last_port = PCI_NONE };
	const struct die *die;
	struct cpus mask;

	span_copy(span_of(pmu), unit.pmu, sizeof(unit.pmu));
	span_copy(span_of(pmu), unit.sysfs_name, sizeof(unit.sysfs_name));
	if (family->blocks)
		snprintf(unit.pmu, sizeof(unit.pmu), "%.32s" BLOCK_NAME "%u", pmu, block);
	if (pmu_cpus(machine->snapshot, pmu, &mask) < 0)
		mask = (struct cpus){ 0 };
	unit.cpu = cpus_next(&mask, -1);
	if (family->stacks && machine->topology.dies.count)
		return add_stacks(machine, &unit, &mask);
	if (family->stacks)
		return add_stacks_by_rank(machine, &unit, &mask);
	die = topology_cpu(&machine->topology, unit.cpu);
	if (die) {
		unit.socket = die->socket;
		unit.die = die->number;
	}
	return add_unit(machine, &unit);
}

static int compare_units(const void *left, const void *right)
{
	const struct pcie_unit *a = left, *b = right;
	size_t a_size = strlen(a->pmu), b_size = strlen(b->pmu);

	if (a->die != b->die)
		return a->die < b->die ? -1 : 1;
	/* So that uncore_iio_11 follows uncore_iio_9. */
	if (a_size != b_size)
		return a_size < b_size ? -1 : 1;
	return strcmp(a->pmu, b->pmu);
}

static int add_family(struct pcie_machine *machine, const struct pcie_family *family)
{
	char pmu[PMU_NAME_SIZE] = "";
	int r = 0;

	if (family->processor && family->processor != processor_kind(machine->snapshot))
		return 0;
	while (!r && pmu_next(machine->snapshot, pmu))
		for (unsigned i = 0; !r && i < MAX(family->blocks, 1) && family->matches(pmu); i++)
			r = add_pmu(machine, family, pmu, i);
	if (r < 0 || !machine->units.count)
		return r;
	if (family->place)
		family->place(machine, machine->units.items, machine->units.count);
	qsort(machine->units.items, machine->units.count, sizeof(*machine->units.items),
	      compare_units);
	return 0;
}

/* The recorder checked the map when it stored it. A line that no longer fits is skipped. */
static int apply_stored_map(struct pcie_machine *machine)
{
	struct span text = snapshot_data(machine->snapshot, RECORD_NOTE, PCIE_STORED_MAP);
	struct map_file map = { 0 };
	struct error error;
	int r = text.size ? map_file_parse(&map, text, &error) : 0;

	if (!r)
		r = map_file_apply(&map, machine, true, &error);
	map_file_free(&map);
	return r == -ENOMEM ? r : 0;
}

int pcie_machine_load(struct pcie_machine *machine, const struct snapshot *snapshot)
{
	int r;

	machine->snapshot = snapshot;
	machine->units.count = 0;
	pci_tree_free(&machine->tree);
	/* From Zen 4 on, die_id may name a die of cores. All PCIe is on the socket's one I/O die.
	 */
	machine->topology.whole_sockets = processor_load(snapshot).family >= FAMILY_ZEN_3_AND_4;
	r = topology_load(&machine->topology, snapshot);
	if (!r)
		r = pci_tree_load(&machine->tree, snapshot);
	/* Two families would count the same bytes, so only the first that is found is used. */
	for (size_t i = 0; !r && i < PCIE_FAMILIES && !machine->units.count; i++)
		r = add_family(machine, pcie_families[i]);
	return r < 0 || machine->ignores_stored_map ? r : apply_stored_map(machine);
}

void pcie_machine_free(struct pcie_machine *machine)
{
	topology_free(&machine->topology);
	pci_tree_free(&machine->tree);
	free(machine->units.items);
	memset(machine, 0, sizeof(*machine));
}

bool pcie_names_stack(const char *name)
{
	const char *suffix = strstr(name, BLOCK_NAME);
	char pmu[PMU_NAME_SIZE];
	uint64_t block;

	if (suffix && span_to_u64(span_of(suffix + strlen(BLOCK_NAME)), 10, &block) < 0)
		return false;
	span_copy(suffix ? (struct span){ name, suffix - name } : span_of(name), pmu, sizeof(pmu));
	for (size_t i = 0; i < PCIE_FAMILIES; i++)
		if (pcie_families[i]->stacks && !pcie_families[i]->blocks == !suffix &&
		    pcie_families[i]->matches(pmu))
			return true;
	return false;
}

bool pcie_unit_counts_on(const struct pcie_machine *machine, const struct pcie_unit *unit,
			 const char *pmu, int cpu)
{
	const struct die *die = topology_cpu(&machine->topology, cpu);
	bool same_die = die ? unit->die == die->number : unit->cpu == cpu;

	return (same_die || !unit->family->stacks) && !strcmp(unit->sysfs_name, pmu);
}

bool pcie_unit_sleeps(const struct snapshot *snapshot, const struct pcie_unit *unit)
{
	return unit->family->in_port && !pci_is_awake(snapshot, unit->first_port);
}

const struct pcie_unit *pcie_unit_above(const struct pcie_machine *machine, int64_t root_bus,
					int64_t root_port)
{
	for (size_t i = 0; root_bus != PCI_NONE && i < machine->units.count; i++) {
		const struct pcie_unit *unit = &machine->units.items[i];

		if (unit->root_bus == root_bus &&
		    (unit->family->stacks ||
		     (root_port >= unit->first_port && root_port <= unit->last_port)))
			return unit;
	}
	return NULL;
}

const struct die *pcie_die_of_bus(const struct pcie_machine *machine, int64_t root_bus)
{
	int node = pci_numa_node(pci_below_bus(&machine->tree, root_bus));

	if (node < 0 && machine->topology.dies.count == 1)
		return machine->topology.dies.items;
	return topology_node(&machine->topology, machine->snapshot, node);
}

int64_t pcie_pmu_parent(const struct pcie_machine *machine, const char *pmu)
{
	struct span path = snapshot_data(machine->snapshot, RECORD_LINK, PMU_DIR "/%s", pmu), part;
	int64_t parent = PCI_NONE;

	while (path.data && span_next(&path, '/', &part))
		if (pci_parse_address(part) != PCI_NONE)
			parent = pci_parse_address(part);
	return parent;
}

struct pci_range pcie_members(const struct pcie_machine *machine, const struct pcie_unit *unit,
			      const struct pcie_target *target)
{
	const struct pci_function *device = pci_find(&machine->tree, target->device);

	if (device)
		return (struct pci_range){ device, device + 1 };
	if (target->root_port != PCI_NONE)
		return pci_below_port(&machine->tree, target->root_port);
	return pci_below_bus(&machine->tree, unit->root_bus);
}
