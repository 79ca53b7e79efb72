-- What each process did on each GPU of run ?1, from ?2 to before ?3. Processes that held the GPU for
-- less than ?4 are left out. A process is named by its first client, and its rows come together:
-- the one that describes it, then its memory, then its work, each in order of time. history.c names
-- the kinds of row and their columns.
--
-- Sorting is what costs, so most rows are dropped before it:
--
-- * A life is cut into at most ?5 steps of whole seconds. Each step gets the memory levels that hold
--   at one instant in it, and a level that holds at none is dropped. The instant varies from step to
--   step. If it did not, memory that cycles about once a step would seem to drift.
-- * A level with active buffers is kept anyway, unless it is far shorter than a step.
-- * A client's idle minutes come from one engine. They say only that its work is known.
WITH processes AS MATERIALIZED (
	SELECT min(client) AS process, max(client) AS last_client, device, pid, comm, driver,
		max(min(first_ns), ?2) AS from_ns, min(max(last_ns), ?3) AS to_ns,
		((min(max(last_ns), ?3) - max(min(first_ns), ?2)) / ?5 / 1000000000 + 1) * 1000000000
			AS step_ns
	FROM gpu_clients WHERE recording = ?1 GROUP BY pid, device, comm
	HAVING max(last_ns) - min(first_ns) >= ?4 AND from_ns < to_ns
), members AS MATERIALIZED (
	SELECT client, process, from_ns, step_ns,
		(SELECT engine FROM gpu_totals t WHERE t.recording = ?1 AND t.client = c.client
		 ORDER BY busy_ns DESC LIMIT 1) AS main_engine
	FROM gpu_clients c CROSS JOIN processes p
	WHERE recording = ?1 AND c.pid IS p.pid AND c.device IS p.device AND c.comm IS p.comm
), levels AS (
	SELECT *, t_ns - from_ns AS a, t_ns + dt_ns - from_ns AS b
	FROM gpu_memory CROSS JOIN members USING (client)
	WHERE recording = ?1 AND t_ns < ?3 AND t_ns + dt_ns > ?2 AND EXISTS (SELECT * FROM processes)
), stepped AS (
	SELECT *,
		(a + (a / step_ns) * (a / step_ns) * 7919 % 1009 * (step_ns / 1009)) / step_ns AS first_step,
		(b + (b / step_ns) * (b / step_ns) * 7919 % 1009 * (step_ns / 1009)) / step_ns AS end_step
	FROM levels
)
SELECT process, 0 AS kind, from_ns AS t_ns, to_ns - from_ns AS dt_ns,
	step_ns, last_client, pid, comm, device, driver, NULL, NULL
FROM processes
UNION ALL
SELECT process, 1, t_ns, dt_ns,
	first_step, end_step, total_bytes, resident_bytes, shared_bytes, active_bytes, purgeable_bytes,
	region
FROM stepped WHERE first_step < end_step OR active_bytes > 0 AND dt_ns >= step_ns / 16
UNION ALL
SELECT process, 2, t_ns, dt_ns, utilization, peak_utilization, busy_ns, NULL, NULL, NULL, NULL, NULL
FROM gpu_usage_by_minute CROSS JOIN members USING (client)
WHERE recording = ?1 AND t_ns < ?3 AND t_ns + dt_ns > ?2 AND EXISTS (SELECT * FROM processes)
	AND (busy_ns > 0 OR busy_ns = 0 AND engine = main_engine)
ORDER BY process, kind, t_ns
