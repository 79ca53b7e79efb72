#pragma once

#include "analyze/export/prometheus/metric.h"
#include "analyze/sources/gpu/model/totals.h"

/*
 * The GPUs on which a program that has no row is known to have done nothing. There are none if the
 * recorder has been unable to see every client for the last minute, which starts at ?2.
 */
#define GPUS_IN_SIGHT                                                                             \
	"SELECT 0, device FROM (SELECT recording, device FROM gpu_devices"                        \
	" UNION SELECT recording, device FROM gpu_clients) WHERE recording = ?1 AND NOT EXISTS (" \
	" SELECT * FROM problems WHERE recording = ?1 AND source IN ('gpu', 'nvidia')"            \
	" AND kind IN ('stuck', 'unreadable', 'hidden', 'unwatched')"                             \
	" AND t_ns < ?2 AND t_ns + dt_ns > ?2 + 55000000000)"                                     \
	" AND NOT EXISTS (SELECT * FROM stored_flags WHERE recording = ?1"                        \
	" AND flag = '" GPU_ONLY_PID "')"

extern const struct prometheus_metric gpu_prometheus_metrics[];
