/* Findings about PCIe: a full link, a slow link, one die doing all the work. */
#include "analyze/sources/pcie/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"
#include "analyze/report/saturation.h"

#include <inttypes.h>
#include <math.h>

#define DIE_SHARE 0.9
#define DIE_LEAST_BYTES_PER_S 500e6

static const char port_samples[] = "SELECT t_ns, dt_ns, utilization AS value FROM pcie_links"
				   " WHERE" IN_WINDOW "AND root_port = ?4 AND flow = 'to_' || ?5";
static const char device_samples[] =
	"SELECT t_ns, dt_ns, bytes_per_s / link_bytes_per_s AS value" DEVICE_TRAFFIC
	" WHERE device = ?4 AND flow = 'to_' || ?5";

static void judge_flow(struct gathering *g, const struct link_traffic *link, enum flow flow)
{
	const char *towards = flow == TO_HOST ? "host" : "device";
	const char *address = *link->device ? link->device : link->root_port;
	const struct track *track = link->flows[flow];
	struct report *report = g->report;
	struct track_query samples = {
		*link->device ? device_samples : port_samples,
		.subject = { TEXT(address), TEXT(towards) },
	};
	struct stretches found = find_saturation(g, track->second, LINK_FULL, &samples);
	int64_t from_ns = found.longest.t_ns, to_ns = from_ns + found.longest.dt_ns;
	struct finding *finding;
	double capacity;

	if (!found.count)
		return;
	capacity = series_between(track->first, from_ns, to_ns).value /
		   series_between(track->second, from_ns, to_ns).value;
	finding = finding_add(g, address, from_ns, to_ns - from_ns);
	finding->title = report_text(report, "The link of %s was saturated towards the %s",
				     link->title, towards);
	finding->detail =
		report_text(report,
			    "%s %s carried %s, %s of its capacity; "
			    "packet overhead takes most of the rest.%s",
			    *link->device ? "Device" : "Root port", address,
			    humanize_figure(AS_BANDWIDTH, found.longest.value * capacity).text,
			    share_text(found.longest.value), repeats_text(g, &found));
	finding->occurrences = found.all;
	finding_show(finding, report_text(report, "%s to %s", link->title, towards), AS_SHARE,
		     track->second);
}

void rule_link_saturated(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0; i < pcie->links.count; i++)
		for (int flow = 0; flow < FLOWS; flow++)
			judge_flow(g, &pcie->links.items[i], flow);
}

/* The functions of one card share its link, so they make one finding. */
void rule_link_degraded(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT min(address), label, coalesce(link_loaded_ns, 0), link_gt_per_s,"
		" link_width, link_bytes_per_s, max_link_bytes_per_s, slot_link_bytes_per_s"
		" FROM pcie_devices WHERE recording = ? AND link_degraded"
		" GROUP BY substr(address, 1, length(address) - 1)",
		INT(report->window.recording));

	while (db_next(g->db, row)) {
		struct finding *finding =
			finding_add(g, gather_text(g, row, 0), column_int(row, 2), 0);
		struct label actual = humanize_figure(AS_BANDWIDTH, column_real(row, 5));
		double possible = fmin(column_real(row, 6), column_real(row, 7));
		const char *label = column_text(row, 1);

		if (!strstr(label, finding->subject))
			label = report_text(report, "%s (%s)", label, finding->subject);
		finding->title =
			report_text(report, "The link of %s ran below its capability", label);
		finding->detail = report_text(
			report,
			"Under load it ran at %g GT/s x%" PRId64
			", which is %s; the device and its "
			"port can do %s. Check the seating, any riser, and the firmware's speed and "
			"lane settings.",
			column_real(row, 3), column_int(row, 4), actual.text,
			humanize_figure(AS_BANDWIDTH, possible).text);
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
