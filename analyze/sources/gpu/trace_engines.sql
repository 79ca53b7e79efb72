-- The load of each engine, as a struct trace_query. Most engines are idle most of the time, so a
-- minute that is known to be idle throughout gives one row, and its samples are not read.
WITH minutes AS (
	SELECT device, engine, t_ns, dt_ns, busy_ns,
		lead(t_ns) OVER (PARTITION BY device, engine ORDER BY t_ns) AS next_ns
	FROM gpu_device_usage_by_minute WHERE recording = ?1
), idle AS (
	SELECT device, engine, t_ns, dt_ns FROM minutes
	WHERE busy_ns = 0 AND t_ns + dt_ns = next_ns AND t_ns >= ?2 AND next_ns <= ?3
	UNION ALL
	-- Each engine starts with an idle time of no length. Any one sample lists the engines.
	SELECT device, engine, ?2, 0 FROM gpu_device_usage WHERE recording = ?1 AND t_ns = (
		SELECT t_ns FROM gpu_device_usage WHERE recording = ?1 AND t_ns >= ?2 LIMIT 1)
), parts AS MATERIALIZED (
	-- The samples have to be read from the end of each idle time to next_ns.
	SELECT *, printf('GPU %s %s busy', device, engine) AS name,
		lead(t_ns, 1, ?3) OVER (PARTITION BY device, engine ORDER BY t_ns, dt_ns) AS next_ns
	FROM idle
)
SELECT t_ns, dt_ns, 0.0, '%', name FROM parts WHERE dt_ns > 0
UNION ALL
SELECT u.t_ns, u.dt_ns, utilization * 100, '%', name
FROM parts p CROSS JOIN gpu_device_usage u USING (device, engine)
WHERE recording = ?1 AND u.t_ns >= p.t_ns + p.dt_ns AND u.t_ns < p.next_ns
ORDER BY 1
