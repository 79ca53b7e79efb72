/* What `top` shows of GPUs: the devices, their engines, and their users by process or by cgroup. */
#include "analyze/sources/gpu/panels.h"

/* The highest of the device's sensors whose names fit. Some are read only once a second. */
#define SENSOR(names) "(SELECT max(number) FROM levels WHERE device = d.device AND (" names "))"

/* clang-format off */
#define ENGINES \
	"SELECT device, engine, " MEAN("utilization") " AS busy, min(complete) AS complete," \
	" " MEAN("freq_hz") " AS freq_hz, device IN (SELECT device FROM gpu_usage WHERE" SAMPLED "AND estimated)" \
	" AS estimated FROM gpu_device_usage WHERE" SAMPLED "GROUP BY device, engine"
#define ENGINE_MARK(complete, estimated) "CASE WHEN NOT " complete " THEN '≥' WHEN " estimated " THEN '~' END"

/* A device that reports no load of its own is as busy as its busiest engine. */
static const char devices[] =
	"WITH engines AS (" ENGINES "),"
	" own AS (SELECT device, " MEAN("utilization") " AS busy, max(estimated) AS estimated"
	"  FROM gpu_device_load WHERE" DURING "GROUP BY device),"
	" levels AS MATERIALIZED (SELECT device, name, value, number, max(t_ns) FROM sensors"
	"  WHERE" LATEST "AND device NOT NULL GROUP BY device, name)"
	" SELECT device, device, coalesce(own.busy, (SELECT max(busy) FROM engines WHERE device = d.device)),"
	"  iif(own.busy NOT NULL, iif(own.estimated, '~', NULL),"
	"   (SELECT " ENGINE_MARK("min(complete)", "max(estimated)") " FROM engines WHERE device = d.device)),"
	"  coalesce(" SENSOR("name = 'frequency'") ", (SELECT max(freq_hz) FROM engines WHERE device = d.device)),"
	"  coalesce(" SENSOR("name = 'power1'") ", " SENSOR("name = 'power1_average'") ", " SENSOR("name GLOB 'power[0-9]'") "),"
	"  " SENSOR("name GLOB 'temperature[0-9]' OR name GLOB 'temperature[0-9][0-9]'") ","
	"  " SENSOR("name IN ('vram_used', 'memory_used')") ","
	"  (SELECT group_concat(DISTINCT reason) FROM gpu_throttling WHERE" DURING "AND device = d.device),"
	"  (SELECT max(utilization) FROM gpu_unattributed_load WHERE" LATEST "AND device = d.device), '~',"
	"  (SELECT 'asleep' FROM levels WHERE device = d.device AND name = 'runtime_status' AND value = 'suspended'),"
	"  driver, model"
	" FROM (SELECT device, max(driver) AS driver, max(model) AS model FROM ("
	"  SELECT device, driver, model FROM gpu_devices WHERE recording = ?1 UNION ALL"
	"  SELECT device, driver, NULL FROM gpu_clients WHERE recording = ?1 AND first_ns <= ?3 AND last_ns >= ?2)"
	"  GROUP BY device) d LEFT JOIN own USING (device) ORDER BY device";

static const char device_history[] =
	"SELECT device, t_ns, dt_ns, utilization FROM gpu_device_load WHERE" DURING
	" UNION ALL SELECT device, t_ns, dt_ns, max(utilization) FROM gpu_device_usage WHERE" SAMPLED
	" AND device NOT IN (SELECT device FROM gpu_device_load WHERE" DURING ") GROUP BY device, t_ns";

static const char engines[] =
	"SELECT json_array(device, engine), engine, device, busy, " ENGINE_MARK("complete", "estimated") ","
	" freq_hz FROM (" ENGINES ")";

static const char engine_history[] =
	"SELECT json_array(device, engine), t_ns, dt_ns, utilization FROM gpu_device_usage WHERE" SAMPLED;

/*
 * The clients of the moment are put into groups, each on one device. A group's busy share of an
 * engine is taken over the whole moment, also if a client came or went in it. It is a lower bound
 * where a client's work is known for less time than the client was there.
 */
