/* PCIe traffic as a tree of socket, die, root port and device. */
#include "analyze/sources/pcie/report/report.h"

#include <math.h>
#include <stdlib.h>

/* How many of the busiest are shown in a terminal, and how many are drawn in all. */
#define LINKS_BRIEF 7
#define DEVICES_BRIEF 2
#define TIMELINES_BRIEF 3
#define TIMELINES_MOST 12
#define LABELS_LONGEST 24 /* a port with a longer list of devices goes by its address */

enum {
	SOCKET,
	DIE,
	ROOT_BUS,
	ROOT_PORT,
	PMU,
	SLOT,
	LABELS,
	MAPPING,
	DEVICE,
	FLOW,
	DIRECTION = ROOT_BUS
};

#define LINK_NAMES "socket, die, root_bus, root_port, pmu, slot, labels, mapping, NULL, flow"

static const struct track_query link_query = {
	"SELECT t_ns, dt_ns, bytes_per_s AS value, utilization AS second_value, " LINK_NAMES
	" FROM pcie_links WHERE" IN_WINDOW,
	"SELECT t_ns, dt_ns, bytes_per_s AS value, peak_bytes_per_s AS peak,"
	" utilization AS second_value, peak_utilization AS second_peak, " LINK_NAMES
	" FROM pcie_links_by_minute WHERE" IN_WINDOW,
};

static const char device_query[] =
	"SELECT t_ns, dt_ns, bytes_per_s AS value, bytes_per_s / link_bytes_per_s AS second_value,"
	" socket, die, root_bus, root_port, pmu, NULL, label, mapping, device, flow" DEVICE_TRAFFIC
	" WHERE root_port = ?4";

static const struct track_query die_query = {
	"SELECT t_ns, dt_ns, bytes_per_s AS value, socket, die, direction"
	" FROM pcie_die_bandwidth WHERE" IN_WINDOW,
	"SELECT t_ns, dt_ns, bytes_per_s AS value, peak_bytes_per_s AS peak, socket, die, direction"
	" FROM pcie_die_bandwidth_by_minute WHERE" IN_WINDOW,
};

enum {
	AT_NAME,
	AT_LEVEL,
	AT_SOCKET,
	AT_DIE,
	AT_PMU,
	AT_ROOT_BUS,
	AT_ROOT_PORT,
	AT_ADDRESS,
	AT_LABEL,
	AT_TO_HOST,
	AT_TO_DEVICE,
	AT_USED,
	AT_PEAK,
	AT_CAPACITY,
};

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
	[AT_CAPACITY] = { "link_bytes_per_s", "Link" },
	{ 0 },
};

static enum flow flow_of(const char *direction)
{
	return !strcmp(direction, "inbound_write") || !strcmp(direction, "outbound_read") ||
			       !strcmp(direction, "to_host")
		       ? TO_HOST
		       : TO_DEVICE;
}

static bool same_number(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

static const char *numbered(struct report *report, const char *what, double number)
{
	return isnan(number) ? report_text(report, "unknown %s", what)
			     : report_text(report, "%s %.0f", what, number);
}

static void add_dies(struct gathering *g, struct tracks tracks)
{
	struct die_traffic *die = NULL;

	for (size_t i = 0; i < tracks.count; i++) {
		const struct track *track = tracks.items[i];

		if (!die || !tracks_share(track, tracks.items[i - 1], DIRECTION)) {
			die = APPEND(pcie_report(g)->dies);
			die->socket = track_number(track, SOCKET);
			die->number = track_number(track, DIE);
		}
		die->bytes_per_s[flow_of(track->names[DIRECTION])] += series_mean(track->first);
	}
}

static void name_link(struct report *report, struct link_traffic *link, const struct track *track)
{
	const char *const *names = track->names;

	link->root_port = names[ROOT_PORT];
	link->device = names[DEVICE];
	if (*names[ROOT_PORT])
		link->name = report_text(report, "port %s", names[ROOT_PORT]);
	else if (*names[ROOT_BUS])
		link->name = report_text(report, "bus %s", names[ROOT_BUS]);
	else
		link->name = names[PMU];
	if (*names[ROOT_PORT] && *names[LABELS] &&
	    (strlen(names[LABELS]) <= LABELS_LONGEST || !strchr(names[LABELS], ',')))
		link->title = names[LABELS];
	else if (*names[ROOT_BUS])
		link->title = link->name;
	else
		link->title = report_text(report, "die %s %s", names[DIE],
					  names[PMU] + (strncmp(names[PMU], "uncore_", 7) ? 0 : 7));
}

static void add_links(struct gathering *g, struct tracks tracks)
{
	struct link_traffic *link = NULL;

	for (size_t i = 0; i < tracks.count; i++) {
		const struct track *track = tracks.items[i];

		if (!link || !tracks_share(track, tracks.items[i - 1], FLOW)) {
			link = APPEND(pcie_report(g)->links);
			*link = (struct link_traffic){ { track, track },
						       .share = NAN,
						       .peak_share = NAN };
			name_link(g->report, link, track);
		}
		link->flows[flow_of(track->names[FLOW])] = track;
		link->bytes_per_s += fmax(series_mean(track->first), 0);
		link->share = fmax(link->share, series_mean(track->second));
		link->peak_share = fmax(link->peak_share, series_peak(track->second));
	}
}

/* Adds the devices that --pcie-by device counted apart from the others under their port. */
static void add_device_links(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0, ports = pcie->links.count; i < ports; i++) {
		const struct series *sampled = pcie->links.items[i].flows[TO_HOST]->sampled;
		struct track_query query = { device_query,
					     .subject = { TEXT(pcie->links.items[i].root_port) } };

		if (sampled->count &&
		    db_int(g->db,
			   "SELECT count(device) BETWEEN 1 AND count(*) - 1 FROM pcie_bandwidth"
			   " WHERE recording = ? AND t_ns = ? AND root_port = ?",
			   INT(g->report->window.recording), INT(sampled->items[0].t_ns),
			   query.subject[0]) == 1)
			add_links(g, tracks_read(g->report, g->db, &query));
	}
}

