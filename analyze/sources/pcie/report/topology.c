/* The links and devices of a report's window, and the devices' own counts added up for each link.
 */
#include "analyze/sources/pcie/report/report.h"

#include <math.h>
#include <stdlib.h>

static const struct track_query own_query = {
	"SELECT t_ns, dt_ns, bytes_per_s AS value, address, flow, basis"
	" FROM pcie_device_bytes WHERE" IN_WINDOW,
	"SELECT t_ns, dt_ns, bytes_per_s AS value, peak_bytes_per_s AS peak, address, flow, basis"
	" FROM pcie_device_bytes_by_minute WHERE" IN_WINDOW,
};

const char *device_title(struct report *report, const char *label, const char *address)
{
	if (!*label)
		return address;
	return strstr(label, address) ? label : report_text(report, "%s (%s)", label, address);
}

bool device_is_below(const struct device *device, const struct link *link)
{
	const struct link *above = device->link;

	while (above && above != link)
		above = above->above;
	return above;
}

double device_rate(const struct device *device, enum flow flow, int64_t from_ns, int64_t to_ns)
{
	return device->own[flow] ? series_between(device->own[flow], from_ns, to_ns).value : NAN;
}

/* The speed is in @column, and the width in the next. */
static struct pci_link column_link(sqlite3_stmt *row, int column)
{
	int64_t width = column_int(row, column + 1);

	return width > 0 ? (struct pci_link){ column_real(row, column), width }
			 : (struct pci_link){ 0 };
}

static void extend_spell(struct spell *spell, int64_t from_ns, int64_t to_ns)
{
	*spell = (struct spell){ true, spell->happened ? spell->from_ns : from_ns, to_ns };
}

enum {
	STATE_FROM,
	STATE_TO,
	STATE_PORT,
	STATE_NAME,
	STATE_DEGRADED,
	STATE_NOW,
	STATE_MAX = STATE_NOW + 2,
	STATE_DEVICE_MAX = STATE_MAX + 2,
	STATE_PAYLOAD = STATE_DEVICE_MAX + 2,
	STATE_EMULATED,
	STATE_ERRORS_COUNTED,
	STATE_DEVICE,
	STATE_ENDPOINT,
	STATE_LABELS,
	STATE_SLOT,
	STATE_ABOVE,
};

static const char states_query[] =
	"SELECT max(t_ns, ?2), min(t_ns + dt_ns, ?3), port, state, degraded, gt_per_s, width,"
	" max_gt_per_s, max_width, device_max_gt_per_s, device_max_width, max_payload_bytes,"
	" emulated, errors_counted, device, endpoint, labels, slot, port_above"
	" FROM pcie_link_states WHERE recording = ?1 AND t_ns + max(dt_ns, 1) > ?2"
	" AND (t_ns < ?3 OR t_ns = ?3 AND dt_ns = 0) ORDER BY port, t_ns, dt_ns";

static struct link *link_at(struct gathering *g, const char *port)
{
	struct pcie_report *pcie = pcie_report(g);
	struct link *link = map_get(&pcie->links_by_port, span_of(port));

	if (link)
		return link;
	link = *APPEND(pcie->links) = arena_alloc(&g->report->arena, sizeof(*link));
	*link = (struct link){ report_text(g->report, "%s", port),
			       "",
			       "",
			       "",
			       "",
			       .state = "",
			       .errors_counted = true,
			       .capacity = report_series(g->report) };
	map_put(&pcie->links_by_port, span_of(link->port), link);
	return link;
}

/* A link that flaps has many rows with the same texts, which need one copy. */
static void keep_text(struct gathering *g, const char **text, sqlite3_stmt *row, int column)
{
	if (strcmp(*text, column_text(row, column)))
		*text = gather_text(g, row, column);
}

static void add_reading(struct link *link, sqlite3_stmt *row)
{
	int64_t from_ns = column_int(row, STATE_FROM), to_ns = column_int(row, STATE_TO);
	struct pci_link now = column_link(row, STATE_NOW);
	double capacity = pci_link_bytes_per_s(now), shown = pci_link_bytes_per_s(link->shown);
	bool degraded = column_int(row, STATE_DEGRADED) == 1;

	if (!strcmp(link->state, "down"))
		extend_spell(&link->down, from_ns, to_ns);
	if (!now.width)
		return;
	series_add(link->capacity, (struct point){ from_ns, to_ns - from_ns, capacity, capacity });
	if (link->degraded.happened ? degraded && capacity < shown : degraded || capacity > shown) {
		link->shown = now;
		link->max = column_link(row, STATE_MAX);
		link->device_max = column_link(row, STATE_DEVICE_MAX);
	}
	if (degraded)
		extend_spell(&link->degraded, from_ns, to_ns);
	if (!link->degraded.happened)
		link->before = now;
}

static void read_links(struct gathering *g)
{
	sqlite3_stmt *row = db_query(g->db, states_query, WINDOW_OF(g->report));

	while (db_next(g->db, row)) {
		struct link *link = link_at(g, column_text(row, STATE_PORT)), *above;

		keep_text(g, &link->state, row, STATE_NAME);
		keep_text(g, &link->device, row, STATE_DEVICE);
		keep_text(g, &link->endpoint, row, STATE_ENDPOINT);
		keep_text(g, &link->labels, row, STATE_LABELS);
		keep_text(g, &link->slot, row, STATE_SLOT);
		link->max_payload = MAX(column_int(row, STATE_PAYLOAD), 0);
		link->emulated = column_int(row, STATE_EMULATED) == 1;
		link->errors_counted &= column_int(row, STATE_ERRORS_COUNTED) == 1;
		add_reading(link, row);
		/* Buses are numbered from the top down, so the link above has been read. */
		above = map_get(&pcie_report(g)->links_by_port,
				span_of(column_text(row, STATE_ABOVE)));
		if (above != link)
			link->above = above;
	}
}

