/* The report's PCIe section: a tree of socket, die, root port, switch and device, and its note. */
#include "analyze/sources/pcie/report/tree.h"

#include "analyze/report/humanize.h"

#include <math.h>
#include <stdlib.h>

/* How many branches a terminal shows below a PMU's row, and below a row that no PMU counted. */
#define COUNTED_BRIEF 2
#define UNCOUNTED_BRIEF 5
/*
 * Devices' own counts and a PMU's are read at different times, and the PMU's may be estimates. A
 * smaller difference than these two means nothing.
 */
#define BYPASS_LEAST_SHARE 0.1
#define BYPASS_LEAST_BYTES_PER_S 50e6

static const struct column columns[] = {
	[AT_NAME] = { "name", " " },
	[AT_LEVEL] = { "level" },
	[AT_SOCKET] = { "socket" },
	[AT_DIE] = { "die" },
	[AT_PMU] = { "pmu" },
	[AT_ROOT_BUS] = { "root_bus" },
	[AT_ROOT_PORT] = { "root_port" },
	[AT_ADDRESS] = { "address" },
	[AT_LABEL] = { "label" },
	[AT_TO_HOST] = { "to_host_bytes_per_s", "To host" },
	[AT_TO_DEVICE] = { "to_device_bytes_per_s", "To device" },
	[AT_USED] = { "utilization", "Used" },
	[AT_PEAK] = { "peak_utilization", "Peak" },
	[AT_CAPACITY] = { "link_bytes_per_s" },
	[AT_LINK] = { "link", "Link" },
	[AT_MAX_LINK] = { "max_link", "Of" },
	[AT_BASIS] = { "basis" },
	{ 0 },
};

struct tree {
	struct gathering *g;
	struct section *section;
	struct branch *tops;
};

/* A row of a PMU's traffic. */
struct counted {
	const struct link_traffic *traffic;
	struct weight weight;
};

