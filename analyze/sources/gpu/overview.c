/* The busiest GPUs and pods, for the overview of many hosts. */
#include "analyze/sources/gpu/overview.h"

const struct ranking_table gpu_busiest = {
	"gpus",
	"Busiest GPUs",
	"Each GPU by its busiest engine, or by its own load if that is higher.",
	.subject = { "device", "GPU" },
	.part = { "engine", "Engine" },
	.label = { "model" },
	.figures = { { RANK_BUSY, { "busy_ns", "Busy" } },
		     { RANK_SHARE, { "utilization", "Mean" } },
		     { RANK_KNOWN, { "measured_ns", "Measured" } } },
};

static const struct ranking_table pods = {
	"pods",
	"Busiest pods",
	"Pods, and containers outside any pod. Times are added up over a pod's GPUs.",
	.subject = { "pod", "Pod" },
	.label = { "comm", "Process" },
	.figures = { { RANK_BUSY, { "busy_ns", "Busy" } }, { RANK_KNOWN, { "held_ns", "Held" } } },
};

/* The last part has no figures. It stands for a GPU in use only if nothing else is known of it. */
static const char gpus_query[] =
	"SELECT device, part, (SELECT model FROM gpu_devices WHERE recording = ?1 AND device = p.device),"
	" known_ns, busy_ns, NULL FROM ("
	" SELECT device, engine AS part, sum(dt_ns) AS known_ns, total(utilization * dt_ns) AS busy_ns"
	"  FROM gpu_device_usage_by_minute WHERE recording = ?1 GROUP BY 1, 2"
	" UNION ALL SELECT device, 'own load', sum(dt_ns), total(utilization * dt_ns)"
	"  FROM gpu_device_load_by_minute WHERE recording = ?1 GROUP BY 1"
	" UNION ALL SELECT DISTINCT device, '', 0, NULL FROM gpu_unmeasured_devices WHERE recording = ?1) p";

static const char pods_query[] = {
#include "analyze/sources/gpu/overview_pods.sql.inc"
};

const struct ranking gpu_rankings[] = {
	{ GPU_BUSIEST_ORDER, &gpu_busiest, gpus_query },
	{ 150, &pods, pods_query },
	{ 0 },
};
