/* PCIe traffic, by die, root port and device. */
#include "analyze/module.h"
#include "analyze/base/arguments.h"
#include "analyze/export/trace_query.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/metric.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/replay/model.h"
#include "analyze/report/findings.h"
#include "analyze/report/phases.h"
#include "analyze/sources/pcie/map.h"
#include "analyze/sources/pcie/overview.h"
#include "analyze/sources/pcie/panels.h"
#include "analyze/sources/pcie/prometheus.h"
#include "analyze/sources/pcie/redact.h"
#include "analyze/sources/pcie/report/estimate.h"
#include "analyze/sources/pcie/report/report.h"
#include "analyze/sources/pcie/summary.h"
#include "analyze/sources/pcie/tables.h"

static const char schema[] = {
#include "analyze/sources/pcie/schema.sql.inc"
};

extern const struct model pcie_model;

/* The model's settings are the map of --pcie-map, or NULL. */
static int read_settings(const struct arguments *arguments, void **settings)
{
	*settings = arguments->pcie_map ? pcie_map_load(arguments->pcie_map) : NULL;
	return arguments->pcie_map && !*settings ? -EINVAL : 0;
}

static void free_settings(void *settings)
{
	pcie_map_free(settings);
}

static const struct report_part report_parts[] = {
	{ 200, pcie_gather },
	{ 205, pcie_gather_estimate },
	{ 0 },
};

static const struct finding_rule finding_rules[] = {
	{ 190, "device_lost", SEVERITY_FAULT, rule_device_lost, 3, "link_errors" },
	{ 195, "link_errors", SEVERITY_FAULT, rule_link_errors, 3 },
	{ 200, "link_saturated", SEVERITY_LIMIT, rule_link_saturated, 3 },
	{ 210, "link_degraded", SEVERITY_FAULT, rule_link_degraded, 3, "link_errors" },
	{ 212, "network_saturated", SEVERITY_LIMIT, rule_network_saturated, 2 },
	{ 215, "slot_limited", SEVERITY_NOTE, rule_slot_limited, 2 },
	{ 220, "dies_lopsided", SEVERITY_NOTE, rule_dies_lopsided, 1 },
	{ 0 },
};

/* Each selects a row if it holds for run ?1. */
#define HAS_LINKS "SELECT 1 FROM pcie_devices WHERE recording = ?1 AND root_port IS NOT NULL"
#define LINKS_WERE_READ \
	"SELECT 1 FROM pcie_link_states WHERE recording = ?1 AND (max_width OR state = 'down')"
#define ERRORS_WERE_COUNTED                                   \
	"SELECT 1 FROM pcie_link_states WHERE recording = ?1" \
	" GROUP BY recording HAVING min(errors_counted)"
#define REAL_LINKS_WERE_READ LINKS_WERE_READ " AND NOT emulated"
#define WAS_COUNTED(direction) \
	"SELECT 1 FROM stored_pcie_targets WHERE recording = ?1 AND direction GLOB '" direction "'"
#define SOME_TRAFFIC_WAS_RATED                                                                       \
	"SELECT 1 FROM pcie_links_by_minute WHERE recording = ?1 AND utilization NOT NULL UNION ALL" \
	" SELECT 1 FROM pcie_device_bytes_by_minute WHERE recording = ?1 AND utilization NOT NULL"

/* Where the source was left out, a GPU's PCI address still shows that there is a bus. */
#define BUS_WAS_NOT_RECORDED                                                         \
	"SELECT 1 FROM gpu_devices WHERE recording = ?1 AND device GLOB '*:??:??.?'" \
	" AND NOT EXISTS (SELECT * FROM pcie_devices WHERE recording = ?1)"
#define PMU_COUNTED "SELECT 1 FROM pcie_die_bandwidth_by_minute WHERE recording = ?1"
#define ONLY_DEVICES_COUNTED                                                                          \
	"SELECT 1 FROM pcie_device_bytes_by_minute WHERE recording = ?1 AND NOT EXISTS (" PMU_COUNTED \
	")"
#define MAY_HAVE_LINKS HAS_LINKS " UNION ALL " BUS_WAS_NOT_RECORDED

static const struct checkup checkups[] = {
	{ 190, "PCIe links",
	  "SELECT iif(EXISTS (" MAY_HAVE_LINKS "), EXISTS (" REAL_LINKS_WERE_READ "), NULL)" },
	{ 195, "PCIe errors",
	  "SELECT iif(EXISTS (" MAY_HAVE_LINKS "), EXISTS (" ERRORS_WERE_COUNTED "), NULL)" },
	{ 200, "PCIe traffic",
	  "SELECT iif(EXISTS (SELECT 1 FROM pcie_devices WHERE recording = ?1 UNION ALL " BUS_WAS_NOT_RECORDED
	  ")"
	  " AND NOT EXISTS (" ONLY_DEVICES_COUNTED "), EXISTS (" PMU_COUNTED "), NULL)" },
	{ 200, "the PCIe traffic that devices count", ONLY_DEVICES_COUNTED },
	{ 200, "other PCIe traffic", "SELECT 0 WHERE EXISTS (" ONLY_DEVICES_COUNTED ")" },
	{ 0 },
};

