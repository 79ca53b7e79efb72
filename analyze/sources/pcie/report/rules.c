/* Findings about PCIe: what held traffic back, and one die doing all the work. */
#include "analyze/sources/pcie/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"

#include <inttypes.h>
#include <math.h>

#define DIE_SHARE 0.9
#define DIE_LEAST_BYTES_PER_S 500e6

static struct finding *add_full(struct gathering *g, const char *subject,
				const struct full_flow *full)
{
	struct finding *finding =
		finding_add(g, subject, full->found.longest.t_ns, full->found.longest.dt_ns);

	finding->occurrences = full->found.all;
	return finding;
}

static const char *explain_ceiling(struct gathering *g, const struct full_flow *full)
{
	if (!full->traffic->is_own && !strcmp(pcie_report(g)->len_mode, "both"))
		return " That includes the packets' headers.";
	if (!full->traffic->link || isnan(full->ceiling))
		return " Packet headers need 5 to 25 %, so that is at or near its limit.";
	return report_text(g->report, " Packets of %u bytes allow at most %.0f %%.",
			   full->traffic->link->max_payload, 100 * full->ceiling);
}

/* 100 Gbit/s fills 79 % of Gen3 x16, and each later generation has a network speed to match. */
static const char *doubt_network(const struct pcie_report *pcie, const struct link *link)
{
	const struct device *card =
		link ? map_get(&pcie->devices_by_address, span_of(link->endpoint)) : NULL;

	if (!card || !card->is_network || card->line_bytes_per_s > 0)
		return "";
	return " The card's line rate was not recorded, so its network port may be "
	       "the limit instead.";
}

/* For a switch's uplink, a sentence on the device behind it that moved the most. */
static const char *name_busiest(struct gathering *g, const struct full_flow *full)
{
	struct pcie_report *pcie = pcie_report(g);
	const struct point *when = &full->found.longest;
	const struct link *link = full->traffic->link;
	const struct device *busiest = NULL;
	double most = 0;

	for (size_t i = 0; i < pcie->devices.count && link && !*link->endpoint; i++) {
		const struct device *device = pcie->devices.items[i];
		double rate = device_rate(device, full->flow, when->t_ns, when->t_ns + when->dt_ns);

		if (rate > most && device_is_below(device, link)) {
			most = rate;
			busiest = device;
		}
	}
	if (!busiest)
		return "";
	return report_text(g->report,
			   " Of the devices that count their own bytes, %s moved the most: %s.",
			   device_title(g->report, busiest->label, busiest->address),
			   humanize_figure(AS_BANDWIDTH, most).text);
}

static void tell_full_link(struct gathering *g, const struct full_flow *full)
{
	const struct link_traffic *traffic = full->traffic;
	const struct link *link = traffic->link;
	struct report *report = g->report;
	const char *what = "Root port", *address = traffic->root_port, *title = traffic->title;
	struct finding *finding;

	if (traffic->is_own || *traffic->device) {
		what = !traffic->is_own	 ? "Device"
		       : *link->endpoint ? "By its own count, device"
					 : "By its devices' own counts, switch";
		address = traffic->is_own ? link_subject(link) : traffic->device;
	}
	if (link && !*link->endpoint && !*traffic->device)
		title = link->title;
	finding = add_full(g, address, full);
	finding->title = report_text(report, "The link of %s was saturated towards the %s", title,
				     flow_target(full->flow));
	finding->detail =
		report_text(report, "%s %s carried %s, %s of its capacity.%s%s%s%s", what, address,
			    humanize_figure(AS_BANDWIDTH, full->bytes_per_s).text,
			    share_text(full->found.longest.value), explain_ceiling(g, full),
			    doubt_network(pcie_report(g), link), name_busiest(g, full),
			    repeats_text(g, &full->found));
	finding_show(finding,
		     report_text(report, "%s to %s", traffic->title, flow_target(full->flow)),
		     AS_SHARE, traffic->flows[full->flow]->second);
}

void rule_link_saturated(struct gathering *g)
{
	for (size_t i = 0; i < pcie_report(g)->full_links.count; i++)
		tell_full_link(g, &pcie_report(g)->full_links.items[i]);
}

