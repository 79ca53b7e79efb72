#include "capture/sources/pcie/pmus.h"

#include "capture/core/message.h"
#include "capture/perf/describe.h"
#include "format/base/escape.h"
#include "format/pcie/device.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct pmu_search {
	const struct pcie_family *family;
	bool changed;
};

static int describe_file(struct source *source, const char *path, void *arg UNUSED)
{
	source_describe(source, "%s", path);
	return 0;
}

/* Events are opened by code, so events/ is left out. */
static int describe_pcie_pmu(struct source *source, const char *pmu, void *arg)
{
	struct pmu_search *search = arg;
	const struct pcie_family *family = search->family;
	char pattern[PATH_MAX];

	if (!family->matches(pmu))
		return 0;
	search->changed |= describe_pmu_cpus(source, pmu);
	if (!source_describe(source, PMU_DIR "/%s/type", pmu))
		return 0;
	search->changed = true;
	source_link(source, PMU_DIR "/%s", pmu);
	snprintf(pattern, sizeof(pattern), PMU_DIR "/%s/format/*", pmu);
	source_glob(source, pattern, describe_file, NULL);
	for (size_t i = 0; i < COUNT_OF(family->files) && family->files[i]; i++)
		source_describe(source, PMU_DIR "/%s/%s", pmu, family->files[i]);
	return 0;
}

bool pmus_describe(struct pcie_pmus *pmus, struct source *source)
{
	struct pmu_search search = { 0 };
	char pmu[PMU_NAME_SIZE] = "", path[PATH_MAX];

	for (size_t i = 0; i < PCIE_FAMILIES && !pmus->refused; i++) {
		search.family = pcie_families[i];
		find_pmus(source, search.family->glob, describe_pcie_pmu, &search);
	}
	while (pmu_next(&source->snapshot, pmu)) {
		snprintf(path, sizeof(path), PMU_DIR "/%s/", pmu);
		if (!faccessat(source->root_fd, path + 1, F_OK, 0))
			continue;
		source_gone_below(source, path);
		path[strlen(path) - 1] = '\0';
		source_gone(source, path);
		search.changed = true;
	}
	return search.changed;
}

/*
 * Reads only the start of /proc/cpuinfo. For the rest, the kernel would ask each CPU for its clock.
 */
void pmus_describe_processor(struct source *source)
{
	int fd = source_open(source, O_RDONLY, "/proc/cpuinfo");
	struct span text, line, key, family = { 0 }, model = { 0 };
	char start[512];
	ssize_t size;

	if (fd < 0)
		return;
	size = read(fd, start, sizeof(start));
	close(fd);
	text = (struct span){ start, MAX(size, 0) };
	while (!model.size && span_next_line(&text, &line)) {
		span_cut(&line, ':', &key);
		if (span_is(span_trim(key), "cpu family"))
			family = span_trim(line);
		else if (span_is(span_trim(key), "model"))
			model = span_trim(line);
	}
	if (model.size)
		source_note(source, PCIE_CPUINFO, "cpu family: %.*s\nmodel: %.*s\n",
			    SPAN_ARGS(family), SPAN_ARGS(model));
}

bool pmus_watch_ports(struct pcie_pmus *pmus, struct source *source,
		      const struct pcie_machine *machine)
{
	bool changed = false;

	for (size_t i = 0; i < machine->units.count && machine->units.items[i].family->in_port;
	     i++) {
		const struct pcie_unit *unit = &machine->units.items[i];
		bool slept = pmus->sleeps[i];

		source_describe(source, PCI_DEVICES "%s/power/runtime_status",
				pci_address_name(unit->first_port).text);
		pmus->sleeps[i] = pcie_unit_sleeps(&source->snapshot, unit);
		/* If this has risen since the sample before, the port woke in between. */
		if (pmus->sleeps[i])
			source_describe(source, PCI_DEVICES "%s/power/runtime_active_time",
					pci_address_name(unit->first_port).text);
		changed |= pmus->sleeps[i] != slept;
	}
	return changed;
}

int pmus_update(struct pcie_pmus *pmus, struct source *source, const struct pcie_machine *machine)
{
	int r;

	pmus_watch_ports(pmus, source, machine);
	r = groups_update(&pmus->groups, source, machine);
	if (r >= 0 && source->start_ns)
		counters_read(&pmus->groups.counters, source, r);
	return MIN(r, 0);
}

static bool is_demanded(const struct options *options)
{
	return options->len_mode != LEN_MODE_OPTION_PAYLOAD || options->pcie_by != PCIE_BY_STACK ||
	       options->pcie_peer;
}

