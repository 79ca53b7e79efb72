-- The figures of each subject DRIVER/ENGINE for each row of `summary`: row 0 is the whole run, and
-- any other number is a phase. If a driver has several devices, their busy times are added and
-- their utilizations are averaged.
-- If ?2 is 1, busy_ns stands for cycles, and only the engines that count real cycles are summed.
WITH block_cycles AS MATERIALIZED (
	SELECT block_ns, engine_id, total(cycles) AS cycles,
		total((to_ns - from_ns) * (cycles IS NULL AND busy_ns > 0)) AS uncounted_ns
	FROM stored_gpu_spans WHERE ?2 AND recording = ?1 AND peak_hz IS NOT 0
	GROUP BY block_ns, engine_id
), by_phase AS MATERIALIZED (
	SELECT engine_id, phase AS row, total(iif(?2, cycles, busy_ns)) AS busy_ns,
		total(load_ns) AS load_ns, sum(known_ns) AS known_ns,
		sum(end_ns - block_ns - max(complete_ns - coalesce(uncounted_ns, 0), 0)) AS doubtful_ns
	FROM stored_gpu_blocks CROSS JOIN stored_gpu_engine_blocks USING (recording, block_ns)
	LEFT JOIN block_cycles USING (block_ns, engine_id)
	WHERE recording = ?1
		AND (NOT ?2 OR engine_id IN (SELECT engine_id FROM block_cycles WHERE cycles > 0))
	GROUP BY engine_id, phase
), by_row AS (
	SELECT * FROM by_phase WHERE row > 0
	UNION ALL
	SELECT engine_id, 0, sum(busy_ns), sum(load_ns), sum(known_ns), sum(doubtful_ns)
	FROM by_phase GROUP BY engine_id
)
SELECT coalesce(driver, 'unknown') || '/' || engine AS subject, row,
	sum(CASE WHEN known_ns THEN busy_ns END), avg(load_ns / known_ns), max(doubtful_ns)
FROM by_row CROSS JOIN stored_gpu_engines USING (engine_id)
GROUP BY subject, row ORDER BY subject