static bool same_number(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

static struct row tree_row(const struct die_traffic *die, int depth, const char *level,
			   const char *name)
{
	return (struct row){
		.depth = depth,
		.cells = { [AT_NAME] = CELL_TEXT(name),
			   [AT_LEVEL] = CELL_TEXT(level),
			   [AT_SOCKET] = CELL_NUMBER(AS_COUNT, die->socket),
			   [AT_DIE] = depth ? CELL_NUMBER(AS_COUNT, die->number) : CELL_BLANK,
			   [AT_BASIS] = CELL_TEXT("pmu") },
	};
}

static bool is_counted_in(const struct device *device, const struct link_traffic *traffic)
{
	const char *const *names = traffic->flows[TO_HOST]->names;

	return !strcmp(device->root_bus, names[ROOT_BUS]) &&
	       (*names[ROOT_PORT] ? !strcmp(device->root_port, names[ROOT_PORT])
				  : !strcmp(device->pmu, names[PMU]));
}

/* By how much the devices' own counts exceed the PMU's, over the time for which that has a row. */
static double bypassing_rate(struct pcie_report *pcie, const struct link_traffic *traffic,
			     enum flow flow)
{
	const struct series *counted = traffic->flows[flow]->first;
	double own = 0, excess;

	for (size_t i = 0; i < pcie->devices.count && counted->count; i++) {
		const struct point *last = &counted->items[counted->count - 1];
		int64_t from_ns = counted->items[0].t_ns, to_ns = last->t_ns + last->dt_ns;
		const struct device *device = pcie->devices.items[i];
		struct point moved;

		if (!device->own[flow] || !is_counted_in(device, traffic))
			continue;
		moved = series_between(device->own[flow], from_ns, to_ns);
		own += fmax(moved.value, 0) * (double)moved.dt_ns / (double)(to_ns - from_ns);
	}
	excess = own - series_mean(counted);
	return excess >= fmax(BYPASS_LEAST_SHARE * own, BYPASS_LEAST_BYTES_PER_S) ? excess : 0;
}

static void list_bypass(struct tree *tree, const struct link_traffic *traffic, struct row row)
{
	struct pcie_report *pcie = pcie_report(tree->g);
	double to_host = bypassing_rate(pcie, traffic, TO_HOST);
	double to_device = bypassing_rate(pcie, traffic, TO_DEVICE);

	if (!strcmp(pcie->len_mode, "headers") || to_host + to_device == 0)
		return;
	row.depth++;
	row.cells[AT_NAME] = CELL_TEXT("did not reach memory");
	row.cells[AT_LEVEL] = CELL_TEXT("bypass");
	row.cells[AT_BASIS] = CELL_TEXT("devices");
	for (int column = AT_USED; column <= AT_MAX_LINK; column++)
		row.cells[column] = CELL_BLANK;
	row_set_rates(&row, to_host, to_device);
	section_add(tree->section, row);
}

static const char *counted_name(struct report *report, const struct link_traffic *traffic)
{
	const char *const *names = traffic->flows[TO_HOST]->names;

	if (*names[SLOT])
		return report_text(report, "%s, slot %s", traffic->name, names[SLOT]);
	if (!*names[ROOT_PORT] && *names[LABELS])
		return report_text(report, "%s, shared", traffic->name);
	return *names[ROOT_BUS] ? traffic->name
				: report_text(report, "%s, bus unknown", traffic->name);
}

/* The rates are the PMU's, but Used is the larger of its count and the devices' own. */
static void list_counted(struct tree *tree, const struct die_traffic *die,
			 const struct counted *counted)
{
	const struct link_traffic *traffic = counted->traffic;
	const struct link_traffic *own = traffic->link ? &traffic->link->own : traffic;
	const char *const *names = traffic->flows[TO_HOST]->names;
	struct row row = tree_row(die, 2, *names[ROOT_PORT] ? "port" : "stack",
				  counted_name(tree->g->report, traffic));
	size_t place = 0;

	row.minor = traffic->minor && !counted->weight.is_notable;
	row.cells[AT_PMU] = CELL_TEXT(names[PMU]);
	row.cells[AT_ROOT_BUS] = CELL_TEXT(names[ROOT_BUS]);
	row.cells[AT_ROOT_PORT] = CELL_TEXT(names[ROOT_PORT]);
	row.cells[AT_LABEL] = CELL_TEXT(names[LABELS]);
	row_set_rates(&row, series_mean(traffic->flows[TO_HOST]->first),
		      series_mean(traffic->flows[TO_DEVICE]->first));
	if (*traffic->root_port) {
		row.cells[AT_USED] = CELL_NUMBER(AS_SHARE, fmax(traffic->share, own->share));
		row.cells[AT_PEAK] =
			CELL_NUMBER(AS_SHARE, fmax(traffic->peak_share, own->peak_share));
	}
	section_add(tree->section, row);
	list_bypass(tree, traffic, row);
	for (struct branch *branch = tree->tops; branch; branch = branch->next)
		if (is_counted_in(branch->device, traffic))
			branch_list(tree->g, tree->section, branch, 3,
				    traffic->minor || place++ >= COUNTED_BRIEF);
}

static int compare_counted(const void *left, const void *right)
{
	const struct counted *a = left, *b = right;

	return weight_compare(a->weight, b->weight) ?: a->traffic < b->traffic ? -1 : 1;
}

static struct counted weigh_counted(const struct tree *tree, const struct link_traffic *traffic)
{
	struct counted counted = { traffic, { fmax(traffic->share, 0) } };

	for (const struct branch *branch = tree->tops; branch; branch = branch->next)
		if (is_counted_in(branch->device, traffic))
			weight_add(&counted.weight, branch->weight);
	counted.weight.bytes_per_s = traffic->bytes_per_s;
	return counted;
}

static void list_die(struct tree *tree, const struct die_traffic *die)
{
	struct pcie_report *pcie = pcie_report(tree->g);
	struct report *report = tree->g->report;
	struct counted *rows =
		arena_alloc(&report->arena, (pcie->traffic.count + 1) * sizeof(*rows));
	struct row row = tree_row(die, 1, "die", numbered(report, "die", die->number));
	size_t count = 0;

	row_set_rates(&row, die->bytes_per_s[TO_HOST], die->bytes_per_s[TO_DEVICE]);
	section_add(tree->section, row);
	for (size_t i = 0; i < pcie->traffic.count; i++) {
		const struct track *track = pcie->traffic.items[i].flows[TO_HOST];

		if (!*pcie->traffic.items[i].device &&
		    same_number(track_number(track, SOCKET), die->socket) &&
		    same_number(track_number(track, DIE), die->number))
			rows[count++] = weigh_counted(tree, &pcie->traffic.items[i]);
	}
	qsort(rows, count, sizeof(*rows), compare_counted);
	for (size_t i = 0; i < count; i++)
		list_counted(tree, die, &rows[i]);
}

static void list_socket(struct gathering *g, struct section *section,
			const struct die_traffic *first)
{
	struct pcie_report *pcie = pcie_report(g);
	struct row row = tree_row(first, 0, "socket", numbered(g->report, "socket", first->socket));
	double to_host = 0, to_device = 0;

	for (const struct die_traffic *die = first;
	     die < pcie->dies.items + pcie->dies.count && same_number(die->socket, first->socket);
	     die++) {
		to_host += die->bytes_per_s[TO_HOST];
		to_device += die->bytes_per_s[TO_DEVICE];
	}
	row_set_rates(&row, to_host, to_device);
	section_add(section, row);
}

static bool is_of_interest(const struct branch *branch)
{
	return branch->weight.bytes_per_s > 0 ||
	       (branch->link && (branch->device->is_gpu || branch->device->own[TO_HOST]));
}

/* Lists the branches that are in no PMU's row. On a machine with no PMU, those are all. */
static void list_uncounted(struct tree *tree)
{
	struct section *section = tree->section;
	size_t heading = section->rows.count, shown = 0;
	bool has_heading = heading > 0;

	for (struct branch *branch = tree->tops; branch; branch = branch->next) {
		if (branch->is_listed)
			continue;
		if (has_heading && section->rows.count == heading)
			section_add(section,
				    (struct row){ { [AT_NAME] = CELL_TEXT("in no row above"),
						    [AT_LEVEL] = CELL_TEXT("other") },
						  .minor = true });
		branch_list(tree->g, section, branch, has_heading,
			    !is_of_interest(branch) || shown++ >= UNCOUNTED_BRIEF);
	}
	for (size_t i = heading + 1; has_heading && i < section->rows.count; i++)
		section->rows.items[heading].minor &= section->rows.items[i].minor;
}

static bool uses_mapping(const struct gathering *g, const char *mapping)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0; i < pcie->traffic.count; i++)
		if (!strcmp(pcie->traffic.items[i].flows[TO_HOST]->names[MAPPING], mapping))
			return true;
	return false;
}

