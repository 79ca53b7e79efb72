#include "format/perf/topology.h"

#include "format/perf/pmu.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define IIO_PREFIX PMU_DIR "/uncore_iio"

/* The number in a sysfs file, or -1. */
static int small_number(struct span text)
{
	uint64_t value;

	return text.data && !span_to_u64(text, 10, &value) && value <= INT_MAX ? (int)value : -1;
}

static bool read_die_of_cpu(const struct topology *topology, const struct snapshot *snapshot,
			    int cpu, struct die *die)
{
	struct span socket = snapshot_data(snapshot, RECORD_FILE,
					   CPUS_DIR "/cpu%d/topology/physical_package_id", cpu);
	/* Absent or -1 on architectures without dies. */
	int id = small_number(
		snapshot_data(snapshot, RECORD_FILE, CPUS_DIR "/cpu%d/topology/die_id", cpu));

	*die = (struct die){ .socket = small_number(socket), .number = -1 };
	die->id = topology->whole_sockets ? 0 : MAX(id, 0);
	return socket.data;
}

static void find_described_cpus(const struct snapshot *snapshot, struct cpus *cpus)
{
	const struct entry *entry;

	snapshot_each(entry, snapshot, CPUS_DIR "/cpu") {
		struct span name = span_of(entry->name + strlen(CPUS_DIR "/cpu"));
		int cpu;

		if (!span_eat_suffix(&name, "/topology/physical_package_id"))
			continue;
		cpu = small_number(name);
		if (cpu >= 0 && cpu < CPUS_LIMIT)
			cpus_add(cpus, cpu);
	}
}

static int compare_dies(const void *left, const void *right)
{
	const struct die *a = left, *b = right;

	if (a->socket != b->socket)
		return a->socket < b->socket ? -1 : 1;
	return (a->id > b->id) - (a->id < b->id);
}

static int find_dies(struct topology *topology, const struct snapshot *snapshot)
{
	struct cpus cpus = { 0 };
	size_t count = 0;
	struct die die;
	int cpu;

	find_described_cpus(snapshot, &cpus);
	cpus_each(cpu, &cpus) {
		if (!read_die_of_cpu(topology, snapshot, cpu, &die))
			continue;
		if (ARRAY_RESERVE(topology->dies, count + 1) < 0)
			return -ENOMEM;
		topology->dies.items[count++] = die;
	}
	if (!count)
		return 0;
	qsort(topology->dies.items, count, sizeof(die), compare_dies);
	for (size_t i = 0; i < count; i++)
		if (!i || compare_dies(&topology->dies.items[i],
				       &topology->dies.items[topology->dies.count - 1]))
			topology->dies.items[topology->dies.count++] = topology->dies.items[i];
	cpus_each(cpu, &cpus) {
		const struct die *found;

		if (!read_die_of_cpu(topology, snapshot, cpu, &die))
			continue;
		found = bsearch(&die, topology->dies.items, topology->dies.count, sizeof(die),
				compare_dies);
		topology->die_of_cpu[cpu] = found - topology->dies.items + 1;
	}
	return 0;
}

/* The NUMA node of the first recorded device on a root bus such as "0000:17", or -1. */
static int node_of_bus(const struct snapshot *snapshot, struct span bus)
{
	const struct entry *entry;
	char prefix[64];

	snprintf(prefix, sizeof(prefix), "/sys/devices/pci%.*s/", SPAN_ARGS(bus));
	snapshot_each(entry, snapshot, prefix)
		if (entry->kind == RECORD_FILE &&
		    span_is(span_basename(span_of(entry->name)), "numa_node"))
			return small_number(buffer_span(&entry->data));
	return -1;
}

static void name_dies(struct topology *topology, const struct snapshot *snapshot)
{
	const struct entry *entry;

	snapshot_each(entry, snapshot, IIO_PREFIX) {
		struct span bus = span_trim(buffer_span(&entry->data));
		int number = topology_die_file(entry->name);
		const struct die *found;
		struct die *die;

		/* A stack without a bus also reads 0000:00, so that value says nothing. */
		if (number < 0 || entry->kind != RECORD_FILE || span_is(bus, "0000:00"))
			continue;
		found = topology_node(topology, snapshot, node_of_bus(snapshot, bus));
		if (!found || topology_numbered(topology, number))
			continue;
		die = &topology->dies.items[found - topology->dies.items];
		/* Early Skylake drivers repeat die 0's buses for absent dies: the lowest N wins. */
		if (!die->named || number < die->number)
			die->number = number;
		die->named = true;
	}
}

/* A die keeps its number when another one comes online, or when its own CPUs leave their node. */
static void keep_numbers(struct topology *topology, const struct die *known, size_t count)
{
	for (size_t i = 0; count && i < topology->dies.count; i++) {
		struct die *die = &topology->dies.items[i];
		const struct die *was = bsearch(die, known, count, sizeof(*die), compare_dies);

		if (was && !die->named && !topology_numbered(topology, was->number))
			*die = *was;
	}
}

/* The dies without a number take the lowest free ones, in order of socket and id. */
static void number_the_rest(struct topology *topology)
{
	struct cpus taken = { 0 };
	int next = 0;

	for (size_t i = 0; i < topology->dies.count; i++)
		if (topology->dies.items[i].number >= 0)
			cpus_add(&taken, topology->dies.items[i].number);
	for (size_t i = 0; i < topology->dies.count; i++) {
		if (topology->dies.items[i].number >= 0)
			continue;
		while (cpus_has(&taken, next))
			next++;
		topology->dies.items[i].number = next++;
	}
}

int topology_load(struct topology *topology, const struct snapshot *snapshot)
{
	struct die *known = topology->dies.items;
	size_t known_count = topology->dies.count;
	bool whole_sockets = topology->whole_sockets;
	int r;

	memset(topology, 0, sizeof(*topology));
	topology->whole_sockets = whole_sockets;
	r = find_dies(topology, snapshot);
	if (!r) {
		name_dies(topology, snapshot);
		keep_numbers(topology, known, known_count);
		number_the_rest(topology);
	}
	free(known);
	return r;
}

void topology_free(struct topology *topology)
{
	free(topology->dies.items);
	memset(topology, 0, sizeof(*topology));
}

const struct die *topology_cpu(const struct topology *topology, int cpu)
{
	if (cpu < 0 || cpu >= CPUS_LIMIT || !topology->die_of_cpu[cpu])
		return NULL;
	return &topology->dies.items[topology->die_of_cpu[cpu] - 1];
}

const struct die *topology_node(const struct topology *topology, const struct snapshot *snapshot,
				int node)
{
	struct span list = snapshot_data(snapshot, RECORD_FILE, NODES_DIR "/node%d/cpulist", node);
	const struct die *only = NULL;
	struct cpus cpus;
	int cpu;

	if (!list.data || cpus_parse(list, &cpus) < 0)
		return NULL;
	cpus_each(cpu, &cpus) {
		const struct die *die = topology_cpu(topology, cpu);

		if (die && only && die != only)
			return NULL;
		if (die)
			only = die;
	}
	return only;
}

const struct die *topology_numbered(const struct topology *topology, int number)
{
	for (size_t i = 0; i < topology->dies.count; i++)
		if (topology->dies.items[i].number == number)
			return &topology->dies.items[i];
	return NULL;
}

int topology_die_file(const char *path)
{
	struct span rest = span_of(path), unit;
	int number;

	if (!span_eat(&rest, IIO_PREFIX) || !span_cut(&rest, '/', &unit) || !span_eat(&rest, "die"))
		return -1;
	number = small_number(rest);
	return number < CPUS_LIMIT ? number : -1;
}
