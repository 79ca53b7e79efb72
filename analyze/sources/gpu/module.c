/* GPU and NPU clients, from their fdinfo, and the sensors of their devices. */
#include "analyze/module.h"
#include "analyze/db/migrate.h"
#include "analyze/privacy/identifiers.h"
#include "analyze/replay/model.h"
#include "analyze/report/findings.h"
#include "analyze/report/phases.h"
#include "analyze/sources/gpu/gate.h"
#include "analyze/sources/gpu/model/totals.h"
#include "analyze/sources/gpu/overview.h"
#include "analyze/sources/gpu/panels.h"
#include "analyze/sources/gpu/prometheus.h"
#include "analyze/sources/gpu/redact.h"
#include "analyze/sources/gpu/report/processes/verdicts.h"
#include "analyze/sources/gpu/report/report.h"
#include "analyze/sources/gpu/tables.h"
#include "analyze/sources/gpu/trace.h"

static const char schema[] = {
#include "analyze/sources/gpu/schema.sql.inc"
};

static const char from_version_1[] = {
#include "analyze/sources/gpu/from_version_1.sql.inc"
};

static const struct migration migrations[] = { { 1, from_version_1 }, { 0 } };

extern const struct model gpu_model;

static const struct report_part report_parts[] = {
	{ 10, gpu_describe_drivers },
	{ 10, gpu_gather_usage },
	{ 15, gpu_gather_loads },
	{ GPU_OFFERS_OPEN, gpu_list_usage },
	{ GPU_OFFERS_CLOSE, gpu_name_devices },
	{ GPU_OFFERS_CLOSE, gpu_draw_clocks },
	{ GPU_OFFERS_CLOSE, gpu_judge_processes },
	{ 55, gpu_group_timelines }, /* after the sensors are drawn */
	{ 800, gpu_tell_idleness },
	{ 0 },
};

#define HALT_CAUSES "own:memory_growing own:memory_evicted out_of_memory device_fault device_lost"

static const struct finding_rule finding_rules[] = {
	{ 105, "gpu_throttled", SEVERITY_LIMIT, rule_gpu_throttled, 2 },
	{ 110, "clock_falling", SEVERITY_LIMIT, rule_clock_falling, 2 },
	{ 115, "engine_saturated", SEVERITY_LIMIT, rule_engine_saturated, 2,
	  "own:gpu_throttled own:clock_falling" },
	{ 120, RULE_MEMORY_GROWING, SEVERITY_FAULT, rule_of_verdicts, 2 },
	{ 122, RULE_MEMORY_EVICTED, SEVERITY_LIMIT, rule_of_verdicts, 2, RULE_MEMORY_GROWING },
	{ 124, RULE_GPU_STALLED, SEVERITY_FAULT, rule_of_verdicts, 2, HALT_CAUSES },
	{ 126, RULE_WORK_STOPPED, SEVERITY_NOTE, rule_of_verdicts, 2, HALT_CAUSES },
	{ 130, "ring_busy", SEVERITY_NOTE, rule_ring_busy, 1 },
	{ 140, "unattributed_load", SEVERITY_UNKNOWN, rule_unattributed_load, 2 },
	{ 0 },
};

#define HAS_GPU "EXISTS (SELECT * FROM gpu_clients WHERE recording = ?1)"
/* One GPU cannot vouch for another. One that is known to have been idle matters only if all were.
 */
#define ON_EACH_GPU(condition)                                                                                \
	"SELECT coalesce(min(measured) FILTER (WHERE NOT idle), max(measured)) FROM (SELECT idle, " condition \
	" AS measured FROM (SELECT c.device, max(busy_ns) IS 0 AS idle FROM gpu_clients c"                    \
	" LEFT JOIN gpu_totals USING (recording, client) WHERE recording = ?1 GROUP BY 1) d)"
#define UNCHECKED_WITH(kind) \
	"SELECT max(0) FROM problems WHERE recording = ?1 AND kind = '" kind "'"

