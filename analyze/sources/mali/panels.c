/* What `top` shows of a Mali GPU's hardware counters. */
#include "analyze/sources/mali/panels.h"

/* The queues' and units' shares are of the cycles in which the GPU was active, not of the time. */
#define MAIN_METRICS                                                                             \
	"metric IN ('gpu_utilization', 'shader_core_utilization', 'fragment_queue_utilization'," \
	" 'non_fragment_queue_utilization', 'external_read_bytes_per_s',"                        \
	" 'external_write_bytes_per_s', 'pixels_per_s', 'cycles_per_pixel', 'overdraw')"

/* clang-format off */
static const char metrics[] =
	"SELECT json_array(device, metric), title, device, sum(numerator * share) / sum(denominator * share),"
	"  d.unit, iif(estimated, '~', NULL)"
	" FROM mali_metric_definitions d LEFT JOIN (SELECT *, 1.0 * " OVERLAP " / dt_ns AS share FROM mali_metrics"
	"  WHERE" SAMPLED "AND " MAIN_METRICS ") USING (recording, device, metric)"
	" WHERE recording = ?1 AND " MAIN_METRICS " GROUP BY device, metric"
	" ORDER BY device, instr('gpu core memory queue content', category), metric";

static const char history[] =
	"SELECT json_array(device, metric), t_ns, dt_ns, value FROM mali_metrics WHERE" SAMPLED "AND " MAIN_METRICS;

static const struct panel panels[] = {
	{ 150, metrics,
	  { { "Mali counters" }, { "GPU", .spare = 5 }, { "Value", .has_unit = true, .has_mark = true } },
	  history, .brief = 4 },
	{ 0 },
};
/* clang-format on */

const struct top_offer mali_top = { panels };
