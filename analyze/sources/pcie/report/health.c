/* Findings about PCIe: a link that trained low, errors, and devices that were lost. */
#include "analyze/sources/pcie/report/report.h"

#include "analyze/report/findings.h"
#include "analyze/report/humanize.h"

#include <inttypes.h>
#include <math.h>

/* Fewer corrected errors than this within a minute are the odd ones that healthy links have. */
#define CORRECTED_LEAST 10
/* A link that goes down and a removal this soon after are one loss. */
#define SAME_LOSS_NS (10 * NS_PER_S)
#define CARDS_NAMED 4
/* How long before a removal we look for traffic and for errors. */
#define IN_USE_NS (15 * NS_PER_S)
#define AFTER_ERRORS_NS (5 * NS_PER_MINUTE)
/* An unplugged device may be read once between the loss of its link and its removal. */
#define SILENT_LEAST_NS (2 * NS_PER_S)

static struct finding *add_spell(struct gathering *g, const struct link *link, struct spell spell)
{
	struct finding *finding =
		finding_add(g, link_subject(link), spell.from_ns, spell.to_ns - spell.from_ns);

	if (link->capacity->count)
		finding_show(finding, report_text(g->report, "%s capacity", link->own.title),
			     AS_BANDWIDTH, link->capacity);
	return finding;
}

/* A sentence on where the link is and, for a switch, which cards depend on it. */
static const char *locate(struct gathering *g, const struct link *link)
{
	const struct pcie_report *pcie = pcie_report(g);
	struct report *report = g->report;
	const char *text = report_text(report, "It is below port %s%s%s", link->port,
				       *link->slot ? ", slot " : "", link->slot);
	size_t cards = 0;

	for (size_t i = 0; i < pcie->devices.count && !*link->endpoint; i++) {
		const struct device *device = pcie->devices.items[i];

		if (device_is_below(device, link) &&
		    !strcmp(device->address, device->link->endpoint) && cards++ < CARDS_NAMED)
			text = report_text(report, "%s, %s%s", text, cards > 1 ? "" : "and serves ",
					   device_title(report, device->label, device->address));
	}
	if (cards > CARDS_NAMED)
		return report_text(report, "%s and %zu more.", text, cards - CARDS_NAMED);
	return report_text(report, "%s.", text);
}

static void tell_degraded(struct gathering *g, const struct link *link)
{
	struct finding *finding = add_spell(g, link, link->degraded);
	struct report *report = g->report;
	bool dropped = pci_link_bytes_per_s(link->before) > pci_link_bytes_per_s(link->shown);

	finding->title =
		report_text(report, "The link of %s ran below its capability", link->title);
	finding->detail =
		report_text(report,
			    "It %s %s, of %s: %s in place of %s. %s Check the seating, any riser "
			    "or cable, and %s.",
			    dropped ? "dropped to" : "ran at", pci_link_name(link->shown).text,
			    pci_link_name(link->max).text,
			    humanize_figure(AS_BANDWIDTH, pci_link_bytes_per_s(link->shown)).text,
			    humanize_figure(AS_BANDWIDTH, pci_link_bytes_per_s(link->max)).text,
			    locate(g, link),
			    dropped ? "the card's temperature"
				    : "the slot's wiring and settings in the firmware");
}

/* A run that version 1 imported has no link states, only a verdict for each function of a card. */
static void tell_degraded_devices(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT min(address), label, coalesce(link_loaded_ns, 0), link_gt_per_s,"
		" link_width, link_bytes_per_s, max_link_bytes_per_s, slot_link_bytes_per_s"
		" FROM pcie_devices WHERE recording = ? AND link_degraded AND link_port IS NULL"
		" GROUP BY substr(address, 1, length(address) - 1)",
		INT(report->window.recording));

	while (db_next(g->db, row)) {
		struct finding *finding =
			finding_add(g, gather_text(g, row, 0), column_int(row, 2), 0);
		struct label actual = humanize_figure(AS_BANDWIDTH, column_real(row, 5));
		double possible = fmin(column_real(row, 6), column_real(row, 7));
		const char *label = device_title(report, column_text(row, 1), finding->subject);

		finding->title =
			report_text(report, "The link of %s ran below its capability", label);
		finding->detail = report_text(
			report,
			"Under load it ran at %g GT/s x%" PRId64
			", which is %s; the device and its "
			"port can do %s. Check the seating, any riser, and the firmware's speed and "
			"lane settings. A slot may also be wired with fewer lanes than it declares.",
			column_real(row, 3), column_int(row, 4), actual.text,
			humanize_figure(AS_BANDWIDTH, possible).text);
	}
}

void rule_link_degraded(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);

	for (size_t i = 0; i < pcie->links.count; i++)
		if (pcie->links.items[i]->degraded.happened)
			tell_degraded(g, pcie->links.items[i]);
	tell_degraded_devices(g);
}

