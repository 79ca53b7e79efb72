/* How each table of schema.sql relates to time. */
#include "analyze/sources/pcie/tables.h"

/* model/totals.c adds up the same figures as it replays, which is much faster. */
#define KNOWN_NS "sum(dt_ns * (bytes NOT NULL))"
#define SUMS_OF_TRAFFIC                                                                   \
	"?1 AS recording, min(t_ns) AS t_ns, " KNOWN_NS " AS dt_ns,"                      \
	" iif(count(bytes), CAST(total(bytes) AS INTEGER), NULL) AS bytes,"               \
	" total(bytes_per_s * dt_ns) / " KNOWN_NS " AS bytes_per_s,"                      \
	" total(coverage * dt_ns * (bytes NOT NULL)) / max(" KNOWN_NS ", 1) AS coverage," \
	" max(bytes_per_s) AS peak_bytes_per_s"
#define IN_SPAN " WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3"

static const char sum_dies[] =
	"WITH traffic AS MATERIALIZED (SELECT * FROM pcie_die_bandwidth" IN_SPAN ")"
	" SELECT " SUMS_OF_TRAFFIC
	", socket, die, direction FROM traffic GROUP BY socket, die, direction";

static const char sum_links[] =
	"WITH traffic AS MATERIALIZED (SELECT *, rate AS bytes_per_s, first_value(iif(rate NOT NULL, capacity, NULL))"
	"  OVER (PARTITION BY layout, first, to_host ORDER BY rate DESC, t_ns DESC) AS peak_capacity"
	"  FROM stored_pcie_link_traffic" IN_SPAN ")"
	" SELECT " SUMS_OF_TRAFFIC ", layout, first, to_host, peak_capacity AS link_bytes_per_s,"
	" total(rate / capacity * dt_ns) / sum(dt_ns * (rate / capacity NOT NULL)) AS utilization,"
	" max(rate / capacity) AS peak_utilization FROM traffic GROUP BY layout, first, to_host";

/* These use total(), which cannot overflow as sum() can. */
static const char sum_devices[] =
	"SELECT ?1 AS recording, min(t_ns) AS t_ns, counter, to_host, total(iif(bytes IS NULL, 0, dt_ns)) AS dt_ns,"
	" iif(count(bytes), CAST(total(bytes) AS INTEGER), NULL) AS bytes,"
	" total(rate * dt_ns) / total(iif(bytes IS NULL, 0, dt_ns)) AS bytes_per_s,"
	" total(rate / capacity * dt_ns) / total(iif(rate / capacity IS NULL, 0, dt_ns)) AS utilization,"
	" max(rate) AS peak_bytes_per_s, max(rate / capacity) AS peak_utilization"
	" FROM stored_pcie_device_flows" IN_SPAN " GROUP BY t_ns / 60000000000, counter, to_host";

/* As in model/links.c, the slowest degraded reading is shown, or else the best, under load if any.
 */
#define LINK_RANK                                                                 \
	"iif(link_degraded, 1e14 - link_bytes_per_s + (link_loaded_ns NOT NULL)," \
	" (link_loaded_ns NOT NULL) * 1e13 + coalesce(link_bytes_per_s, 0))"
#define LINK_COLUMNS "link_bytes_per_s, link_gt_per_s, link_width, link_loaded_ns, link_degraded"
#define ITS_ROWS " FROM stored_pcie_devices WHERE recording = ?1 AND address = d.address"
#define RETURNED                                                                        \
	" WHERE recording = ?1 AND address IN (SELECT address FROM stored_pcie_devices" \
	" WHERE recording = ?1 GROUP BY address HAVING count(*) > 1"                    \
	" AND min(vendor_id) IS max(vendor_id) AND min(device_id) IS max(device_id))"

/*
 * A device that is removed and comes back keeps its row in one replay. If it was away where two
 * pieces meet, it has a row from each. The last one then takes the place of all.
 */
static const char join_returns[] =
	"UPDATE stored_pcie_devices AS d SET (" LINK_COLUMNS ") = (SELECT " LINK_COLUMNS ITS_ROWS
	" ORDER BY " LINK_RANK " DESC, last_ns LIMIT 1), first_ns = (SELECT min(first_ns)" ITS_ROWS
	")" RETURNED " AND last_ns = (SELECT max(last_ns)" ITS_ROWS ");"
	"DELETE FROM stored_pcie_devices AS d" RETURNED
	" AND last_ns < (SELECT max(last_ns)" ITS_ROWS ")";

#define COUNTER "counter:stored_pcie_device_counters"

const struct table pcie_tables[] = {
	{ "stored_pcie_die_minutes", TABLE_MINUTES, .sums = sum_dies },
	{ "stored_pcie_device_minutes", TABLE_MINUTES, .sums = sum_devices, .refers = COUNTER },
	{ "stored_pcie_link_minutes", TABLE_MINUTES, .sums = sum_links },
	/* A minute that is cut just loses its rows, and the view then reads its intervals. */
	{ "stored_pcie_target_minutes", TABLE_MINUTES },

	{ "stored_pcie_targets", TABLE_SUBJECTS, .id = "layout", .transient = true },
	{ "stored_pcie_dies", TABLE_DETAILS },
	{ "stored_pcie_links", TABLE_DETAILS },
	{ "stored_pcie_samples", TABLE_INTERVALS },
	{ "stored_pcie_counts", TABLE_PARTS, .parent = "stored_pcie_samples", .first = "first_id",
	  .last = "p.first_id + (SELECT max(position) FROM stored_pcie_targets t"
		  " WHERE t.recording = p.recording AND t.layout = p.layout)" },
	{ "stored_pcie_capacities", TABLE_CHANGES, .key = "root_port" },

	{ "stored_pcie_devices", TABLE_LEVELS, "first_ns", "last_ns",
	  .key = "address vendor_id device_id",
	  .from_earlier = "link_bytes_per_s link_gt_per_s link_width link_loaded_ns link_degraded",
	  .rank = LINK_RANK, .after_merge = join_returns },
	{ "stored_pcie_device_counters", TABLE_SUBJECTS, .id = "id", .key = "address basis" },
	{ "stored_pcie_device_bytes", TABLE_INTERVALS, .refers = COUNTER },
	{ "stored_pcie_link_states", TABLE_LEVELS },
	{ "stored_pcie_errors", TABLE_INTERVALS },
	{ "stored_pcie_device_changes", TABLE_INTERVALS },
	{ "stored_pcie_kernel_bytes", TABLE_INTERVALS },
	{ 0 },
};

const struct table *const pcie_die_minutes = &pcie_tables[0];
const struct table *const pcie_device_minutes = &pcie_tables[1];
