#include "analyze/sources/pcie/prometheus.h"

#define DIES(view) "SELECT t_ns, bytes, die, direction FROM " view SINCE
#define LINKS(view) "SELECT t_ns, bytes, die, pmu, root_port AS port, flow FROM " view SINCE
#define DEVICES(view) "SELECT t_ns, bytes, address, flow, basis FROM " view SINCE
#define LINK_STATES(value) "SELECT " value ", port, device FROM" PRESENT("pcie_link_states", "port")

#define COUNTED_LINKS \
	"(SELECT * FROM pcie_link_states WHERE recording = ?1 AND t_ns + dt_ns >= ?2 AND errors_counted)"

/* Either end of a link can report its errors. */
static const char no_errors[] =
	"SELECT DISTINCT 0, iif(is_upper.column1, port, device) AS address, severities.column1 AS severity"
	" FROM " COUNTED_LINKS ", (VALUES (0), (1)) is_upper,"
	" (VALUES ('correctable'), ('nonfatal'), ('fatal')) severities";

/* A card's other functions, and those without a link, have a counter only after their first error.
 */
static const char no_more_errors[] =
	"SELECT 0, address FROM pcie_devices WHERE recording = ?1 AND last_ns >= ?2"
	" AND EXISTS (SELECT * FROM " COUNTED_LINKS " WHERE port = ifnull(link_port, port))";

const struct prometheus_metric pcie_prometheus_metrics[] = {
	{ 300, "pcrec_pcie_device_info", PROMETHEUS_GAUGE,
	  "1 for each PCI function that can move data.",
	  "SELECT 1, address, label, driver, slot, link_port AS port FROM pcie_devices"
	  " WHERE recording = ?1 AND last_ns >= ?2" },
	{ 310, "pcrec_pcie_die_bytes_total", PROMETHEUS_COUNTER,
	  "The PCIe traffic of a die, by its PMUs.", DIES("pcie_die_bandwidth"),
	  .minutes_sql = DIES("pcie_die_bandwidth_by_minute") },
	{ 320, "pcrec_pcie_link_bytes_total", PROMETHEUS_COUNTER,
	  "The traffic of a root port's link, or of a stack that is not split by port, by its PMU.",
	  LINKS("pcie_links"), .minutes_sql = LINKS("pcie_links_by_minute") },
	{ 330, "pcrec_pcie_device_bytes_total", PROMETHEUS_COUNTER,
	  "The bytes that a device moved, by its own count.", DEVICES("pcie_device_bytes"),
	  .minutes_sql = DEVICES("pcie_device_bytes_by_minute") },
	{ 340, "pcrec_pcie_errors_total", PROMETHEUS_COUNTER,
	  "The errors that a function reported through AER.",
	  "SELECT t_ns, count, address, severity FROM pcie_errors" SINCE, .idle_sql = no_errors,
	  .all_idle_sql = no_more_errors },
	{ 350, "pcrec_pcie_link_up", PROMETHEUS_GAUGE,
	  "1 if a link is up, and 0 if its device does not answer.",
	  LINK_STATES("CASE state WHEN 'up' THEN 1 WHEN 'down' THEN 0 END") },
	{ 351, "pcrec_pcie_link_degraded", PROMETHEUS_GAUGE,
	  "0 if a link is at its best, and 1 if it is below that with no excuse.",
	  LINK_STATES("degraded") },
	{ 352, "pcrec_pcie_link_lanes", PROMETHEUS_GAUGE, "A link's width.", LINK_STATES("width") },
	{ 353, "pcrec_pcie_link_max_lanes", PROMETHEUS_GAUGE,
	  "The most lanes that both ends of a link have.", LINK_STATES("max_width") },
	{ 354, "pcrec_pcie_link_transfers_per_second", PROMETHEUS_GAUGE, "A link's speed.",
	  LINK_STATES("gt_per_s * 1e9") },
	{ 355, "pcrec_pcie_link_max_transfers_per_second", PROMETHEUS_GAUGE,
	  "The highest speed that both ends of a link can do.", LINK_STATES("max_gt_per_s * 1e9") },
	{ 356, "pcrec_pcie_link_capacity_bytes_per_second", PROMETHEUS_GAUGE,
	  "What a link can carry in one direction at its present speed and width.",
	  LINK_STATES("link_bytes_per_s") },
	{ 0 },
};