/* Whether --pcie-by port would help: a busy stack has several ports, and all its devices are on
 * them. */
static bool could_split_stacks(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0; i < pcie->traffic.count; i++) {
		const char *const *names = pcie->traffic.items[i].flows[TO_HOST]->names;

		if (!*names[ROOT_PORT] && pcie->traffic.items[i].bytes_per_s > 0 &&
		    db_int(g->db,
			   "SELECT count(DISTINCT root_port) > 1 AND count(root_port) = count(*)"
			   " FROM pcie_devices WHERE recording = ? AND root_bus = ? AND pmu = ?",
			   INT(g->report->window.recording), TEXT(names[ROOT_BUS]),
			   TEXT(names[PMU])) == 1)
			return true;
	}
	return false;
}

/* Says what the PMUs' figures count, and how sure they are. */
static void describe_pmus(struct gathering *g, struct buffer *text)
{
	struct pcie_report *pcie = pcie_report(g);
	double coverage = db_real(g->db,
				  "SELECT min(coverage) FROM pcie_die_bandwidth_by_minute"
				  " WHERE bytes IS NOT NULL AND" OVER_WINDOW,
				  WINDOW_OF(g->report));

	buffer_printf(text, "Mean rates%s%s.", *pcie->len_mode ? " of " : "",
		      strcmp(pcie->len_mode, "both") ? pcie->len_mode : "payload and headers");
	if (!strcmp(pcie->len_mode, "headers"))
		buffer_printf(text, " Headers alone cannot show whether a link is full.");
	if (pcie->doubts_outbound_reads)
		buffer_printf(text, " The rates of sockets and dies leave out outbound reads.");
	if (coverage < 0.995)
		buffer_printf(text,
			      " These are estimates: some counters ran for only %.0f %% of "
			      "the time.",
			      coverage * 100);
	if (pcie->traffic.count && *pcie->traffic.items[pcie->traffic.count - 1].device)
		buffer_printf(text, " A device's own rates are of the transfers that it started.");
	if (could_split_stacks(g))
		buffer_printf(text,
			      " A shared bus may hide a full link: record with --pcie-by port%s "
			      "to count its ports apart.",
			      uses_mapping(g, "map") ? " and --pcie-map" : "");
	if (uses_mapping(g, "map"))
		buffer_printf(text, " Stacks are tied to buses by --pcie-map.");
	if (uses_mapping(g, "assumed"))
		buffer_printf(text, " The kernel does not say which die a bus is on; "
				    "they are assumed to be in order.");
}

