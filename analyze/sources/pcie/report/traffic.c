/* What the PMUs counted for each die and link, and the timelines of the busiest. */
#include "analyze/sources/pcie/report/report.h"

#include <math.h>
#include <stdlib.h>

/* How many of the busiest are shown in a terminal, and how many are drawn in all. */
#define LINKS_BRIEF 7
#define TIMELINES_BRIEF 3
#define TIMELINES_MOST 12
#define LEAST_DRAWN_BYTES_PER_S 10e6 /* so that a desktop's idle disk gets no timeline */
#define LABELS_LONGEST 24	     /* a port with a longer list of devices goes by its address */

#define LINK_NAMES "socket, die, root_bus, root_port, pmu, slot, labels, mapping, NULL, flow"

static const struct track_query link_query = {
	"SELECT t_ns, dt_ns, bytes_per_s AS value, utilization AS second_value, " LINK_NAMES
	" FROM pcie_links WHERE" IN_WINDOW,
	"SELECT t_ns, dt_ns, bytes_per_s AS value, peak_bytes_per_s AS peak,"
	" utilization AS second_value, peak_utilization AS second_peak, " LINK_NAMES
	" FROM pcie_links_by_minute WHERE" IN_WINDOW,
};

static const char device_query[] =
	"SELECT t_ns, dt_ns, bytes_per_s AS value, " DEVICE_SHARE " AS second_value,"
	" socket, die, root_bus, root_port, pmu, NULL, label, mapping, device, flow" DEVICE_TRAFFIC
	" WHERE root_port = ?4";

static const struct track_query die_query = {
	"SELECT t_ns, dt_ns, bytes_per_s AS value, socket, die, direction"
	" FROM pcie_die_bandwidth WHERE" IN_WINDOW,
	"SELECT t_ns, dt_ns, bytes_per_s AS value, peak_bytes_per_s AS peak, socket, die, direction"
	" FROM pcie_die_bandwidth_by_minute WHERE" IN_WINDOW,
};

static enum flow flow_of(const char *direction)
{
	return !strcmp(direction, "inbound_write") || !strcmp(direction, "outbound_read") ||
			       !strcmp(direction, "to_host")
		       ? TO_HOST
		       : TO_DEVICE;
}

const char *numbered(struct report *report, const char *what, double number)
{
	return isnan(number) ? report_text(report, "unknown %s", what)
			     : report_text(report, "%s %.0f", what, number);
}

static bool is_doubted(const struct pcie_report *pcie, const struct track *die_track)
{
	return pcie->doubts_outbound_reads && !strcmp(die_track->names[DIRECTION], "outbound_read");
}

static void add_dies(struct gathering *g, struct tracks tracks)
{
	struct pcie_report *pcie = pcie_report(g);
	struct die_traffic *die = NULL;

	pcie->doubts_outbound_reads = db_int(g->db,
					     "SELECT count(*) FROM problems WHERE" OVER_WINDOW
					     "AND source = 'pcie' AND kind = 'outbound_read'",
					     WINDOW_OF(g->report)) > 0;
	for (size_t i = 0; i < tracks.count; i++) {
		const struct track *track = tracks.items[i];

		if (!die || !tracks_share(track, tracks.items[i - 1], DIRECTION)) {
			die = APPEND(pcie->dies);
			die->socket = track_number(track, SOCKET);
			die->number = track_number(track, DIE);
		}
		if (!is_doubted(pcie, track))
			die->bytes_per_s[flow_of(track->names[DIRECTION])] +=
				series_mean(track->first);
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

void link_traffic_add(struct link_traffic *traffic, enum flow flow, const struct track *track)
{
	traffic->flows[flow] = track;
	traffic->bytes_per_s += fmax(series_mean(track->first), 0);
	traffic->share = fmax(traffic->share, series_mean(track->second));
	traffic->peak_share = fmax(traffic->peak_share, series_peak(track->second));
}

static void add_links(struct gathering *g, struct tracks tracks)
{
	struct link_traffic *link = NULL;

	for (size_t i = 0; i < tracks.count; i++) {
		const struct track *track = tracks.items[i];

		if (!link || !tracks_share(track, tracks.items[i - 1], FLOW)) {
			link = APPEND(pcie_report(g)->traffic);
			*link = (struct link_traffic){ { track, track },
						       .share = NAN,
						       .peak_share = NAN };
			name_link(g->report, link, track);
		}
		link_traffic_add(link, flow_of(track->names[FLOW]), track);
	}
}

/* Adds the devices that --pcie-by device counted apart from the others under their port. */
static void add_device_links(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0, ports = pcie->traffic.count; i < ports; i++) {
		const struct series *sampled = pcie->traffic.items[i].flows[TO_HOST]->sampled;
		struct track_query query = {
			device_query, .subject = { TEXT(pcie->traffic.items[i].root_port) }
		};

		if (sampled->count &&
		    db_int(g->db,
			   "SELECT count(device) BETWEEN 1 AND count(*) - 1 FROM pcie_bandwidth"
			   " WHERE recording = ? AND t_ns = ? AND root_port = ?",
			   INT(g->report->window.recording), INT(sampled->items[0].t_ns),
			   query.subject[0]) == 1)
			add_links(g, tracks_read(g->report, g->db, &query));
	}
}

/* A device without an interface or a disk is labelled by its driver, which others may share. */
static void make_titles_unique(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t l = 0; l < pcie->traffic.count; l++) {
		struct link_traffic *link = &pcie->traffic.items[l];
		const char *labels = link->flows[TO_HOST]->names[LABELS];
		size_t alike = 0;

		for (size_t i = 0; i < pcie->traffic.count; i++)
			alike += !strcmp(labels,
					 pcie->traffic.items[i].flows[TO_HOST]->names[LABELS]);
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
	return strcmp(a->title, b->title);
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
							    flow_target(flow)),
						share ? AS_SHARE : AS_BANDWIDTH,
						share ? track->second : track->first,
						minor || mean < link->bytes_per_s / 3,
					});
	}
}

