/*
 * The pcie source: the bandwidth counters of every PCIe PMU, and the description of the machine
 * that tells which devices each one counts.
 */
#include "capture/core/message.h"
#include "capture/perf/describe.h"
#include "capture/sources/pcie/devices.h"
#include "capture/sources/pcie/groups.h"
#include "format/base/escape.h"
#include "format/pcie/device.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* A scan looks for devices and CPUs that came or went, and reads every link. */
#define SCAN_NS NS_PER_S
/* A full scan also looks for new PMUs, drivers and names, and retries groups that did not open. */
#define FULL_SCAN_NS (5 * NS_PER_S)
/* A poll checks for uevents, and reads the links that run below their best speed. */
#define POLL_NS (100 * NS_PER_MS)
/*
 * For this long, each poll also reads the devices' byte counters, since a recording that is made
 * for `pcap-an map` is short. In a longer one, a reading at each scan is enough.
 */
#define DETAIL_NS NS_PER_MINUTE

struct pcie {
	struct pcie_machine machine;
	struct device_list devices;
	struct address_list slow_links;
	struct pcie_groups groups;
	int64_t scanned_ns, fully_scanned_ns, polled_ns;
	bool outdated; /* a group has stalled, or a device came or went */
};

struct pmu_search {
	const struct pcie_family *family;
	size_t found;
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
	search->found++;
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

static struct pmu_search describe_pcie_pmus(struct source *source)
{
	struct pmu_search search = { 0 };
	char pmu[PMU_NAME_SIZE] = "", path[PATH_MAX];

	for (size_t i = 0; i < PCIE_FAMILIES; i++) {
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
	return search;
}

/*
 * Reads only the start of /proc/cpuinfo. For the rest, the kernel would ask each CPU for its clock.
 */
static void describe_processor(struct source *source)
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

/* Brings the snapshot, and the open groups, up to date. New groups get their first reading. */
static int scan(struct source *source, bool full)
{
	struct pcie *pcie = source->state;
	int r = devices_scan(&pcie->devices, source);
	bool changed =
		describe_online(source) || r > 0 || pcie->outdated || !pcie->machine.snapshot;

	if (r < 0)
		return r;
	if (changed || full)
		changed |= describe_pcie_pmus(source).changed;
	if (changed) {
		describe_topology(source);
		r = pcie_machine_load(&pcie->machine, &source->snapshot);
	}
	if (r >= 0 && (changed || (full && pcie->groups.failed))) {
		r = groups_update(&pcie->groups, source, &pcie->machine);
		if (r >= 0 && source->start_ns)
			counters_read(&pcie->groups.counters, source, r);
	}
	if (r < 0)
		return r;
	if (changed || full)
		devices_record_names(source, &pcie->machine.tree);
	/*
	 * A new device gets its driver and names a moment later, so make the next scan a full one.
	 */
	if (changed && source->start_ns)
		pcie->fully_scanned_ns = source->t_ns - FULL_SCAN_NS;
	pcie->outdated = false;
	return devices_read_links(source, &pcie->machine.tree, &pcie->slow_links);
}

static int explain_absence(struct source *source)
{
	return error_set(
		&source->status, -ENODEV,
		"no PCIe PMU: virtual machines and AMD processors have none that pcap-rec "
		"knows; on a Xeon (Skylake or later), a Kunpeng or a DesignWare root port, "
		"modprobe intel_uncore, hisi_pcie_pmu or dwc_pcie_pmu");
}

static int describe_status(struct source *source)
{
	const struct pcie *pcie = source->state;
	const struct pcie_groups *groups = &pcie->groups;
	const struct pcie_machine *machine = &pcie->machine;
	size_t dies = 0;

	/*
	 * Never return -ENODEV here, which would tell the sampler that there is no such hardware.
	 */
	if (groups->failed && !groups->counters.groups.count)
		return error_set(&source->status, groups->code == -ENODEV ? -ENXIO : groups->code,
				 "%s", groups->error.text);
	if (!machine->units.count)
		return error_set(&source->status, -ENXIO,
				 "no PCIe PMU has a readable type and cpumask");
	for (size_t i = 0; i < machine->units.count; i++)
		dies += !i || machine->units.items[i].die != machine->units.items[i - 1].die;
	error_print(&source->status, "%s: %zu %s%s on %zu die%s",
		    machine->units.items[0].family->title, machine->units.count,
		    machine->units.items[0].family->stacks ? "stack" : "PMU",
		    machine->units.count == 1 ? "" : "s", dies, dies == 1 ? "" : "s");
	if (groups->failed)
		message("pcie: %zu of the counter groups did not open, so their dies have no total: %s",
			groups->failed, groups->error.text);
	return 0;
}

static int pcie_open(struct source *source)
{
	int r;

	if (!describe_pcie_pmus(source).found)
		return explain_absence(source);
	/*
	 * A user who chose a --len-mode wants these counters, so failing to open them is an error.
	 */
	source->required |= source->options->len_mode != LEN_MODE_OPTION_PAYLOAD;
	source->state = calloc(1, sizeof(struct pcie));
	if (!source->state)
		return error_set(&source->status, -ENOMEM, "out of memory");
	describe_processor(source);
	r = scan(source, true);
	if (r == -E2BIG)
		return error_set(&source->status, r, "more than %d stacks or PMUs", PCIE_MAX_UNITS);
	if (r < 0)
		return error_set(&source->status, r, "%s", strerror(-r));
	return describe_status(source);
}

static bool is_due(const struct source *source, int64_t *last_ns, int64_t period_ns)
{
	if (source->t_ns - *last_ns < period_ns && !source->last)
		return false;
	*last_ns = source->t_ns;
	return true;
}

static int pcie_sample(struct source *source)
{
	struct pcie *pcie = source->state;
	bool scans = is_due(source, &pcie->scanned_ns, SCAN_NS);
	bool polls = is_due(source, &pcie->polled_ns, POLL_NS) || !source->t_ns;
	int changed = 0;

	if (counters_read(&pcie->groups.counters, source, 0))
		pcie->outdated = true;
	if (scans || (polls && source->t_ns < DETAIL_NS))
		devices_read_bytes(source, &pcie->machine);
	if (polls && !scans)
		changed = devices_poll(&pcie->devices, source);
	if (changed < 0)
		return changed;
	pcie->outdated |= changed;
	if (scans || changed)
		return scan(source, is_due(source, &pcie->fully_scanned_ns, FULL_SCAN_NS));
	for (size_t i = 0; polls && i < pcie->slow_links.count; i++)
		devices_read_link(source, pcie->slow_links.items[i]);
	return 0;
}

static void pcie_close(struct source *source)
{
	struct pcie *pcie = source->state;

	if (!pcie)
		return;
	groups_free(&pcie->groups);
	free(pcie->slow_links.items);
	devices_free(&pcie->devices);
	pcie_machine_free(&pcie->machine);
	free(pcie);
	source->state = NULL;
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

static void pcie_list(struct source *source)
{
	const struct pcie *pcie = source->state;

	for (size_t i = 0; i < pcie->machine.units.count; i++)
		list_unit(&pcie->machine, &pcie->machine.units.items[i]);
}

const struct source_type pcie_source = {
	.id = SOURCE_PCIE,
	.flags = SOURCE_SELECTABLE | SOURCE_BY_DEFAULT,
	.open = pcie_open,
	.sample = pcie_sample,
	.close = pcie_close,
	.list = pcie_list,
};