/* "45000 correctable RxErr, 5000 correctable BadTLP": the gravest and then the most frequent first.
 */
static const char *list_errors(struct gathering *g, const char *address)
{
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT sum(count), kind, severity FROM pcie_errors WHERE" OVER_WINDOW
		"AND address = ?4"
		" GROUP BY 2, 3 ORDER BY severity = 'correctable', severity, 1 DESC, 2 LIMIT 4",
		WINDOW_OF(g->report), TEXT(address));
	const char *list = "";

	while (db_next(g->db, row))
		list = report_text(g->report, "%s%s%" PRId64 " %s %s", list, *list ? ", " : "",
				   column_int(row, 0), column_text(row, 2), column_text(row, 1));
	return list;
}

static void show_errors(struct gathering *g, struct finding *finding)
{
	struct track_query query = {
		"SELECT t_ns, dt_ns, sum(count) * 1e9 / max(dt_ns, 1) AS value, address"
		" FROM pcie_errors WHERE" OVER_WINDOW "AND address = ?4 GROUP BY t_ns",
		.levels = true,
		.exact = true,
		.subject = { TEXT(finding->subject) },
	};
	const struct window *window = &g->report->window;
	struct tracks tracks;
	struct series *rates;

	if (g->purpose != GATHER_ALL)
		return;
	tracks = tracks_read(g->report, g->db, &query);
	if (!tracks.count)
		return;
	rates = tracks.items[0]->first;
	/* An interval without a row had no error. */
	series_add(rates, (struct point){ window->from_ns, window->to_ns - window->from_ns });
	series_stack(rates);
	finding_show(finding, report_text(g->report, "%s errors", finding->subject), AS_RATE,
		     rates);
	finding->evidence.device = finding->subject;
}

void rule_link_errors(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT address, max(label), min(t_ns), max(t_ns + dt_ns), "
		"sum(count), max(severity <> 'correctable') AS grave"
		" FROM (SELECT *, sum(count) OVER (PARTITION BY address ORDER BY t_ns"
		"  RANGE 60000000000 PRECEDING) AS recent FROM pcie_errors WHERE" OVER_WINDOW ")"
		" GROUP BY address HAVING grave OR max(recent) >= ?4",
		WINDOW_OF(report), INT(CORRECTED_LEAST));

	while (db_next(g->db, row)) {
		const char *address = gather_text(g, row, 0), *label = column_text(row, 1);
		struct finding *finding = finding_add(g, address, column_int(row, 2),
						      column_int(row, 3) - column_int(row, 2));
		const char *who = device_title(report, label, address);
		int64_t count = column_int(row, 4);

		if (!map_get(&pcie_report(g)->devices_by_address, span_of(address)))
			who = report_text(report, "Port %s%s%s%s", address,
					  *label ? ", on the link of " : "", label,
					  *label ? "," : "");
		finding->title = report_text(report, "%s reported %" PRId64 " PCIe error%s", who,
					     count, plural(count));
		finding->detail = report_text(
			report, "The counters show %s. %s", list_errors(g, address),
			column_int(row, 5)
				? "An error that is not correctable can lose data; the kernel's log "
				  "says what became of the device."
				: "The link corrected them, but so many point to a poor signal: check "
				  "the seating, any riser or cable, and the link's power saving (ASPM).");
		show_errors(g, finding);
	}
}

/*
 * Why a removal is a fault. Without any of these signs, it looks just like someone unplugging a
 * dock or an idle disk. Each is a condition on the row `c` of pcie_device_changes.
 */
static const struct {
	const char *sql, *words;
} signs_of_loss[] = {
	{ "SELECT * FROM pcie_device_bytes WHERE recording = ?1 AND address = c.address"
	  " AND t_ns BETWEEN ?2 - ?4 - 60000000000 AND ?2 AND t_ns + dt_ns > ?2 - ?4 AND bytes > 0",
	  "It was in use until then." },
	{ "SELECT * FROM pcie_link_states WHERE recording = ?1 AND state = 'down' AND t_ns <= ?2 - ?6"
	  " AND t_ns + dt_ns >= ?2 - ?4 AND (endpoint = c.address OR port = c.root_port)",
	  "It had stopped answering before that." },
	{ "SELECT * FROM pcie_errors WHERE recording = ?1 AND t_ns BETWEEN ?2 - ?5 AND ?2"
	  " AND address IN (c.address, c.root_port)",
	  "It or its root port had reported errors." },
	{ "SELECT * FROM pcie_errors WHERE recording = ?1 AND t_ns BETWEEN ?2 - ?5 AND ?2"
	  " AND severity <> 'correctable'",
	  "The machine had just had an uncorrectable PCIe error." },
	/* The classes of network cards, GPUs, processors and accelerators. */
	{ "SELECT * FROM pcie_devices WHERE recording = ?1 AND address = c.address"
	  " AND class >> 16 IN (2, 3, 11, 18)",
	  "Such a card is seldom removed on purpose." },
};

