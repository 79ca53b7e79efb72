/* Finds the links, and the network ports, that stayed full. */
#include "analyze/sources/pcie/report/report.h"

#include <math.h>

/*
 * Besides its payload, a packet has a header of 16 bytes. Up to 32 GT/s it also has 8 bytes of
 * framing, sequence number and CRC; above that those are a part of the flit.
 */
#define HEADER_BYTES 16
#define FRAMING_BYTES 8
#define USUAL_PAYLOAD_BYTES 256
/* Full means this share of the ceiling. Acknowledgements and requests take some of the rest. */
#define FULL_SHARE 0.9
/* A link that seems to carry more than this share has no true speed, as in a USB4 tunnel. */
#define IMPOSSIBLE_SHARE 1.25
/* Network ports explain a link's traffic if their speeds add up to this share of it. */
#define EXPLAINED_SHARE 0.8

/* In each, ?4 names the link or device and ?5 the flow. For own counts ?5 lists the devices too. */
#define PORT_SAMPLES(value)                                                      \
	"SELECT t_ns, dt_ns, " value " AS value FROM pcie_links WHERE" IN_WINDOW \
	"AND root_port = ?4 AND flow = ?5"
#define OWN_SAMPLES(value)                                                                \
	"SELECT t_ns, dt_ns, " value " AS value FROM pcie_device_bytes b WHERE" IN_WINDOW \
	"AND instr(?5, flow) AND instr(?5, ' ' || address) GROUP BY t_ns"
static const char device_samples[] = "SELECT t_ns, dt_ns, " DEVICE_SHARE " AS value" DEVICE_TRAFFIC
				     " WHERE device = ?4 AND flow = ?5";

static struct value flow_and(struct report *report, enum flow flow, const char *addresses)
{
	return TEXT(report_text(report, "to_%s%s", flow_target(flow), addresses));
}

static int64_t end_of(const struct full_flow *full)
{
	return full->found.longest.t_ns + full->found.longest.dt_ns;
}

/* The count of a card that is alone on its root port, if the card's own misses its traffic. */
static const struct link_traffic *better_count(const struct device *device, enum flow flow)
{
	const struct link_traffic *pmu = device->link ? device->link->pmu : NULL;

	if (!pmu || strcmp(device->link->endpoint, device->address))
		return NULL;
	if (device->link->own.flows[flow] && series_mean(device->link->own.flows[flow]->first) >
						     series_mean(pmu->flows[flow]->first) / 10)
		return NULL;
	return pmu;
}

static double line_rate_below(const struct pcie_report *pcie, const struct link *link)
{
	double sum = 0;

	for (size_t i = 0; i < pcie->devices.count; i++)
		if (device_is_below(pcie->devices.items[i], link))
			sum += fmax(pcie->devices.items[i]->line_bytes_per_s, 0);
	return sum;
}

static void judge_network(struct gathering *g, const struct device *device, enum flow flow)
{
	const struct link_traffic *pmu = better_count(device, flow);
	struct full_flow full = { .device = device,
				  .flow = flow,
				  .rates = device->own[flow],
				  .ceiling = device->line_bytes_per_s };
	struct track_query samples = {
		OWN_SAMPLES("sum(bytes_per_s)"),
		.subject = { TEXT(""), flow_and(g->report, flow,
						report_text(g->report, " %s", device->address)) }
	};

	if (pmu) {
		full.rates = pmu->flows[flow]->first;
		full.ceiling = line_rate_below(pcie_report(g), device->link);
		samples = (struct track_query){ PORT_SAMPLES("bytes_per_s"),
						.subject = { TEXT(pmu->root_port),
							     flow_and(g->report, flow, "") } };
	}
	if (!full.rates)
		return;
	full.found = find_saturation(g, full.rates, FULL_SHARE * full.ceiling, &samples);
	full.bytes_per_s = full.found.longest.value;
	if (full.found.count && full.bytes_per_s < IMPOSSIBLE_SHARE * full.ceiling)
		*APPEND(pcie_report(g)->full_networks) = full;
}

/* Whether the link carried only what cards at their line rate gave it. */
static bool is_held_by_network(const struct pcie_report *pcie, const struct full_flow *full)
{
	double explained = 0;

	for (size_t i = 0; i < pcie->full_networks.count && full->traffic->link; i++) {
		const struct full_flow *network = &pcie->full_networks.items[i];
		double rate = series_between(network->rates, full->found.longest.t_ns, end_of(full))
				      .value;

		if (network->flow == full->flow && rate >= FULL_SHARE * network->ceiling &&
		    device_is_below(network->device, full->traffic->link))
			explained += network->ceiling;
	}
	return explained >= EXPLAINED_SHARE * full->bytes_per_s;
}