/* Says what could not be judged, so that having no finding is not taken for health. */
static void describe_links(const struct pcie_report *pcie, struct buffer *text)
{
	const struct link *slow = NULL;
	size_t unread = 0, unwatched = 0, excused = 0, emulated = 0;

	for (size_t i = 0; i < pcie->links.count; i++) {
		const struct link *link = pcie->links.items[i];

		unread += !link->max.width && !link->down.happened;
		unwatched += !link->errors_counted;
		emulated += link->emulated;
		if (link->emulated || link->degraded.happened ||
		    pci_link_bytes_per_s(link->shown) >= pci_link_bytes_per_s(link->max))
			continue;
		slow = slow ?: link;
		excused++;
	}
	if (slow)
		buffer_printf(text,
			      " The link of %s stayed at %s, of %s. It may be saving power: record "
			      "under load to tell.",
			      slow->title, pci_link_name(slow->shown).text,
			      pci_link_name(slow->max).text);
	if (excused > 1)
		buffer_printf(text, " The same holds for %zu more.", excused - 1);
	if (emulated)
		buffer_printf(text, " A virtual machine's links are made up, and are not judged.");
	if (unread)
		buffer_printf(text, " Links that were asleep or unreadable: %zu of %zu.", unread,
			      pcie->links.count);
	if (unwatched)
		buffer_printf(text, " Links whose errors were not counted: %zu of %zu.", unwatched,
			      pcie->links.count);
}

static bool has_column(const struct section *section, size_t column, const char *text)
{
	for (size_t i = 0; i < section->rows.count; i++)
		if (!strcmp(section->rows.items[i].cells[column].text ?: "", text))
			return true;
	return false;
}

static bool has_summed_switch(const struct pcie_report *pcie)
{
	for (size_t i = 0; i < pcie->links.count; i++) {
		const struct link *link = pcie->links.items[i];

		if (!*link->endpoint && !link->pmu && link->own.flows[TO_HOST])
			return true;
	}
	return false;
}

static const char *write_note(const struct tree *tree)
{
	struct pcie_report *pcie = pcie_report(tree->g);
	struct buffer text = { 0 };
	const char *note;

	if (pcie->dies.count)
		describe_pmus(tree->g, &text);
	else
		buffer_printf(&text,
			      "No PCIe PMU was recorded, so rates are the devices' own counts. The "
			      "traffic of a device with no rate is not measured.");
	if (pcie->dies.count && has_column(tree->section, AT_BASIS, "devices"))
		buffer_printf(&text, " Disks and network cards show their own counts.");
	if (has_summed_switch(pcie))
		buffer_printf(&text, " A switch's rates are the sum of those shown behind it.");
	if (section_shows(tree->section, AT_USED))
		buffer_printf(&text,
			      " Used is the share of a link's capacity, in its fuller direction.");
	if (has_column(tree->section, AT_LEVEL, "bypass"))
		buffer_printf(&text,
			      " What devices counted beyond their port did not reach memory, as "
			      "when it went from one device to another.");
	describe_links(pcie, &text);
	note = report_text(tree->g->report, "%s", buffer_text(&text));
	buffer_free(&text);
	return note;
}

void pcie_gather(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct tree tree = { g };

	pcie_read_topology(g);
	pcie_read_traffic(g);
	pcie_find_full(g);
	if (!pcie->dies.count && !pcie->devices.count)
		return;
	tree.section = report_section(g->report, "pcie", "PCIe", columns);
	tree.tops = branches_grow(g);
	for (size_t i = 0; i < pcie->dies.count; i++) {
		if (!i || !same_number(pcie->dies.items[i].socket, pcie->dies.items[i - 1].socket))
			list_socket(g, tree.section, &pcie->dies.items[i]);
		list_die(&tree, &pcie->dies.items[i]);
	}
	list_uncounted(&tree);
	tree.section->note = write_note(&tree);
}