/* A device without an interface or a disk is labelled by its driver, so eight GPUs share a label.
 */
static void make_titles_unique(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t l = 0; l < pcie->links.count; l++) {
		struct link_traffic *link = &pcie->links.items[l];
		const char *labels = link->flows[TO_HOST]->names[LABELS];
		size_t alike = 0;

		for (size_t i = 0; i < pcie->links.count; i++)
			alike +=
				!strcmp(labels, pcie->links.items[i].flows[TO_HOST]->names[LABELS]);
		if (alike > 1 && !strcmp(link->title, labels))
			link->title = report_text(g->report, "%s at %s", labels,
						  *link->device ? link->device : link->root_port);
	}
}

static int fullness(const struct link_traffic *link)
{
	return (link->share > 0.5) + (link->peak_share >= LINK_FULL);
}

/* A narrow link that is full matters more than a wide one that moves more bytes. */
static int compare_links(const void *left, const void *right)
{
	const struct link_traffic *a = *(struct link_traffic *const *)left,
				  *b = *(struct link_traffic *const *)right;
	int fuller = fullness(b) - fullness(a);

	if (fuller)
		return fuller;
	if (a->bytes_per_s != b->bytes_per_s)
		return a->bytes_per_s > b->bytes_per_s ? -1 : 1;
	return a < b ? -1 : 1;
}

/* A link is drawn as a share of its capacity where that is known. */
static void draw_link(struct report *report, const struct link_traffic *link, bool minor)
{
	for (int flow = FLOWS - 1; flow >= 0; flow--) {
		const struct track *track = link->flows[flow];
		bool share = track->second->count;
		double mean = series_mean(track->first);

		if (!(series_peak(track->first) > 0))
			continue;
		report_timeline(report, (struct timeline){
						"PCIe links",
						report_text(report, "%s to %s", link->title,
							    flow == TO_HOST ? "host" : "device"),
						share ? AS_SHARE : AS_BANDWIDTH,
						share ? track->second : track->first,
						minor || mean < link->bytes_per_s / 3,
					});
	}
}

static void rank_links(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct link_traffic **ranked =
		arena_alloc(&g->report->arena, pcie->links.count * sizeof(*ranked));

	for (size_t i = 0; i < pcie->links.count; i++)
		ranked[i] = &pcie->links.items[i];
	qsort(ranked, pcie->links.count, sizeof(*ranked), compare_links);
	for (size_t i = 0; i < pcie->links.count; i++) {
		ranked[i]->minor = i >= LINKS_BRIEF || ranked[i]->bytes_per_s == 0;
		if (i < TIMELINES_MOST / FLOWS)
			draw_link(g->report, ranked[i],
				  i >= TIMELINES_BRIEF ||
					  ranked[i]->bytes_per_s < ranked[0]->bytes_per_s / 10);
	}
}

static int compare_traffic(const void *left, const void *right)
{
	const struct track *a = *(struct track *const *)left, *b = *(struct track *const *)right;
	double difference = fmax(series_mean(b->first), 0) - fmax(series_mean(a->first), 0);
	int order = strverscmp(a->names[DIE], b->names[DIE]);

	if (difference != 0)
		return difference < 0 ? -1 : 1;
	return order ? order : strcmp(a->names[DIRECTION], b->names[DIRECTION]);
}