/* The share of a link's capacity that a count can reach with the largest packets; NaN if unknown.
 */
static double ceiling_of(const struct link *link, bool with_headers)
{
	double payload = link ? link->max_payload : 0;
	double framing = link && link->shown.gt_per_s > 32 ? 0 : FRAMING_BYTES;

	/* With the headers in the count, the size of the payload makes little difference. */
	if (!payload && !with_headers)
		return NAN;
	payload = payload ?: USUAL_PAYLOAD_BYTES;
	return (payload + with_headers * HEADER_BYTES) / (payload + HEADER_BYTES + framing);
}

static struct track_query samples_of(struct report *report, const struct link_traffic *traffic,
				     enum flow flow)
{
	if (traffic->is_own)
		return (struct track_query){
			OWN_SAMPLES("sum(bytes_per_s) / " CAPACITY_AT("?4")),
			.subject = { TEXT(traffic->link->port),
				     flow_and(report, flow,
					      buffer_text(&traffic->link->counted_addresses)) }
		};
	return (struct track_query){
		*traffic->device ? device_samples : PORT_SAMPLES("utilization"),
		.subject = { TEXT(*traffic->device ? traffic->device : traffic->root_port),
			     flow_and(report, flow, "") }
	};
}

/* Of two counts of one link, the one that shows more bytes at the limit makes the finding. */
static void keep_fuller(struct pcie_report *pcie, const struct full_flow *full)
{
	for (size_t i = 0; i < pcie->full_links.count && full->traffic->link; i++) {
		struct full_flow *other = &pcie->full_links.items[i];

		if (other->traffic->link != full->traffic->link || other->flow != full->flow)
			continue;
		if (full->bytes_per_s * (double)full->found.total_ns >
		    other->bytes_per_s * (double)other->found.total_ns)
			*other = *full;
		return;
	}
	*APPEND(pcie->full_links) = *full;
}

static void judge_link(struct gathering *g, const struct link_traffic *traffic, enum flow flow)
{
	struct pcie_report *pcie = pcie_report(g);
	const char *len_mode = traffic->is_own ? "payload" : pcie->len_mode;
	const struct track *track = traffic->flows[flow];
	struct full_flow full = { traffic, .flow = flow,
				  .ceiling = ceiling_of(traffic->link, !strcmp(len_mode, "both")) };
	struct track_query samples;

	if (!track || !strcmp(len_mode, "headers"))
		return;
	samples = samples_of(g->report, traffic, flow);
	full.found = find_saturation(g, track->second,
				     isnan(full.ceiling) ? LINK_FULL : FULL_SHARE * full.ceiling,
				     &samples);
	if (!full.found.count || full.found.longest.value > IMPOSSIBLE_SHARE)
		return;
	/* In a long report the track holds the means of minutes, so go through the capacity. */
	full.rates = track->first;
	full.bytes_per_s =
		full.found.longest.value *
		series_between(track->first, full.found.longest.t_ns, end_of(&full)).value /
		series_between(track->second, full.found.longest.t_ns, end_of(&full)).value;
	if (!is_held_by_network(pcie, &full))
		keep_fuller(pcie, &full);
}

/* The model knows only its own source's counts. Another's may show that a slowed link was full. */
static void mark_degraded(struct gathering *g, const struct full_flow *full)
{
	struct link *link = full->traffic->link;
	sqlite3_stmt *row;

	if (!link || link->degraded.happened)
		return;
	row = db_query(g->db,
		       "SELECT gt_per_s, width FROM pcie_link_states WHERE" OVER_WINDOW
		       "AND port = ?4 AND degraded IS NULL AND dt_ns >= (?3 - ?2) / 2"
		       " AND (gt_per_s < max_gt_per_s OR width < max_width)",
		       INT(g->report->window.recording), INT(full->found.longest.t_ns),
		       INT(end_of(full)), TEXT(link->port));
	while (db_next(g->db, row)) {
		link->shown = link->before =
			(struct pci_link){ column_real(row, 0), column_int(row, 1) };
		link->degraded = (struct spell){ true, full->found.longest.t_ns, end_of(full) };
	}
}

void pcie_find_full(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (int flow = 0; flow < FLOWS; flow++) {
		for (size_t i = 0; i < pcie->devices.count; i++)
			if (pcie->devices.items[i]->line_bytes_per_s > 0)
				judge_network(g, pcie->devices.items[i], flow);
		for (size_t i = 0; i < pcie->traffic.count; i++)
			judge_link(g, &pcie->traffic.items[i], flow);
		for (size_t i = 0; i < pcie->links.count; i++)
			judge_link(g, &pcie->links.items[i]->own, flow);
	}
	for (size_t i = 0; i < pcie->full_links.count; i++)
		mark_degraded(g, &pcie->full_links.items[i]);
}