static void read_devices(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	/* Of the functions that had one address in turn, max() picks the columns of the last. */
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT address, label, root_bus, root_port, pmu, socket, die, link_bytes_per_s,"
		" line_bytes_per_s, link_gt_per_s, link_width, class, link_port,"
		" max(first_ns) FROM pcie_devices WHERE recording = ?1"
		" AND ifnull(first_ns <= ?3 AND last_ns >= ?2, 1) GROUP BY address",
		WINDOW_OF(g->report));

	while (db_next(g->db, row)) {
		struct device *device = arena_alloc(&g->report->arena, sizeof(*device));
		int class = (int)MAX(column_int(row, 11), 0);

		*device = (struct device){
			.address = gather_text(g, row, 0),
			.label = gather_text(g, row, 1),
			.root_bus = gather_text(g, row, 2),
			.root_port = gather_text(g, row, 3),
			.pmu = gather_text(g, row, 4),
			.socket = column_real(row, 5),
			.die = column_real(row, 6),
			.link_bytes_per_s = column_real(row, 7),
			.line_bytes_per_s = column_real(row, 8),
			.shown = column_link(row, 9),
			.is_gpu = pci_is_gpu(&(struct pci_function){ .class = class }),
			.is_network = class / 0x10000 == 0x02,
			.link = map_get(&pcie->links_by_port, span_of(column_text(row, 12))),
		};
		*APPEND(pcie->devices) = device;
		map_put(&pcie->devices_by_address, span_of(device->address), device);
	}
}

static void add_rates(struct report *report, struct series **sum, const struct series *rates)
{
	*sum = *sum ?: report_series(report);
	series_add_all(*sum, rates);
}

static void read_own_counts(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct tracks tracks = tracks_read(g->report, g->db, &own_query);

	for (size_t i = 0; i < tracks.count; i++) {
		const struct track *track = tracks.items[i];
		struct device *device =
			map_get(&pcie->devices_by_address, span_of(track->names[0]));
		enum flow flow = strcmp(track->names[1], "to_host") ? TO_DEVICE : TO_HOST;

		if (!device)
			continue;
		add_rates(g->report, &device->own[flow], track->first);
		series_stack(device->own[flow]);
	}
}

/* If a link changed within an interval, its traffic is taken to have had the higher capacity. */
static const struct track *own_track(struct gathering *g, const struct link *link, enum flow flow)
{
	struct pcie_report *pcie = pcie_report(g);
	struct track *track = arena_alloc(&g->report->arena, sizeof(*track));

	*track = (struct track){ .first = report_series(g->report),
				 .second = report_series(g->report) };
	for (size_t i = 0; i < pcie->devices.count; i++)
		if (pcie->devices.items[i]->own[flow] &&
		    device_is_below(pcie->devices.items[i], link))
			series_add_all(track->first, pcie->devices.items[i]->own[flow]);
	series_stack(track->first);
	for (size_t i = 0; i < track->first->count && !link->emulated; i++) {
		struct point point = track->first->items[i];
		double capacity =
			series_between(link->capacity, point.t_ns, point.t_ns + point.dt_ns).peak;

		point.value /= capacity;
		point.peak /= capacity;
		series_add(track->second, point);
	}
	return track;
}

/* A timeline has little room for its name, so segment 0000 is left out, as lspci does. */
static const char *short_title(struct report *report, const struct link *link)
{
	struct span address = span_of(link->device);

	span_eat(&address, "0000:");
	return report_text(report, "switch %s", address.data);
}

static void add_up_links(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0; i < pcie->devices.count; i++) {
		const struct device *device = pcie->devices.items[i];

		for (struct link *link = device->link; link && device->own[TO_HOST];
		     link = link->above)
			buffer_printf(&link->counted_addresses, " %s", device->address);
	}
	for (size_t i = 0; i < pcie->links.count; i++) {
		struct link *link = pcie->links.items[i];
		const struct device *card =
			map_get(&pcie->devices_by_address, span_of(link->endpoint));

		link->title = card ? device_title(g->report, card->label, card->address)
				   : report_text(g->report, "switch %s", link->device);
		link->own = (struct link_traffic){ .title = card ? card->label
								 : short_title(g->report, link),
						   .root_port = "",
						   .device = "",
						   .link = link,
						   .share = NAN,
						   .peak_share = NAN,
						   .is_own = true };
		for (int flow = 0; flow < FLOWS && link->counted_addresses.size; flow++)
			link_traffic_add(&link->own, flow, own_track(g, link, flow));
	}
}

void pcie_read_topology(struct gathering *g)
{
	read_links(g);
	read_devices(g);
	read_own_counts(g);
	add_up_links(g);
}

void pcie_report_free(void *state)
{
	struct pcie_report *pcie = state;

	for (size_t i = 0; i < pcie->links.count; i++)
		buffer_free(&pcie->links.items[i]->counted_addresses);
	free(pcie->links.items);
	free(pcie->devices.items);
	map_free(&pcie->links_by_port, NULL);
	map_free(&pcie->devices_by_address, NULL);
	free(pcie->traffic.items);
	free(pcie->dies.items);
	free(pcie->full_links.items);
	free(pcie->full_networks.items);
}
