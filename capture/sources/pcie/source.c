/*
 * The pcie source. This file decides when each of its parts reads:
 *
 *  - devices.h records the PCI tree, links.h its links, errors.h their errors, and children.h the
 *    devices' own byte counts. These work on any machine and for any user.
 *  - pmus.h counts traffic, where the machine has a PCIe PMU and the user may use it.
 */
#include "capture/perf/describe.h"
#include "capture/sources/pcie/children.h"
#include "capture/sources/pcie/devices.h"
#include "capture/sources/pcie/errors.h"
#include "capture/sources/pcie/links.h"
#include "capture/sources/pcie/map.h"
#include "capture/sources/pcie/pmus.h"

#include <errno.h>
#include <stdlib.h>

/* A scan looks for devices and CPUs that came or went, and reads links and errors. */
#define SCAN_NS NS_PER_S
/* A full scan also looks for new PMUs, drivers and names, and retries groups that did not open. */
#define FULL_SCAN_NS (5 * NS_PER_S)
/* A poll checks for uevents, and reads the GPUs' links that run below their best speed. */
#define POLL_NS (100 * NS_PER_MS)
/*
 * For this long, each poll also reads the devices' byte counters, since a recording that is made
 * for `pcap-an map` is short. In a longer one, a reading at each scan is enough.
 */
#define DETAIL_NS NS_PER_MINUTE

struct pcie {
	struct pcie_machine machine;
	struct device_list devices;
	struct pcie_pmus pmus;
	int64_t scanned_ns, fully_scanned_ns, polled_ns;
	bool outdated; /* a group has stalled, a device came or went, or a PMU's port slept or woke
			*/
};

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
		changed |= pmus_describe(&pcie->pmus, source);
	if (changed) {
		describe_topology(source);
		r = pcie_machine_load(&pcie->machine, &source->snapshot);
	}
	if (r >= 0 && (changed || (full && pcie->pmus.groups.failed)))
		r = pmus_update(&pcie->pmus, source, &pcie->machine);
	if (r < 0)
		return r;
	if (changed || full) {
		devices_record_names(source, &pcie->machine.tree);
		links_read_line_rates(source, &pcie->machine.tree);
	}
	links_read(source, &pcie->machine.tree);
	errors_read(source, &pcie->machine.tree, changed || full);
	/*
	 * A new device gets its driver and names a moment later, so make the next scan a full one.
	 */
	if (changed && source->start_ns)
		pcie->fully_scanned_ns = source->t_ns - FULL_SCAN_NS;
	pcie->outdated = false;
	/* Without a PMU there is nothing to count between two scans. */
	source->min_gap_ns = pcie->machine.units.count ? 0 : SCAN_NS;
	return 0;
}

static int pcie_open(struct source *source)
{
	struct pcie *pcie = source->state = calloc(1, sizeof(*pcie));
	int r;

	if (!pcie)
		return -ENOMEM;
	pmus_describe_processor(source);
	r = scan(source, true);
	if (r == -E2BIG)
		return error_set(&source->status, r, "more than %d stacks or PMUs", PCIE_MAX_UNITS);
	if (r < 0)
		return r;
	if (!pcie->machine.tree.functions.count && !pcie->machine.units.count)
		return error_set(&source->status, -ENODEV, "no PCI device in " PCI_DEVICES);
	r = pcie_map_store(source, &pcie->machine);
	pcie->outdated = r > 0;
	if (r > 0)
		r = scan(source, true);
	if (r < 0)
		return r;
	r = pmus_report(&pcie->pmus, source, &pcie->machine);
	pcie->outdated = r > 0;
	return r > 0 ? scan(source, true) : r;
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

	if (counters_read(&pcie->pmus.groups.counters, source, 0))
		pcie->outdated = true;
	if (pmus_watch_ports(&pcie->pmus, source, &pcie->machine))
		scans = pcie->outdated = true;
	if (scans || !source->t_ns ||
	    (polls && source->t_ns < DETAIL_NS && children_help_to_map(&pcie->machine)))
		children_read_bytes(source, &pcie->machine.tree);
	if (polls && !scans)
		changed = devices_poll(&pcie->devices, source);
	if (changed < 0)
		return changed;
	pcie->outdated |= changed;
	if (scans || changed)
		return scan(source, is_due(source, &pcie->fully_scanned_ns, FULL_SCAN_NS));
	if (polls)
		links_read_slow(source, &pcie->machine.tree);
	return 0;
}

static void pcie_close(struct source *source)
{
	struct pcie *pcie = source->state;

	if (!pcie)
		return;
	groups_free(&pcie->pmus.groups);
	devices_free(&pcie->devices);
	pcie_machine_free(&pcie->machine);
	free(pcie);
	source->state = NULL;
}

static void pcie_list(struct source *source)
{
	const struct pcie *pcie = source->state;

	pmus_list(&pcie->machine);
}

const struct source_type pcie_source = {
	.id = SOURCE_PCIE,
	.flags = SOURCE_SELECTABLE | SOURCE_BY_DEFAULT,
	.open = pcie_open,
	.sample = pcie_sample,
	.close = pcie_close,
	.list = pcie_list,
};