/* The devices' own counts are drawn for the links that no PMU counted. */
static void rank_links(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct link_traffic **ranked = arena_alloc(
		&g->report->arena, (pcie->traffic.count + pcie->links.count + 1) * sizeof(*ranked));
	size_t count = 0, from_pmus = 0;

	for (size_t i = 0; i < pcie->traffic.count; i++)
		ranked[count++] = &pcie->traffic.items[i];
	for (size_t i = 0; i < pcie->links.count; i++) {
		struct link *link = pcie->links.items[i];

		if (link->own.bytes_per_s >= LEAST_DRAWN_BYTES_PER_S && !link->pmu)
			ranked[count++] = &link->own;
	}
	qsort(ranked, count, sizeof(*ranked), compare_links);
	for (size_t i = 0; i < count; i++) {
		from_pmus += !ranked[i]->is_own;
		ranked[i]->minor = from_pmus > LINKS_BRIEF || ranked[i]->bytes_per_s == 0;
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

static void draw_dies(struct gathering *g, struct tracks tracks)
{
	struct report *report = g->report;

	qsort(tracks.items, tracks.count, sizeof(*tracks.items), compare_traffic);
	for (size_t i = 0; i < MIN(tracks.count, TIMELINES_MOST / 2); i++) {
		const struct track *track = tracks.items[i];
		char *name = report_text(report, "%s %s",
					 numbered(report, "die", track_number(track, DIE)),
					 track->names[DIRECTION]);

		for (char *c = name; (c = strchr(c, '_')); c++)
			*c = ' ';
		if (series_peak(track->first) > 0 && !is_doubted(pcie_report(g), track))
			report_timeline(report, (struct timeline){ "PCIe dies", name, AS_BANDWIDTH,
								   track->first, i >= 2 });
	}
}

static void read_len_mode(struct gathering *g)
{
	sqlite3_stmt *row = db_query(g->db,
				     "SELECT len_mode FROM pcie_bandwidth WHERE" IN_WINDOW
				     "AND len_mode IS NOT NULL LIMIT 1",
				     WINDOW_OF(g->report));

	pcie_report(g)->len_mode = "";
	while (db_next(g->db, row))
		pcie_report(g)->len_mode = gather_text(g, row, 0);
}

/* Ties each count to the link whose whole traffic it is. */
static void find_links(struct pcie_report *pcie)
{
	for (size_t i = 0; i < pcie->traffic.count; i++) {
		struct link_traffic *traffic = &pcie->traffic.items[i];
		struct device *device =
			map_get(&pcie->devices_by_address, span_of(traffic->device));

		if (device)
			device->counted_apart = traffic;
		if (*traffic->device)
			traffic->link = device ? device->link : NULL;
		else
			traffic->link = map_get(&pcie->links_by_port, span_of(traffic->root_port));
		if (!traffic->link || device)
			continue;
		traffic->link->pmu = traffic;
		if (!*traffic->link->endpoint)
			traffic->title = traffic->link->own.title;
	}
}

void pcie_read_traffic(struct gathering *g)
{
	struct tracks dies = tracks_read(g->report, g->db, &die_query);

	read_len_mode(g);
	if (dies.count) {
		add_dies(g, dies);
		add_links(g, tracks_read(g->report, g->db, &link_query));
		add_device_links(g);
		make_titles_unique(g);
		find_links(pcie_report(g));
		draw_dies(g, dies);
	}
	rank_links(g);
}