static void draw_dies(struct report *report, struct tracks tracks)
{
	qsort(tracks.items, tracks.count, sizeof(*tracks.items), compare_traffic);
	for (size_t i = 0; i < MIN(tracks.count, TIMELINES_MOST / 2); i++) {
		const struct track *track = tracks.items[i];
		char *name = report_text(report, "%s %s",
					 numbered(report, "die", track_number(track, DIE)),
					 track->names[DIRECTION]);

		for (char *c = name; (c = strchr(c, '_')); c++)
			*c = ' ';
		if (series_peak(track->first) > 0)
			report_timeline(report, (struct timeline){ "PCIe dies", name, AS_BANDWIDTH,
								   track->first, i >= 2 });
	}
}

static struct row tree_row(const struct die_traffic *die, int depth, const char *level,
			   const char *name)
{
	return (struct row){
		.depth = depth,
		.cells = { [AT_NAME] = CELL_TEXT(name),
			   [AT_LEVEL] = CELL_TEXT(level),
			   [AT_SOCKET] = CELL_NUMBER(AS_COUNT, die->socket),
			   [AT_DIE] = depth ? CELL_NUMBER(AS_COUNT, die->number) : CELL_BLANK },
	};
}

static void set_traffic(struct row *row, double to_host, double to_device)
{
	row->cells[AT_TO_HOST] = CELL_NUMBER(AS_BANDWIDTH, to_host);
	row->cells[AT_TO_DEVICE] = CELL_NUMBER(AS_BANDWIDTH, to_device);
}

static void set_link_traffic(struct row *row, const struct link_traffic *link)
{
	set_traffic(row, series_mean(link->flows[TO_HOST]->first),
		    series_mean(link->flows[TO_DEVICE]->first));
	if (*link->root_port) {
		row->cells[AT_USED] = CELL_NUMBER(AS_SHARE, link->share);
		row->cells[AT_PEAK] = CELL_NUMBER(AS_SHARE, link->peak_share);
	}
}

static void list_devices(struct gathering *g, struct section *section,
			 const struct die_traffic *die, const struct link_traffic *link)
{
	struct pcie_report *pcie = pcie_report(g);
	const char *const *names = link->flows[TO_HOST]->names;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT address, label, root_port, link_bytes_per_s FROM pcie_devices"
		" WHERE recording = ?1 AND root_bus = ?2 AND iif(?3 = '', pmu = ?4, root_port = ?3)"
		" ORDER BY root_port IS NULL, address",
		INT(g->report->window.recording), TEXT(names[ROOT_BUS]), TEXT(names[ROOT_PORT]),
		TEXT(names[PMU]));

	for (size_t i = 0; db_next(g->db, row); i++) {
		const char *address = gather_text(g, row, 0), *label = gather_text(g, row, 1);
		struct row line = tree_row(
			die, 3, "device",
			strstr(label, address) ? label
					       : report_text(g->report, "%s %s", address, label));

		line.minor = link->minor || i >= DEVICES_BRIEF;
		for (size_t l = 0; l < pcie->links.count; l++) {
			if (strcmp(pcie->links.items[l].device, address))
				continue;
			set_link_traffic(&line, &pcie->links.items[l]);
			line.minor = link->minor || pcie->links.items[l].minor;
		}
		line.cells[AT_PMU] = CELL_TEXT(names[PMU]);
		line.cells[AT_ROOT_BUS] = CELL_TEXT(names[ROOT_BUS]);
		line.cells[AT_ADDRESS] = CELL_TEXT(address);
		line.cells[AT_LABEL] = CELL_TEXT(label);
		line.cells[AT_ROOT_PORT] = CELL_TEXT(gather_text(g, row, 2));
		if (!isnan(column_real(row, 3)))
			line.cells[AT_CAPACITY] = CELL_NUMBER(AS_BANDWIDTH, column_real(row, 3));
		section_add(section, line);
	}
}

static void list_link(struct gathering *g, struct section *section, const struct die_traffic *die,
		      const struct link_traffic *link)
{
	const char *const *names = link->flows[TO_HOST]->names;
	const char *name = link->name;
	struct row row;

	if (*names[SLOT])
		name = report_text(g->report, "%s, slot %s", name, names[SLOT]);
	else if (!*names[ROOT_PORT] && *names[LABELS])
		name = report_text(g->report, "%s, shared", name);
	else if (!*names[ROOT_BUS])
		name = report_text(g->report, "%s, bus unknown", name);
	row = tree_row(die, 2, *names[ROOT_PORT] ? "port" : "stack", name);
	row.minor = link->minor;
	row.cells[AT_PMU] = CELL_TEXT(names[PMU]);
	row.cells[AT_ROOT_BUS] = CELL_TEXT(names[ROOT_BUS]);
	row.cells[AT_ROOT_PORT] = CELL_TEXT(names[ROOT_PORT]);
	row.cells[AT_LABEL] = CELL_TEXT(names[LABELS]);
	set_link_traffic(&row, link);
	section_add(section, row);
	list_devices(g, section, die, link);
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
	set_traffic(&row, to_host, to_device);
	section_add(section, row);
}