static const struct problem_kind problem_kinds[] = {
	{ "unmapped", "Some PCIe traffic cannot be tied to a device" },
	{ "assumed", "The dies of the PCIe buses are assumed" },
	{ "len_mode", "PCIe headers may be counted with their payload" },
	{ "no_pmu", "This processor's PCIe counters cannot be used" },
	{ "uncounted", "The CPU's own PCIe requests are not counted" },
	{ "outbound_read", "Outbound PCIe reads are in doubt" },
	{ "device_bytes", "A device's own byte count is incomplete" },
	{ "errors_unseen", "PCIe errors may have gone uncounted" },
	{ NULL, "PCIe traffic was not fully measured" },
	{ 0 },
};

static const struct phase_figure phase_figures[] = {
	{ 200, "pcie_bytes_per_s", "*", "mean", 2 },
	{ 0 },
};

static const struct metric metrics[] = {
	{ "pcie_bytes", NULL, METRIC_TOTAL_COST, 1e6 },
	{ "pcie_bytes_per_s", NULL, 0, 1e6 },
	{ "pcie_device_bytes", NULL, METRIC_AMOUNT, 1e6 },
	{ 0 },
};

/* Not every PMU counts every direction. `summary` has a direction as a part of a subject. */
#define DIRECTION(glob)                                                                 \
	{ 200, "pcie_*bandwidth*", .about = (glob), .measured_if = WAS_COUNTED(glob) }, \
	{                                                                               \
		200, "summary", .about = (glob), .measured_if = WAS_COUNTED(glob)       \
	}

static const struct evidence evidence[] = {
	{ 200, "pcie_*bandwidth*", "pcie_bytes" },
	{ 200, "pcie_links*", "pcie_bytes" },
	{ 200, "pcie_bytes*", "pcie_bytes" },
	{ 200, "pcie_link_states", .measured_if = LINKS_WERE_READ },
	{ 200, "pcie_errors", .measured_if = ERRORS_WERE_COUNTED },
	{ 200, "pcie_device_changes",
	  .measured_if =
		  "SELECT 1 FROM pcie_devices WHERE recording = ?1 AND (link_port NOT NULL OR root_port IS NULL)" },
	{ 200, "pcie_die_estimate*", "pcie_device_bytes" },
	{ 200, "pcie_device_bytes*", "pcie_device_bytes" },
	DIRECTION("inbound*"),
	DIRECTION("outbound*"),
	DIRECTION("peer_*"),
	DIRECTION("peer_inbound_read"),
	DIRECTION("peer_outbound*"),
	{ 200, "findings", .about = "link_errors", .measured_if = ERRORS_WERE_COUNTED },
	{ 200, "findings", .about = "link_degraded", .measured_if = REAL_LINKS_WERE_READ },
	{ 200, "findings", .about = "slot_limited", .measured_if = REAL_LINKS_WERE_READ },
	{ 200, "findings", .about = "link_saturated", .measured_if = SOME_TRAFFIC_WAS_RATED },
	{ 0 },
};

static const struct trace_query trace_queries[] = {
	{ 200, "SELECT t_ns, dt_ns, bytes_per_s, 'bytes/s',"
	       " printf('PCIe die %s %s', coalesce(die, 'unknown'), direction)"
	       " FROM pcie_die_bandwidth" TRACE_INTERVALS BY_TIME },
	{ 200,
	  "SELECT t_ns, dt_ns, bytes_per_s, 'bytes/s',"
	  " printf('PCIe die %s %s%s %s', coalesce(die, 'unknown'),"
	  " coalesce(root_port, root_bus || ' ' || pmu, pmu), ' (' || nullif(labels, '') || ')', flow)"
	  " FROM pcie_links" TRACE_INTERVALS BY_TIME },
	{ 0 },
};

static const struct identifier identifiers[] = {
	{ 200, "PCI vendors", "/sys/bus/pci/devices/*/vendor", IS_DATA },
	{ 200, "PCI slots", "/sys/bus/pci/slots/*", IN_PATH, "/slots/" },
	{ 200, "PCI drivers", "/sys/bus/pci/devices/*/driver", IN_LINES, "/drivers/" },
	{ 200, "interfaces", "*/net/*", IN_PATH, "/net/" },
	{ 200, "RDMA devices", "*/infiniband/*", IN_PATH, "/infiniband/" },
	{ 0 },
};

const struct module pcie_module = {
	.schema = schema,
	.tables = pcie_tables,
	.top = &pcie_top,
	.totals = pcie_summarize,
	.model = &pcie_model,
	.read_settings = read_settings,
	.free_settings = free_settings,
	.report_parts = report_parts,
	.rankings = pcie_rankings,
	.finding_rules = finding_rules,
	.checkups = checkups,
	.problem_kinds = problem_kinds,
	.phase_figures = phase_figures,
	.report_state_size = sizeof(struct pcie_report),
	.free_report_state = pcie_report_free,
	.metrics = metrics,
	.evidence = evidence,
	.trace_queries = trace_queries,
	.prometheus_metrics = pcie_prometheus_metrics,
	.redact_rules = pcie_redact_rules,
	.identifiers = identifiers,
};
