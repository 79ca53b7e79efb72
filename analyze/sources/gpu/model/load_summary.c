#include "analyze/sources/gpu/model/load_summary.h"

/*
 * Each statement starts with this, which cuts the rows of @table at the phases' ends and sums them
 * for each device and each row of `summary`. ?1 is the run, ?2 the source, and ?3 `counted`.
 */
#define SUMS_OF(table)                                                                              \
	"WITH devices AS MATERIALIZED ("                                                            \
	" SELECT device, coalesce(nullif(max(driver), ''), 'unknown') AS driver"                    \
	" FROM stored_gpu_load WHERE recording = ?1 AND source = ?2 AND counted = ?3"               \
	" GROUP BY device"                                                                          \
	"), spans AS MATERIALIZED ("                                                                \
	" SELECT '' AS phase, first_ns AS from_ns, last_ns AS to_ns"                                \
	" FROM stored_recordings WHERE recording = ?1"                                              \
	" UNION ALL SELECT phase, t_ns, t_ns + dt_ns FROM stored_phases"                            \
	" WHERE recording = ?1 AND phase <> ''"                                                     \
	"), lengths AS (SELECT phase, total(to_ns - from_ns) AS span_ns FROM spans GROUP BY phase"  \
	"), parts AS ("                                                                             \
	" SELECT phase, d.device, d.driver, utilization,"                                           \
	"  min(t_ns + dt_ns, to_ns) - max(t_ns, from_ns) AS ns"                                     \
	" FROM spans CROSS JOIN devices d CROSS JOIN " table " r"                                   \
	"  ON r.recording = ?1 AND r.device = d.device AND t_ns < to_ns AND t_ns >= coalesce(("     \
	"   SELECT max(t_ns) FROM " table                                                           \
	"   WHERE recording = ?1 AND device = d.device AND t_ns <= from_ns), from_ns)"              \
	"), sums AS MATERIALIZED ("                                                                 \
	" SELECT phase, device, driver, total(utilization * ns) AS busy_ns, total(ns) AS known_ns," \
	"  total(ns) / span_ns AS share"                                                            \
	" FROM parts JOIN lengths USING (phase) WHERE ns > 0 GROUP BY phase, device) "
#define INSERT_ROWS \
	"INSERT OR IGNORE INTO stored_summary (recording, phase, subject, metric, value, unit, coverage)"

/* As for engines, a driver's devices are one subject. */
static const char add_counted[] = SUMS_OF("stored_gpu_load") INSERT_ROWS
	" SELECT ?1, phase, driver || '/device', column1,"
	"  iif(column2 = 'ns', round(total(busy_ns)), avg(busy_ns / known_ns)), column2, min(share)"
	" FROM sums CROSS JOIN (VALUES ('device_busy_ns', 'ns'), ('device_utilization', 'share'))"
	" GROUP BY phase, driver, column1";

/* Any client of the device may have caused the load, on any engine. */
#define SUSPECTS                                                                            \
	", suspects AS MATERIALIZED ("                                                      \
	" SELECT phase, device, share, busy_ns, driver AS name, 'device' AS kind FROM sums" \
	" UNION SELECT phase, device, share, NULL, coalesce(comm, 'unknown'), 'gpu'"        \
	" FROM sums JOIN stored_gpu_clients c USING (device) WHERE c.recording = ?1) "

static const char lower_coverage[] = SUMS_OF("stored_gpu_unattributed") SUSPECTS
	"UPDATE stored_summary SET coverage = max(coverage - doubt.share, 0) FROM ("
	" SELECT phase, name || '/' || engine AS subject, kind || column1 AS metric, max(share) AS share"
	" FROM suspects JOIN stored_gpu_engines e USING (device)"
	" CROSS JOIN (VALUES ('_busy_ns'), ('_utilization'), ('_cycles'))"
	" WHERE e.recording = ?1 GROUP BY 1, 2, 3) AS doubt"
	" WHERE recording = ?1 AND (stored_summary.phase, stored_summary.subject, stored_summary.metric)"
	"  = (doubt.phase, doubt.subject, doubt.metric)";

static const char lower_totals[] = SUMS_OF(
	"stored_gpu_unattributed") "UPDATE stored_gpu_totals SET coverage = max(coverage - doubt.share, 0) FROM ("
				   " SELECT engine_id, share FROM sums JOIN stored_gpu_engines e USING (device)"
				   " WHERE e.recording = ?1 AND phase = '') AS doubt"
				   " WHERE recording = ?1 AND stored_gpu_totals.engine_id = doubt.engine_id";

/*
 * A client that does only ROCm work names no engine, so it has no row whose coverage could fall.
 * The engine '?' stands for that work. It is left out below 1 % of the time, which no gate would
 * heed.
 */
static const char add_unknown_engine[] = SUMS_OF("stored_gpu_unattributed") SUSPECTS INSERT_ROWS
	" SELECT ?1, phase, name || '/?', kind || '_busy_ns', round(sum(busy_ns)), 'ns', 0"
	" FROM suspects GROUP BY phase, name, kind HAVING max(share) >= 0.01";

/* ?2 is 1 if the run has rows for whole devices. */
static const char add_rocm[] =
	"WITH users AS MATERIALIZED ("
	" SELECT t_ns AS from_ns, t_ns + dt_ns AS to_ns, coalesce(comm, 'unknown') AS comm"
	" FROM stored_gpu_keys k CROSS JOIN stored_gpu_clients USING (client)"
	" WHERE k.recording = ?1 AND key = 'kfd-vram'"
	"), uses AS (SELECT '' AS phase, comm FROM users UNION SELECT phase, comm"
	" FROM users CROSS JOIN stored_phases"
	" WHERE recording = ?1 AND t_ns < to_ns AND t_ns + dt_ns > from_ns) " INSERT_ROWS
	" SELECT ?1, phase, comm || '/?', 'gpu_busy_ns', NULL, 'ns', 0 FROM uses UNION"
	" SELECT ?1, phase, 'amdgpu/?', 'device_busy_ns', NULL, 'ns', 0 FROM uses WHERE ?2";

void gpu_load_summarize_rocm(struct import *import, bool all_clients)
{
	db_run(import->db, add_rocm, INT(import->recording), INT(all_clients));
}

void gpu_load_summarize(struct import *import, enum source_id source)
{
	struct value recording = INT(import->recording);

	db_run(import->db, add_counted, recording, INT(source), INT(true));
	if (db_int(import->db, "SELECT 1 FROM stored_gpu_unattributed WHERE recording = ? LIMIT 1",
		   recording) != 1)
		return;
	db_run(import->db, lower_coverage, recording, INT(source), INT(false));
	db_run(import->db, lower_totals, recording, INT(source), INT(false));
	db_run(import->db, add_unknown_engine, recording, INT(source), INT(false));
}
