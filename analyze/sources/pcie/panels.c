/* What `top` shows of PCIe: the traffic of each die, and each link's state and traffic. */
#include "analyze/sources/pcie/panels.h"

/* A die that no PMU counts gets the sum of its devices' own counts, as an estimate. */
#define HAS_NO_PMU "NOT EXISTS (SELECT * FROM pcie_die_bandwidth WHERE" SAMPLED ")"
#define DIE_NAME "coalesce('die ' || die, 'unknown die') || coalesce(', socket ' || socket, '')"

/* clang-format off */
static const char dies[] =
	"WITH rates AS (SELECT " DIE_NAME " AS name, socket, die, direction, " MEAN("bytes_per_s") " AS rate,"
	"   iif(min(coverage) < 0.999 OR max(doubtful), '~', NULL) AS mark"
	"  FROM pcie_die_bandwidth WHERE" SAMPLED "GROUP BY socket, die, direction"
	" UNION ALL SELECT " DIE_NAME ", socket, die, flow, iif(count(*) = count(rate), sum(rate), NULL), '~'"
	"  FROM (SELECT socket, die, flow, " MEAN("bytes_per_s") " AS rate FROM pcie_die_estimate"
	"   WHERE" DURING "AND " HAS_NO_PMU " GROUP BY socket, die, flow, basis) GROUP BY socket, die, flow)"
	" SELECT name, name, iif(count(*) OVER die = count(rate) OVER die, sum(rate) OVER die, NULL),"
	"  max(mark) OVER die, direction, rate, mark"
	" FROM rates WINDOW die AS (PARTITION BY socket, die) ORDER BY socket, die";

static const char die_history[] =
	"SELECT " DIE_NAME ", t_ns, dt_ns, iif(count(*) = count(bytes_per_s), sum(bytes_per_s), NULL)"
	" FROM pcie_die_bandwidth WHERE" SAMPLED "GROUP BY socket, die, t_ns";

/*
 * The traffic of a link is that of its root port where a PMU counts it, and else the sum of its
 * devices' own counts, which leaves out what they do not count. A stack that is counted as a whole
 * has a line of its own. `link` is what the lines are told apart by.
 */
#define COUNTED_LINK "coalesce(root_port, root_bus, pmu || ' of die ' || die)"
#define OWN_COUNTS \
	"(SELECT b.*, (SELECT coalesce(max(link_port), b.address) FROM pcie_devices d WHERE d.recording = ?1" \
	"  AND d.address = b.address) AS link FROM pcie_device_bytes b)"

static const char links[] =
	"WITH states AS MATERIALIZED (SELECT port AS link, *, max(t_ns) FROM pcie_link_states"
	"  WHERE" LATEST "GROUP BY port),"
	" counted AS MATERIALIZED (SELECT " COUNTED_LINK " AS link, flow, labels, " MEAN("bytes_per_s") " AS rate,"
	"   " MEAN("utilization") " AS share, iif(min(coverage) < 0.999, '~', NULL) AS mark"
	"  FROM pcie_links WHERE" SAMPLED "GROUP BY 1, 2),"
	" rates AS (SELECT * FROM counted UNION ALL"
	"  SELECT link, flow, max(label), sum(rate), sum(share), '≥' FROM ("
	"   SELECT link, flow, label, " MEAN("bytes_per_s") " AS rate, " MEAN("utilization") " AS share"
	"   FROM " OWN_COUNTS " WHERE" DURING "GROUP BY address, basis, flow)"
	"  WHERE link NOT IN (SELECT link FROM counted) GROUP BY link, flow),"
	" traffic AS MATERIALIZED (SELECT link, max(labels) AS labels, max(share) AS share, max(mark) AS mark,"
	"   max(rate) FILTER (WHERE flow = 'to_host') AS to_host,"
	"   max(rate) FILTER (WHERE flow = 'to_device') AS to_device FROM rates GROUP BY link)"
	" SELECT link, link, coalesce(s.labels, t.labels), share, mark, to_host, mark, to_device, mark,"
	"  iif(state = 'up', printf('%g GT/s x%d', gt_per_s, width), state),"
	"  CASE WHEN state = 'down' THEN 'down'"
	"   WHEN degraded THEN printf('below %g GT/s x%d', max_gt_per_s, max_width) END"
	" FROM (SELECT link FROM states UNION SELECT link FROM traffic)"
	" LEFT JOIN states s USING (link) LEFT JOIN traffic t USING (link)"
	" ORDER BY state IS 'down' OR degraded IS 1 DESC, share DESC, to_host + to_device DESC, link";

static const char link_history[] =
	"SELECT " COUNTED_LINK ", t_ns, dt_ns, max(utilization) FROM pcie_links WHERE" SAMPLED "GROUP BY 1, t_ns"
	" UNION ALL SELECT link, t_ns, dt_ns, max(share) FROM (SELECT link, t_ns, dt_ns, sum(utilization) AS share"
	"  FROM " OWN_COUNTS " WHERE" DURING "GROUP BY link, t_ns, flow)"
	" WHERE link NOT IN (SELECT " COUNTED_LINK " FROM pcie_links WHERE" SAMPLED ") GROUP BY link, t_ns";

/* Corrected errors are left to the rules: a healthy link has the odd one. */
static const char events[] =
	"SELECT t_ns, dt_ns, 1, printf('PCIe %s error %s on %s', severity, kind, coalesce(label, address)),"
	"  printf('%s reported %d.', address, count) FROM pcie_errors"
	" WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3 AND severity <> 'correctable'"
	" UNION ALL SELECT t_ns, 0, 0, printf('PCI device %s was %s', coalesce(label, address), change),"
	"  printf('Its address is %s.', address) FROM pcie_device_changes"
	" WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3";

static const struct panel panels[] = {
	{ 200, dies,
	  { { "PCIe die" },
	    { "Total", AS_BANDWIDTH, .has_mark = true },
	    { "direction", AS_BANDWIDTH, .spare = 2, .has_mark = true, .is_many = true } },
	  die_history, .brief = 2 },
	{ 210, links,
	  { { "PCIe link" },
	    { "Devices", .spare = 1, .is_optional = true },
	    { "Full", AS_SHARE, .has_mark = true },
	    { "To host", AS_BANDWIDTH, .spare = 2, .has_mark = true },
	    { "To device", AS_BANDWIDTH, .spare = 2, .has_mark = true },
	    { "Speed", .spare = 3, .is_optional = true },
	    { "Trouble", .is_optional = true, .is_alert = true } },
	  link_history, .brief = 3 },
	{ 0 },
};
/* clang-format on */

const struct top_offer pcie_top = { panels, events };
