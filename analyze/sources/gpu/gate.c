#include "analyze/sources/gpu/gate.h"

static const char clocks[] = {
#include "analyze/sources/gpu/gate_clocks.sql.inc"
};
static const char unread[] = {
#include "analyze/sources/gpu/gate_unread.sql.inc"
};

static const char device_advice[] =
	"only the device's totals are in doubt; remove the cause given above, or name the "
	"program to gate, as in --metric 'mygame/*'";

#define ENGINE_COST (METRIC_TOTAL_COST | METRIC_OF_ENGINE)

const struct metric gpu_metrics[] = {
	{ "gpu_cycles", NULL, ENGINE_COST | METRIC_OF_PROCESS, 1e6, .replaces = "gpu_busy_ns" },
	{ "gpu_busy_ns", NULL, ENGINE_COST | METRIC_BUSY_TIME | METRIC_OF_PROCESS, 1e7 },
	{ "gpu_utilization", NULL, METRIC_OF_ENGINE | METRIC_OF_PROCESS, 0.01 },
	{ "gpu_peak_memory_bytes", NULL, METRIC_COST | METRIC_OF_PROCESS | METRIC_BINARY_SIZE,
	  4 << 20 },
	{ "device_cycles", NULL, ENGINE_COST, 1e6, device_advice, .replaces = "device_busy_ns" },
	{ "device_busy_ns", NULL, ENGINE_COST | METRIC_BUSY_TIME, 1e7, device_advice },
	{ "device_utilization", NULL, METRIC_OF_ENGINE, 0.01 },
	{ 0 },
};

const struct comparison_queries gpu_comparing = {
	.samples = GPU_SATURATED_SAMPLES,
	/* An engine's load is the highest utilization that any subject has for it. */
	.loads = "SELECT phase, subject, metric, unit,"
		 " max(value) FILTER (WHERE metric IN ('gpu_utilization', 'device_utilization'))"
		 "  OVER (PARTITION BY phase, engine), share"
		 " FROM figures LEFT JOIN saturation USING (phase, engine) WHERE metric IN"
		 " ('gpu_busy_ns', 'gpu_utilization', 'device_busy_ns', 'device_utilization',"
		 "  'gpu_cycles', 'device_cycles')",
	.clocks = clocks,
	.unread = unread,
	/* A client whose driver never named an engine has no row, yet its busy time is a cost. */
	.unlisted = "SELECT DISTINCT coalesce(comm, 'unknown') || '/?', 'gpu_busy_ns', 'ns'"
		    " FROM gpu_clients WHERE recording = ?1 AND reports NOT LIKE 'engines%'"
		    /* A device that counts its own busy time is gated by that. */
		    " AND device NOT IN (SELECT device FROM gpu_device_load"
		    "  WHERE recording = ?1 AND NOT estimated)"
		    " AND device IN (SELECT device FROM gpu_unmeasured_devices WHERE recording = ?1"
		    "  AND (kind != 'no_usage'"
		    "   OR device NOT IN (SELECT device FROM gpu_totals WHERE recording = ?1)))",
};

const struct evidence gpu_evidence[] = {
	{ 100, "gpu_usage*", "gpu_busy_ns" },
	{ 100, "gpu_work", "gpu_busy_ns" },
	{ 100, "gpu_totals", "gpu_busy_ns" },
	{ 100, "gpu_busy_ns", "gpu_busy_ns" },
	/* One of Mali's metrics has this name too. */
	{ 100, "gpu_utilization", "gpu_busy_ns", .unless = "mali_*" },
	{ 100, "gpu_device_usage*", "device_busy_ns" },
	{ 100, "device_busy_ns", "device_busy_ns" },
	{ 100, "device_utilization", "device_busy_ns" },
	{ 100, "gpu_unattributed_load",
	  .measured_if = "SELECT 1 FROM gpu_device_load WHERE recording = ?1 AND estimated" },
	{ 100, "gpu_throttling",
	  .measured_if = "SELECT 1 FROM stored_gpu_throttling WHERE recording = ?1" },
	{ 100, "gpu_cycles", "gpu_cycles", .unless = "mali_*" },
	{ 100, "device_cycles", "device_cycles" },
	{ 100, "gpu_clients", .measured_if = SOURCE_WAS_RECORDED },
	{ 100, "gpu_devices", .measured_if = "SELECT 1 FROM gpu_devices WHERE recording = ?1" },
	{ 100, "gpu_holders", .measured_if = SOURCE_WAS_RECORDED },
	{ 100, "gpu_unmeasured_devices", .measured_if = SOURCE_WAS_RECORDED },
	{ 100, "gpu_memory*", "gpu_peak_memory_bytes" },
	{ 100, "gpu_peak_memory_bytes", "gpu_peak_memory_bytes" },
	{ 0 },
};
