#include "analyze/sources/pcie/model/problems.h"

#include "format/perf/refusal.h"

#include <errno.h>

#define MAX_BUSES_NAMED 16

struct pcie_cause {
	const char *kind, *text;
};

static struct pcie_cause cause_of(const struct pcie_counter *counter, int code)
{
	if (code == -EHOSTDOWN)
		return (struct pcie_cause){
			"asleep",
			"its port slept for a part of the interval, and cannot count then; to keep it awake, write `on` to its power/control"
		};
	if (!counter->record)
		return (struct pcie_cause){
			"unsupported",
			"the PMU lacks a field or a filter that its events need, or the "
			"recorder split it by port under another --pcie-map"
		};
	if (counter->error)
		return (struct pcie_cause){ "refused",
					    refusal_reason(counter->error, &counter->attr, false) };
	if (code == -EAGAIN)
		return (struct pcie_cause){
			"unscheduled",
			"its events never got the counters; stop other users of the PMU, "
			"or record with a longer -i or a coarser --pcie-by"
		};
	if (code == -ENODEV)
		return (struct pcie_cause){
			"stopped", "its counters stopped, as when their CPU goes offline"
		};
	return (struct pcie_cause){ "unread",
				    "its counters were not read at both ends of the interval" };
}

void pcie_counter_problem(const struct pcie_counter *counter, int code, struct import *import,
			  const struct step *step)
{
	const struct pcie_meaning *meaning = &counter->meaning;
	struct pci_name port = pci_address_name(meaning->target.root_port);
	struct pcie_cause cause = cause_of(counter, code);

	if (!counter->record && meaning->unit->cpu < 0) {
		import_problem(import, SOURCE_PCIE, "offline", step->t_ns, step->dt_ns,
			       "The traffic of die%d is unknown: none of its CPUs is online; bring "
			       "one back",
			       meaning->unit->die);
		return;
	}
	import_problem(import, SOURCE_PCIE, cause.kind, step->t_ns, step->dt_ns,
		       "The traffic of %s%s%s on die%d is unknown, and so is the die's total: %s",
		       meaning->unit->pmu, *port.text ? " at root port " : "", port.text,
		       meaning->unit->die, cause.text);
}

void pcie_echo_problem(struct import *import, const struct step *step)
{
	import_problem(
		import, SOURCE_PCIE, "outbound_read", step->t_ns, step->dt_ns,
		"A stack's outbound_read tracks its inbound_read. After Skylake that event may "
		"count the same data again, so it is left out of the link's figures. In the "
		"views of bandwidth and in `summary`, outbound_read is only an upper bound for this "
		"time: it may be too high by all of that stack's inbound_read");
}

/*
 * Most machines have no PMU, which is no problem. It is one if the hardware has counters that a
 * user would expect us to read, and we cannot vouch for their events.
 */
static const char *explain_unused_pmu(const struct pcie_machine *machine)
{
	enum processor_kind kind = processor_kind(machine->snapshot);
	bool is_amd = kind == PROCESSOR_BEFORE_ZEN_4 || kind == PROCESSOR_OTHER_ZEN;

	if (kind == PROCESSOR_DIAMOND_RAPIDS ||
	    (is_amd && pmu_file(machine->snapshot, pcie_zen4.glob, "type").data))
		return processor_explain_no_pmu(kind);
	return NULL;
}

static bool has_no_cpu(const struct pcie_machine *machine, const struct pci_function *function)
{
	struct span cpus = snapshot_data(machine->snapshot, RECORD_FILE,
					 NODES_DIR "/node%d/cpulist", function->numa_node);

	return cpus.data && !span_trim(cpus).size;
}

/*
 * Lists root buses that have devices but no known stack. With @offline it lists those whose NUMA
 * node has no online CPU, and without it the others.
 */
static void list_unmapped(const struct pcie_machine *machine, bool offline, struct buffer *names)
{
	int64_t last_bus = PCI_NONE;
	size_t count = 0;

	for (size_t i = 0; i < machine->tree.functions.count && count <= MAX_BUSES_NAMED; i++) {
		const struct pci_function *f = &machine->tree.functions.items[i];

		if (f->role != PCI_ENDPOINT || f->root_bus == last_bus)
			continue;
		last_bus = f->root_bus;
		if (pcie_unit_above(machine, f->root_bus, f->root_port) ||
		    has_no_cpu(machine, f) != offline)
			continue;
		buffer_printf(names, "%s%s", count ? ", " : "",
			      count < MAX_BUSES_NAMED ? pci_bus_name(f->root_bus).text : "...");
		count++;
	}
}