/* The first sign among the devices that went from one @place at once, or NULL. */
static const char *find_sign_of_loss(struct gathering *g, const char *place, int64_t t_ns)
{
	for (size_t i = 0; i < COUNT_OF(signs_of_loss); i++) {
		const char *sql = report_text(
			g->report,
			"SELECT count(*), ?6 FROM pcie_device_changes c WHERE recording = ?1 AND t_ns = ?2"
			" AND lost AND coalesce(root_port, address) = ?3 AND EXISTS (%s)",
			signs_of_loss[i].sql);

		if (db_int(g->db, sql, INT(g->report->window.recording), INT(t_ns), TEXT(place),
			   INT(IN_USE_NS), INT(AFTER_ERRORS_NS), INT(SILENT_LEAST_NS)) > 0)
			return signs_of_loss[i].words;
	}
	return NULL;
}

/* Devices that go together from one root port, as behind a switch, make one finding. */
static void tell_removed(struct gathering *g)
{
	struct report *report = g->report;
	sqlite3_stmt *row = db_query(
		g->db,
		"SELECT min(address), label, t_ns, count(*) - 1, slot, group_concat(label, ', '),"
		" coalesce(root_port, address)"
		" FROM pcie_device_changes WHERE recording = ?1 AND t_ns BETWEEN ?2 AND ?3 AND lost"
		" GROUP BY t_ns, coalesce(root_port, address)",
		WINDOW_OF(report));

	while (db_next(g->db, row)) {
		const char *address = gather_text(g, row, 0), *slot = column_text(row, 4);
		int64_t t_ns = column_int(row, 2), others = column_int(row, 3);
		int64_t back_ns =
			db_int(g->db,
			       "SELECT min(t_ns) FROM pcie_device_changes WHERE recording = ? AND "
			       "address = ? AND t_ns > ? AND change = 'added'",
			       INT(report->window.recording), TEXT(address), INT(t_ns));
		const char *sign = find_sign_of_loss(g, column_text(row, 6), t_ns);
		bool came_back = back_ns != UNKNOWN && back_ns <= report->window.to_ns;
		struct finding *finding = finding_add(
			g, address, t_ns, (came_back ? back_ns : report->window.to_ns) - t_ns);

		if (!sign)
			finding->severity = SEVERITY_NOTE;
		finding->title = report_text(
			report, "%s %s%s", device_title(report, column_text(row, 1), address),
			sign ? "vanished" : "was removed",
			others ? report_text(report, ", with %" PRId64 " more", others) : "");
		finding->detail = report_text(
			report,
			"The kernel removed %s%s%s, and %s. %s Unless someone unplugged it, "
			"look in the kernel's log, and check its power and seating.",
			others ? column_text(row, 5) : "it", *slot ? " from slot " : "", slot,
			came_back ? "found it again later" : "it did not come back",
			sign
				?: "No traffic or error came just before, so the recording "
				   "cannot tell a failure from an orderly removal.");
	}
}

/* Whether the link was down only because the one above was, or as its device was being removed. */
static bool is_told_otherwise(struct gathering *g, const struct link *link)
{
	const struct spell *above = link->above ? &link->above->down : NULL;

	if (above && above->happened && above->from_ns <= link->down.from_ns &&
	    above->to_ns >= link->down.to_ns)
		return true;
	return db_int(g->db,
		      "SELECT count(*) FROM pcie_device_changes WHERE recording = ? AND "
		      "lost AND address = ? AND t_ns BETWEEN ? AND ?",
		      INT(g->report->window.recording), TEXT(link->endpoint),
		      INT(link->down.from_ns),
		      INT(MIN(link->down.from_ns + SAME_LOSS_NS, g->report->window.to_ns))) > 0;
}

void rule_device_lost(struct gathering *g)
{
	struct pcie_report *pcie = pcie_report(g);
	struct report *report = g->report;

	tell_removed(g);
	for (size_t i = 0; i < pcie->links.count; i++) {
		const struct link *link = pcie->links.items[i];
		struct finding *finding;

		if (!link->down.happened || is_told_otherwise(g, link))
			continue;
		finding = add_spell(g, link, link->down);
		finding->title = report_text(report, "The link of %s went down", link->title);
		finding->detail = report_text(
			report,
			"The device stopped answering, and %s. %s Look in the kernel's log, "
			"and check its power, cooling and seating.",
			strcmp(link->state, "down") ? "came back later" : "did not come back",
			locate(g, link));
	}
}
