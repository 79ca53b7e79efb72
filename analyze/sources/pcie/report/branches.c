/* The switches and devices of the report's PCIe tree. */
#include "analyze/sources/pcie/report/tree.h"

#include <math.h>
#include <stdlib.h>

#define BRANCHES_BRIEF 3 /* how many branches of a switch a terminal shows */

void weight_add(struct weight *weight, struct weight more)
{
	weight->share = fmax(weight->share, more.share);
	weight->bytes_per_s += more.bytes_per_s;
	weight->is_notable |= more.is_notable;
}

int weight_compare(struct weight a, struct weight b)
{
	if (a.share != b.share)
		return a.share > b.share ? -1 : 1;
	return (a.bytes_per_s < b.bytes_per_s) - (a.bytes_per_s > b.bytes_per_s);
}

static bool is_switch(const struct link *link)
{
	return link && !*link->endpoint;
}

static double own_rate(const struct device *device, enum flow flow)
{
	return device_rate(device, flow, 0, INT64_MAX);
}

/* The count that a branch's Used and Peak come from: the larger, if there are two. */
static const struct link_traffic *fullest_count(const struct branch *branch)
{
	const struct link_traffic *apart = branch->is_switch ? NULL : branch->device->counted_apart;
	const struct link_traffic *own =
		branch->link && (branch->is_switch || branch->device->own[TO_HOST]) &&
				branch->link->own.flows[TO_HOST]
			? &branch->link->own
			: NULL;

	return own && (!apart || own->share > apart->share) ? own : apart;
}

static struct weight weigh(const struct branch *branch)
{
	const struct link_traffic *count = fullest_count(branch);
	const struct device *device = branch->device;
	const struct link *link = branch->link;
	struct weight weight = { count ? fmax(count->share, 0) : 0 };

	if (!branch->is_switch)
		weight.bytes_per_s =
			fmax(device->counted_apart ? device->counted_apart->bytes_per_s : 0,
			     own_rate(device, TO_HOST) + own_rate(device, TO_DEVICE));
	if (link && (branch->is_switch || !strcmp(link->endpoint, device->address)))
		weight.is_notable = link->degraded.happened || link->down.happened ||
				    (count && count->peak_share >= LINK_FULL);
	return weight;
}

/* Among equals, those with a link come before a chipset's own devices, and GPUs before the rest. */
static int compare_branches(const void *left, const void *right)
{
	const struct branch *a = *(struct branch *const *)left, *b = *(struct branch *const *)right;

	return weight_compare(a->weight, b->weight)
		       ?: !*a->device->root_port - !*b->device->root_port
		       ?: b->device->is_gpu - a->device->is_gpu
		       ?: strcmp(a->device->address, b->device->address);
}

struct growth {
	struct report *report;
	ARRAY(struct branch *) all;
	struct map switches; /* by the port of the uplink */
};

/* Adds a branch, and those of the switches above it if they are new. */
static struct branch *add_branch(struct growth *growth, const struct device *device,
				 const struct link *link, bool for_switch)
{
	struct branch *branch = arena_alloc(&growth->report->arena, sizeof(*branch));
	const struct link *uplink = link && (for_switch || !is_switch(link)) ? link->above : link;

	*branch = (struct branch){ device, link, for_switch };
	*APPEND(growth->all) = branch;
	if (for_switch)
		map_put(&growth->switches, span_of(link->port), branch);
	if (uplink)
		branch->parent = map_get(&growth->switches, span_of(uplink->port))
					 ?: add_branch(growth, device, uplink, true);
	for (struct branch *above = branch; above; above = above->parent)
		weight_add(&above->weight, weigh(branch));
	return branch;
}

struct branch *branches_grow(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct growth growth = { g->report };
	struct branch *tops = NULL;

	for (size_t i = 0; i < pcie->devices.count; i++)
		add_branch(&growth, pcie->devices.items[i], pcie->devices.items[i]->link, false);
	if (growth.all.count)
		qsort(growth.all.items, growth.all.count, sizeof(tops), compare_branches);
	for (size_t i = growth.all.count; i--;) {
		struct branch *branch = growth.all.items[i];
		struct branch **first = branch->parent ? &branch->parent->first_child : &tops;

		branch->next = *first;
		*first = branch;
	}
	free(growth.all.items);
	map_free(&growth.switches, NULL);
	return tops;
}

void row_set_rates(struct row *row, double to_host, double to_device)
{
	row->cells[AT_TO_HOST] = CELL_NUMBER(AS_BANDWIDTH, to_host);
	row->cells[AT_TO_DEVICE] = CELL_NUMBER(AS_BANDWIDTH, to_device);
}