void rule_network_saturated(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct report *report = g->report;

	for (size_t i = 0; i < pcie->full_networks.count; i++) {
		const struct full_flow *full = &pcie->full_networks.items[i];
		struct finding *finding = add_full(g, full->device->address, full);

		finding->title = report_text(
			report, "%s was %s at its line rate",
			device_title(report, full->device->label, full->device->address),
			full->flow == TO_HOST ? "receiving" : "sending");
		finding->detail = report_text(
			report,
			"It moved %s, %s of %g Gbit/s. Its network port was the limit, and a "
			"faster PCIe link would not help.%s",
			humanize_figure(AS_BANDWIDTH, full->bytes_per_s).text,
			share_text(full->bytes_per_s / full->ceiling), full->ceiling * 8 / 1e9,
			repeats_text(g, &full->found));
		finding_show(finding,
			     report_text(report, "%s to %s", full->device->label,
					 flow_target(full->flow)),
			     AS_BANDWIDTH, full->rates);
	}
}

static const struct full_flow *find_full(const struct pcie_report *pcie, const struct link *link)
{
	for (size_t i = 0; i < pcie->full_links.count; i++)
		if (pcie->full_links.items[i].traffic->link == link)
			return &pcie->full_links.items[i];
	return NULL;
}

/* A switch is often built for more than it is wired to, so it is named only if that held it back.
 */
void rule_slot_limited(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct report *report = g->report;

	for (size_t i = 0; i < pcie->links.count; i++) {
		const struct link *link = pcie->links.items[i];
		const struct full_flow *full = find_full(pcie, link);
		double allowed = pci_link_bytes_per_s(link->max);
		struct finding *finding;

		if (!allowed || link->degraded.happened ||
		    allowed >= pci_link_bytes_per_s(link->device_max) || link->emulated ||
		    (!*link->endpoint && !full))
			continue;
		finding = full ? add_full(g, link_subject(link), full)
			       : finding_add(g, link_subject(link), report->window.from_ns,
					     report->window.to_ns - report->window.from_ns);
		finding->severity = full ? SEVERITY_LIMIT : SEVERITY_NOTE;
		finding->title = report_text(report, "The slot of %s %s", link->title,
					     full ? "held it back" : "is slower than the card");
		finding->detail = report_text(
			report, "%s %s allows %s, of %s that the card can do.%s",
			*link->slot && !link->above ? "Slot" : "Port",
			*link->slot && !link->above ? link->slot : link->port,
			pci_link_name(link->max).text, pci_link_name(link->device_max).text,
			full ? " That link was full, so a faster slot would help." : "");
	}
}

void rule_dies_lopsided(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct report *report = g->report;
	const struct window *window = &report->window;
	double total = 0, most = 0, die = NAN;
	struct finding *finding;
	int64_t others;

	for (size_t i = 0; i < pcie->dies.count; i++) {
		double rate = pcie->dies.items[i].bytes_per_s[TO_HOST] +
			      pcie->dies.items[i].bytes_per_s[TO_DEVICE];

		total += rate;
		if (rate > most) {
			most = rate;
			die = pcie->dies.items[i].number;
		}
	}
	/* An unknown die makes the total NaN, and then nothing can be said. */
	if (most < DIE_LEAST_BYTES_PER_S || !(most >= DIE_SHARE * total))
		return;
	others = db_int(g->db,
			"SELECT count(*) FROM pcie_devices"
			" WHERE recording = ? AND die <> ? AND root_port IS NOT NULL",
			INT(window->recording), REAL(die));
	if (others <= 0)
		return;
	finding = finding_add(g, report_text(report, "die%.0f", die), window->from_ns,
			      window->to_ns - window->from_ns);
	finding->title = report_text(report, "Die %.0f moved nearly all the PCIe traffic", die);
	finding->detail =
		report_text(report,
			    "It carried %s, %s of the total, although there %s %" PRId64
			    " device%s on other dies.",
			    humanize_figure(AS_BANDWIDTH, most).text, share_text(most / total),
			    others == 1 ? "is" : "are", others, plural(others));
}