/* A permission does not come during a run, so the PMUs are left out and one record says why. */
static void give_up(struct pcie_pmus *pmus, struct source *source)
{
	pmus->refused = true;
	source_error(source, PCIE_PMU_REFUSED, pmus->groups.code);
	source_gone_below(source, PMU_DIR "/");
}

static void describe_units(struct source *source, const struct pcie_machine *machine)
{
	const struct pcie_family *family = machine->units.items[0].family;
	size_t dies = 0;

	for (size_t i = 0; i < machine->units.count; i++)
		dies += !i || machine->units.items[i].die != machine->units.items[i - 1].die;
	error_print(&source->status, "%s: %zu %s%s on %zu die%s", family->title,
		    machine->units.count, family->stacks ? "stack" : "PMU",
		    machine->units.count == 1 ? "" : "s", dies, dies == 1 ? "" : "s");
}

/* Says why --pcie-by has no effect, where that is not plain from what is plugged in. */
static void explain_unsplit(const struct pcie_machine *machine)
{
	const struct pcie_family *family = machine->units.items[0].family;
	struct pci_range all = pci_all(&machine->tree), below;

	if (family->dma_only) {
		message("pcie: --pcie-by has no effect on %s, which cannot be counted by port; see "
			"pcie_device_bytes for each device's own count",
			family->title);
		return;
	}
	while (family->stacks && pci_next_port(&all, &below))
		if (!pcie_unit_above(machine, below.begin->root_bus, PCI_NONE)) {
			message("pcie: --pcie-by cannot split a stack whose root bus is unknown, such as "
				"that of %s; make a map with `pcap-an map`, and give it here with "
				"--pcie-map",
				pci_bus_name(below.begin->root_bus).text);
			return;
		}
}

int pmus_report(struct pcie_pmus *pmus, struct source *source, const struct pcie_machine *machine)
{
	const struct pcie_groups *groups = &pmus->groups;
	bool all_failed = groups->failed && !groups->counters.groups.count;
	const char *absence = processor_explain_no_pmu(processor_kind(&source->snapshot));

	if ((all_failed || !machine->units.count) && is_demanded(source->options)) {
		source->required = true;
		return error_set(&source->status, -ENXIO, "%s%s", all_failed ? "" : "no PCIe PMU: ",
				 all_failed ? groups->error.text : absence);
	}
	if (!machine->units.count) {
		error_print(&source->status, "links and devices; no PCIe PMU: %s", absence);
		return 0;
	}
	if (source->options->pcie_peer && !machine->units.items[0].peer_ways) {
		source->required = true;
		return error_set(&source->status, -ENXIO,
				 "--pcie-peer is not possible: only Intel's PMUs have such events");
	}
	if (all_failed && (groups->code == -EACCES || groups->code == -EPERM)) {
		error_print(&source->status, "links and devices, but not the PMU: %s",
			    groups->error.text);
		message("pcie: %s", source->status.text);
		give_up(pmus, source);
		return 1;
	}
	describe_units(source, machine);
	if (source->options->pcie_by != PCIE_BY_STACK)
		explain_unsplit(machine);
	if (groups->failed)
		message("pcie: %zu of the counter groups did not open, so their dies have no total: %s",
			groups->failed, groups->error.text);
	return 0;
}

static void list_unit(const struct pcie_machine *machine, const struct pcie_unit *unit)
{
	struct buffer labels = { 0 }, safe = { 0 };
	struct pci_range below = pci_below_bus(&machine->tree, unit->root_bus);

	/* Narrow the range to the functions below this unit's root ports, which are adjacent. */
	while (below.begin != below.end &&
	       pcie_unit_above(machine, unit->root_bus, below.begin->root_port) != unit)
		below.begin++;
	while (below.begin != below.end &&
	       pcie_unit_above(machine, unit->root_bus, below.end[-1].root_port) != unit)
		below.end--;
	pci_labels(&labels, machine->snapshot, below);
	escape_terminal(&safe, buffer_span(&labels));
	printf("        die%d  %-18s %s%s%s\n", unit->die, unit->pmu,
	       unit->root_bus == PCI_NONE ? "bus unknown" : pci_bus_name(unit->root_bus).text,
	       safe.size ? "  " : "", buffer_text(&safe));
	buffer_free(&labels);
	buffer_free(&safe);
}

void pmus_list(const struct pcie_machine *machine)
{
	for (size_t i = 0; i < machine->units.count; i++)
		list_unit(machine, &machine->units.items[i]);
}