static struct cell link_cell(struct report *report, struct pci_link link)
{
	return link.width ? CELL_TEXT(report_text(report, "%s", pci_link_name(link).text))
			  : CELL_BLANK;
}

void row_set_link(struct report *report, struct row *row, const struct link *link)
{
	double capacity = pci_link_bytes_per_s(link->shown);

	row->cells[AT_LINK] = link_cell(report, link->shown);
	if (!strcmp(link->state, "down") || (!capacity && !strcmp(link->state, "asleep")))
		row->cells[AT_LINK] = CELL_TEXT(link->state);
	if (capacity)
		row->cells[AT_CAPACITY] = CELL_NUMBER(AS_BANDWIDTH, capacity);
	if (capacity < pci_link_bytes_per_s(link->max) && !link->emulated)
		row->cells[AT_MAX_LINK] = link_cell(report, link->max);
}

/* A function's rates are its own, but Used is that of the link, which a card's functions share. */
static void set_traffic(struct row *row, const struct branch *branch)
{
	const struct link_traffic *count = fullest_count(branch);

	if (count && (branch->is_switch || !count->is_own))
		row_set_rates(row, series_mean(count->flows[TO_HOST]->first),
			      series_mean(count->flows[TO_DEVICE]->first));
	else if (!branch->is_switch && branch->device->own[TO_HOST])
		row_set_rates(row, own_rate(branch->device, TO_HOST),
			      own_rate(branch->device, TO_DEVICE));
	else
		return;
	row->cells[AT_BASIS] = CELL_TEXT(count && !count->is_own ? "pmu" : "devices");
	/* Where a PMU counted the link, the row of its root port says how full it was. */
	if (count && !isnan(count->share) && !(count->is_own && count->link->pmu)) {
		row->cells[AT_USED] = CELL_NUMBER(AS_SHARE, count->share);
		row->cells[AT_PEAK] = CELL_NUMBER(AS_SHARE, count->peak_share);
	}
}

static void describe_device(struct report *report, struct row *row, const struct branch *branch)
{
	const struct device *device = branch->device;

	row->cells[AT_NAME] =
		CELL_TEXT(strstr(device->label, device->address)
				  ? device->label
				  : report_text(report, "%s %s", device->address, device->label));
	row->cells[AT_LEVEL] = CELL_TEXT("device");
	row->cells[AT_ADDRESS] = CELL_TEXT(device->address);
	row->cells[AT_LABEL] = CELL_TEXT(device->label);
	set_traffic(row, branch);
	if (branch->link) {
		row_set_link(report, row, branch->link);
	} else if (!isnan(device->link_bytes_per_s)) {
		row->cells[AT_LINK] = link_cell(report, device->shown);
		row->cells[AT_CAPACITY] = CELL_NUMBER(AS_BANDWIDTH, device->link_bytes_per_s);
	}
}

/* Where a PMU counted the uplink, the row of its root port has the traffic. */
static void describe_switch(struct report *report, struct row *row, const struct branch *branch)
{
	const struct link *link = branch->link;

	row->cells[AT_NAME] = CELL_TEXT(link->title);
	row->cells[AT_LEVEL] = CELL_TEXT("switch");
	row->cells[AT_ADDRESS] = CELL_TEXT(link->device);
	row->cells[AT_LABEL] = CELL_TEXT(link->labels);
	if (!link->pmu)
		set_traffic(row, branch);
	row_set_link(report, row, link);
}

void branch_list(struct gathering *g, struct section *section, struct branch *branch, int depth,
		 bool minor)
{
	const struct device *device = branch->device;
	struct row row = {
		.depth = depth,
		.minor = minor && !branch->weight.is_notable,
		.cells = { [AT_SOCKET] = CELL_NUMBER(AS_COUNT, device->socket),
			   [AT_DIE] = CELL_NUMBER(AS_COUNT, device->die),
			   [AT_PMU] = CELL_TEXT(device->pmu),
			   [AT_ROOT_BUS] = CELL_TEXT(device->root_bus),
			   [AT_ROOT_PORT] = CELL_TEXT(device->root_port) },
	};
	size_t place = 0;

	(branch->is_switch ? describe_switch : describe_device)(g->report, &row, branch);
	section_add(section, row);
	branch->is_listed = true;
	for (struct branch *child = branch->first_child; child; child = child->next)
		branch_list(g, section, child, depth + 1, minor || place++ >= BRANCHES_BRIEF);
}