#define USERS(group, columns) \
	"WITH clients AS MATERIALIZED (SELECT client, json_array(" group ", device) AS user, pid, comm, device," \
	"   cgroup, min(last_ns, ?3) - max(first_ns, ?2) AS present_ns, reports" \
	"  FROM gpu_clients WHERE recording = ?1 AND first_ns <= ?3 AND last_ns >= ?2)," \
	" work AS MATERIALIZED (SELECT client, engine, sum(utilization * " OVERLAP ") / (?3 - ?2) AS busy," \
	"   sum(iif(utilization IS NULL, 0, " OVERLAP ")) AS known_ns, max(estimated) AS estimated" \
	"  FROM gpu_usage WHERE" SAMPLED "GROUP BY client, engine)," \
	" shares AS MATERIALIZED (SELECT user, engine, sum(busy) AS busy, max(estimated) AS estimated," \
	"   max(coalesce(known_ns, 0) < present_ns) AS is_partial" \
	"  FROM clients LEFT JOIN work USING (client) GROUP BY user, engine)," \
	" memory AS (SELECT user, sum(bytes) AS bytes FROM (SELECT client, max(t_ns)," \
	"   coalesce(resident_bytes, total_bytes) AS bytes FROM gpu_memory WHERE" AT_END "GROUP BY client, region)" \
	"  JOIN clients USING (client) GROUP BY user)," \
	" cpu AS MATERIALIZED (SELECT pid, " MEAN("1.0 * cpu_ns / dt_ns") " AS cpu FROM process_usage" \
	"  WHERE" DURING "GROUP BY pid)," \
	" users AS (SELECT user, max(busy) AS busy, CASE WHEN max(is_partial) THEN '≥'" \
	"   WHEN max(estimated) THEN '~' END AS mark FROM shares GROUP BY user)" \
	" SELECT user, " columns ", s.engine, s.busy, u.mark" \
	" FROM (SELECT *, count(DISTINCT pid) AS processes FROM clients GROUP BY user) c JOIN users u USING (user)" \
	" LEFT JOIN memory m USING (user) JOIN shares s USING (user) ORDER BY m.bytes DESC, pid, user"

static const char processes[] = USERS("pid, comm",
	"pid, comm, device, u.busy, u.mark, m.bytes, (SELECT cpu FROM cpu WHERE pid = c.pid), cgroup");

static const char cgroups[] = USERS("cgroup",
	"coalesce(cgroup, '?'), processes, device, u.busy, u.mark, m.bytes");

#define BUSY { "Busy", AS_SHARE, .sort_key = 'P', .has_mark = true }
#define MEMORY { "Memory", AS_SIZE, .sort_key = 'M' }
#define EACH_ENGINE { "engine", AS_SHARE, .spare = 2, .has_mark = true, .is_many = true }

static const struct panel panels[] = {
	{ 100, devices,
	  { { "GPU" },
	    { "Load", AS_SHARE, .has_mark = true },
	    { "Clock", AS_FREQUENCY, .spare = 1 },
	    { "Power", AS_POWER, .spare = 2, .is_optional = true },
	    { "Temp", AS_TEMPERATURE, .spare = 3, .is_optional = true },
	    { "Memory", AS_SIZE, .spare = 5, .is_optional = true },
	    { "Throttled", .is_optional = true, .is_alert = true },
	    { "No client", AS_SHARE, .is_optional = true, .has_mark = true },
	    { "State", .spare = 1, .is_optional = true },
	    { "Driver", .spare = 6 },
	    { "Model", .spare = 7, .is_optional = true } },
	  device_history, .brief = 8 },
	{ 110, engines,
	  { { "Engine" },
	    { "GPU" },
	    { "Busy", AS_SHARE, .has_mark = true },
	    { "Clock", AS_FREQUENCY, .spare = 1, .is_optional = true } },
	  engine_history, .sorted_by = "Busy", .brief = 2 },
	{ 120, processes,
	  { { "PID", AS_COUNT, .sort_key = 'N' },
	    { "Command" },
	    { "GPU", .spare = 1 },
	    BUSY,
	    MEMORY,
	    { "CPU", AS_SHARE, .spare = 3, .is_optional = true },
	    { "Cgroup", .spare = 8, .is_optional = true },
	    EACH_ENGINE },
	  .sorted_by = "Busy", .brief = 5, .is_main = true },
	{ 121, cgroups,
	  { { "Cgroup" }, { "Procs", AS_NUMBER, .spare = 3 }, { "GPU", .spare = 1 }, BUSY, MEMORY, EACH_ENGINE },
	  .sorted_by = "Busy", .brief = 5, .toggle_key = 'c' },
	{ 0 },
};
/* clang-format on */

const struct top_offer gpu_top = { panels };