static const struct checkup checkups[] = {
	{ 100, "GPU load",
	  "SELECT iif(" HAS_GPU
	  ", EXISTS (SELECT * FROM gpu_device_usage_by_minute WHERE recording = ?1)"
	  " OR EXISTS (SELECT * FROM gpu_device_load WHERE recording = ?1)"
	  " OR EXISTS (SELECT * FROM mali_metrics_by_minute WHERE recording = ?1), NULL)" },
	/* Only a device's own load can show the work of a client that left no other sign. */
	{ 107, "GPU load of no client (over 10 to 25 points)",
	  ON_EACH_GPU("EXISTS (SELECT * FROM gpu_device_load WHERE recording = ?1"
		      " AND device = d.device)") },
	{ 108, "GPU clients of threads (no kcmp)", UNCHECKED_WITH("no_kcmp") },
	{ 109, "which GPU processes descend from -p", UNCHECKED_WITH("unplaced") },
	{ 110, "GPU clocks",
	  ON_EACH_GPU("EXISTS (SELECT * FROM gpu_device_usage_by_minute WHERE recording = ?1"
		      " AND device = d.device AND freq_hz > 0)"
		      " OR EXISTS (SELECT * FROM sensors WHERE recording = ?1"
		      " AND device = d.device AND name IN ('frequency', 'gt1_frequency'))") },
	{ 120, "GPU memory",
	  "SELECT max(reports GLOB '*memory') FROM gpu_clients WHERE recording = ?1" },
	/* Every GPU with clients must give both busy time and active buffers. */
	{ 130, "GPU stalls",
	  "SELECT iif(" HAS_GPU ", NOT EXISTS (SELECT device FROM gpu_clients"
	  " WHERE recording = ?1 AND reports <> 'nothing'"
	  " EXCEPT SELECT device FROM gpu_memory WHERE recording = ?1 AND active_bytes IS NOT NULL)"
	  " AND NOT EXISTS (SELECT * FROM gpu_unmeasured_devices WHERE recording = ?1), NULL)" },
	{ 0 },
};

static const struct problem_kind problem_kinds[] = {
	{ "profiling", "GPU busy time is unknown while profiling is off" },
	{ "unreadable", "Some processes could not be read" },
	{ "unreadable_own", "Some of the job's processes could not be read" },
	{ "hidden", "Some processes were hidden from the recorder" },
	{ "no_usage", "A driver reports no busy time" },
	{ "counter_reset", "A busy-time counter wrapped or restarted" },
	{ "unattributed", "Some GPU work belongs to no client", .has_rule = true },
	{ "rocm", "The compute time of ROCm processes is unknown" },
	{ "dead_sensor", "A sensor gives no reading" },
	{ "closed", "The last work of some GPU clients may be missing", .often_brief = true },
	{ "closed_idle", "Some GPU clients are taken to have been idle until they closed",
	  .often_brief = true },
	{ "counter_dip", "A busy-time counter fell, and may have restarted", .often_brief = true },
	{ "found_late", "The first work of some GPU clients is missing", .often_brief = true },
	{ "unfound_open", "A GPU was opened by a client that was not found" },
	{ "unseen_open", "Some GPU clients came and went unseen" },
	{ "unwatched", "The opens of a GPU are not reported" },
	{ "unreported_open", "Brief GPU clients may have gone unseen" },
	/* As a rule these two hide nothing, so a checkup tells of each in place of a finding. */
	{ "no_kcmp", "The descriptors of some threads may have been overlooked", .has_rule = true },
	{ "unplaced", "A GPU process may or may not be a descendant", .has_rule = true },
	{ "long_job", "The driver may not be counting a long GPU job" },
	/* Healthy chips are often a few points off, so this is no finding. */
	{ "load_above_work", "A GPU's own load is a little above its clients' work",
	  .has_rule = true },
	{ "missed_open", "Some GPU clients closed before they were read", .often_brief = true },
	{ "unfinished_job", "A GPU job may not have been counted yet", .often_brief = true },
	{ NULL, "Some GPU use is unknown" },
	{ 0 },
};

static const struct phase_figure phase_figures[] = {
	{ 100, "device_utilization", "*", "busy, all clients", 1 },
	{ 100, "gpu_utilization", "*", "busy", 2 },
	{ 100, "gpu_peak_memory_bytes", "*", "peak memory", 0 },
	{ 0 },
};

static const struct identifier identifiers[] = {
	{ 100, "GPUs", "/sys/dev/char/*/device", IN_LINES, "../../../" },
	{ 100, "GPU serial numbers", "/sys/class/kfd/*/properties", IN_LINES, "unique_id " },
	{ 100, "processes", "/proc/*/comm", IS_DATA },
	{ 100, "cgroups", "/proc/*/cgroup", IN_LINES, ":/" },
	{ 100, "client names", "/proc/*/fdinfo/*", IN_LINES, "drm-client-name:" },
	{ 0 },
};

const struct module gpu_module = {
	.schema = schema,
	.tables = gpu_tables,
	.top = &gpu_top,
	.totals = gpu_summarize,
	.migrations = migrations,
	.model = &gpu_model,
	.report_parts = report_parts,
	.rankings = gpu_rankings,
	.finding_rules = finding_rules,
	.checkups = checkups,
	.problem_kinds = problem_kinds,
	.phase_figures = phase_figures,
	.report_state_size = sizeof(struct gpu_report),
	.free_report_state = gpu_report_free,
	.metrics = gpu_metrics,
	.comparing = &gpu_comparing,
	.evidence = gpu_evidence,
	.trace_queries = gpu_trace_queries,
	.prometheus_metrics = gpu_prometheus_metrics,
	.redact_rules = gpu_redact_rules,
	.identifiers = identifiers,
	.scrub = gpu_scrub,
};