static void list_die(struct gathering *g, struct section *section, const struct die_traffic *die)
{
	struct pcie_report *pcie = pcie_report(g);
	struct row row = tree_row(die, 1, "die", numbered(g->report, "die", die->number));

	set_traffic(&row, die->bytes_per_s[TO_HOST], die->bytes_per_s[TO_DEVICE]);
	section_add(section, row);
	for (size_t i = 0; i < pcie->links.count; i++) {
		const struct track *track = pcie->links.items[i].flows[TO_HOST];

		if (!*pcie->links.items[i].device &&
		    same_number(track_number(track, SOCKET), die->socket) &&
		    same_number(track_number(track, DIE), die->number))
			list_link(g, section, die, &pcie->links.items[i]);
	}
}

static bool uses_mapping(const struct gathering *g, const char *mapping)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0; i < pcie->links.count; i++)
		if (!strcmp(pcie->links.items[i].flows[TO_HOST]->names[MAPPING], mapping))
			return true;
	return false;
}

/* Whether --pcie-by port would help: a busy stack has several ports, and all its devices are on
 * them. */
static bool could_split_stacks(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0; i < pcie->links.count; i++) {
		const char *const *names = pcie->links.items[i].flows[TO_HOST]->names;

		if (!*names[ROOT_PORT] && pcie->links.items[i].bytes_per_s > 0 &&
		    db_int(g->db,
			   "SELECT count(DISTINCT root_port) > 1 AND count(root_port) = count(*)"
			   " FROM pcie_devices WHERE recording = ? AND root_bus = ? AND pmu = ?",
			   INT(g->report->window.recording), TEXT(names[ROOT_BUS]),
			   TEXT(names[PMU])) == 1)
			return true;
	}
	return false;
}

/* Says what the figures count, and how sure they are. */
static const char *describe_figures(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct report *report = g->report;
	double coverage = db_real(g->db,
				  "SELECT min(coverage) FROM pcie_die_bandwidth_by_minute"
				  " WHERE bytes IS NOT NULL AND" OVER_WINDOW,
				  WINDOW_OF(report));
	sqlite3_stmt *row =
		db_query(g->db,
			 "SELECT CASE len_mode WHEN 'both' THEN 'payload and headers'"
			 " ELSE len_mode END FROM pcie_bandwidth WHERE" IN_WINDOW "LIMIT 1",
			 WINDOW_OF(report));
	struct buffer text = { 0 };
	const char *note;

	buffer_printf(&text, "Mean rates");
	while (db_next(g->db, row))
		if (*column_text(row, 0))
			buffer_printf(&text, " of %s", column_text(row, 0));
	buffer_printf(&text, ". Used is the share of a port's capacity, in its fuller direction.");
	if (coverage < 0.995)
		buffer_printf(&text,
			      " These are estimates: some counters ran for only %.0f %% of "
			      "the time.",
			      coverage * 100);
	if (pcie->links.count && *pcie->links.items[pcie->links.count - 1].device)
		buffer_printf(&text, " A device's own rates are of the transfers that it started.");
	if (could_split_stacks(g))
		buffer_printf(&text,
			      " A shared bus may hide a full link: record with --pcie-by port%s "
			      "to count its ports apart.",
			      uses_mapping(g, "map") ? " and --pcie-map" : "");
	if (uses_mapping(g, "map"))
		buffer_printf(&text, " Stacks are tied to buses by --pcie-map.");
	if (uses_mapping(g, "assumed"))
		buffer_printf(&text, " The kernel does not say which die a bus is on; "
				     "they are assumed to be in order.");
	note = report_text(report, "%s", buffer_text(&text));
	buffer_free(&text);
	return note;
}

void pcie_gather_traffic(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct tracks dies = tracks_read(g->report, g->db, &die_query);
	struct section *section;

	if (!dies.count)
		return;
	g->has_other_hardware = true;
	add_dies(g, dies);
	add_links(g, tracks_read(g->report, g->db, &link_query));
	add_device_links(g);
	make_titles_unique(g);
	draw_dies(g->report, dies);
	if (pcie->links.count)
		rank_links(g);
	section = report_section(g->report, "pcie", "PCIe", columns);
	section->note = describe_figures(g);
	for (size_t i = 0; i < pcie->dies.count; i++) {
		if (!i || !same_number(pcie->dies.items[i].socket, pcie->dies.items[i - 1].socket))
			list_socket(g, section, &pcie->dies.items[i]);
		list_die(g, section, &pcie->dies.items[i]);
	}
}

void pcie_report_free(void *state)
{
	struct pcie_report *pcie = state;

	free(pcie->links.items);
	free(pcie->dies.items);
}
