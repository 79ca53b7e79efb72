-- For comparison_queries.clocks: each engine's mean clock, weighted by its busy time, in each phase
-- and in the whole run. It is given only if it is known for at least half of the work.
--
-- The LIMIT keeps SQLite from computing the columns of a sample again for each use.
WITH samples AS (
	SELECT u.t_ns, engine, u.busy_ns, u.freq_hz
	FROM (SELECT device, engine FROM gpu_device_usage_by_minute WHERE recording = ?1
	      GROUP BY device, engine HAVING max(busy_ns) > 0 AND max(freq_hz) > 0)
	CROSS JOIN gpu_device_usage u USING (device, engine) WHERE recording = ?1 LIMIT -1
), by_phase AS MATERIALIZED (
	SELECT (SELECT phase FROM phases p WHERE p.recording = ?1 AND p.t_ns <= u.t_ns
		ORDER BY p.t_ns DESC LIMIT 1) AS phase, engine,
		total(busy_ns * 1.0 * freq_hz) AS product,
		total(busy_ns * (freq_hz > 0)) AS clocked_ns, total(busy_ns) AS busy_ns
	FROM samples u WHERE busy_ns > 0 GROUP BY 1, engine
)
SELECT phase, engine, sum(product) / sum(clocked_ns)
FROM (SELECT * FROM by_phase WHERE phase IS NOT NULL
      UNION ALL SELECT '', engine, product, clocked_ns, busy_ns FROM by_phase)
GROUP BY phase, engine HAVING 2 * sum(clocked_ns) >= sum(busy_ns)