void pcie_open_problems_find(struct pcie_open_problems *problems,
			     const struct pcie_machine *machine, int64_t now_ns)
{
	struct span refusal = snapshot_data(machine->snapshot, RECORD_ERROR, PCIE_PMU_REFUSED);
	bool stacks = false, mapped = false;

	pcie_open_problems_free(problems);
	problems->since_ns = now_ns;
	if (refusal.data)
		problems->refusal = (int)(words_get(refusal, 0) & 0xfff);
	if (!machine->units.count)
		problems->no_pmu = explain_unused_pmu(machine);
	for (size_t i = 0; i < machine->units.count; i++) {
		if (machine->units.items[i].family->dma_only)
			problems->dma_only = machine->units.items[i].family;
		stacks |= machine->units.items[i].family->stacks;
		mapped |= machine->units.items[i].mapping == PCIE_MAPPED_BY_USER;
		problems->assumed |= machine->units.items[i].mapping == PCIE_MAPPED_BY_RANK;
	}
	if (stacks)
		list_unmapped(machine, true, &problems->offline);
	/* A user who gave a map has named the buses that they care about. */
	if (stacks && !mapped)
		list_unmapped(machine, false, &problems->unmapped);
}

void pcie_open_problems_store(const struct pcie_open_problems *problems, struct import *import,
			      int64_t now_ns)
{
	int64_t t_ns = problems->since_ns, dt_ns = now_ns - t_ns;

	if (problems->refusal)
		import_problem(import, SOURCE_PCIE, "refused", t_ns, dt_ns,
			       "The machine has a PCIe PMU, but the recorder could not use it: %s",
			       refusal_reason(problems->refusal, &(struct pmu_attr){ 0 }, false));
	if (problems->no_pmu)
		import_problem(
			import, SOURCE_PCIE, "no_pmu", t_ns, dt_ns,
			"No PMU counted the traffic: %s; pcie_device_bytes has what the devices "
			"counted themselves",
			problems->no_pmu);
	if (problems->dma_only)
		import_problem(
			import, SOURCE_PCIE, "uncounted", t_ns, dt_ns,
			"On %s, outbound_read and outbound_write are unknown: the hardware counts "
			"only what devices ask for (DMA). That is nearly all the traffic, unless "
			"the CPU copies into a device's memory%s%s",
			problems->dma_only->title,
			problems->dma_only->whole_socket
				? ". It counts whole sockets, so see pcie_device_bytes for each device"
				: "",
			problems->dma_only->bytes_per_count > 1
				? ". The inbound bytes are estimates: a transfer of under 64 bytes probably counts as 64"
				: "");
	if (problems->offline.size)
		import_problem(
			import, SOURCE_PCIE, "offline", t_ns, dt_ns,
			"The traffic of root bus %s may be in no row: its NUMA node has no online "
			"CPU, and a die without one counts nothing; bring one back",
			problems->offline.data);
	if (problems->unmapped.size)
		import_problem(
			import, SOURCE_PCIE, "unmapped", t_ns, dt_ns,
			"The kernel does not say which stack serves root bus %s, so that traffic "
			"counts for its die but for no device; `pcap-an map` proposes a file for "
			"--pcie-map, which the recorder needs too for --pcie-by port",
			problems->unmapped.data);
	if (problems->assumed)
		import_problem(
			import, SOURCE_PCIE, "assumed", t_ns, dt_ns,
			"No NUMA node ties the dieN files to CPUs, so the dies are assumed to be "
			"numbered in order of package; turn on NUMA in the firmware, or confirm "
			"with `pcap-an map` and --pcie-map");
}

void pcie_open_problems_free(struct pcie_open_problems *problems)
{
	buffer_free(&problems->offline);
	buffer_free(&problems->unmapped);
	*problems = (struct pcie_open_problems){ 0 };
}
