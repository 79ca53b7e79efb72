-- Adds the missing rows of stored_gpu_engine_blocks. An engine has none in the blocks before its
-- first client was seen, nor in those of a replay that never saw it. It was idle then, at its own
-- clock if it has one, and else at the device's.
INSERT INTO stored_gpu_engine_blocks (recording, block_ns, engine_id, busy_ns, load_ns, known_ns,
	complete_ns, peak, revised, freq_hz, peak_freq_hz)
WITH missing AS MATERIALIZED (
	SELECT block_ns, end_ns, whole, engine_id, iif((
		SELECT hz FROM stored_gpu_clocks k WHERE k.recording = ?1 AND k.id = engine_id
			AND t_ns <= block_ns ORDER BY t_ns DESC LIMIT 1) IS NULL, device_id, engine_id) AS clock
	FROM stored_gpu_blocks b CROSS JOIN stored_gpu_engines e USING (recording)
	WHERE recording = ?1 AND NOT EXISTS (
		SELECT 1 FROM stored_gpu_engine_blocks x
		WHERE (x.recording, x.block_ns, x.engine_id) = (?1, b.block_ns, e.engine_id))
), clocks AS MATERIALIZED (
	SELECT block_ns, clock, total(1.0 * hz * ns) / sum(ns) AS mean_hz, max(hz) AS peak_hz FROM (
		SELECT block_ns, clock, hz, coalesce(lead(t_ns) OVER (PARTITION BY block_ns, clock
			ORDER BY t_ns), end_ns) - max(t_ns, block_ns) AS ns
		FROM (SELECT DISTINCT block_ns, end_ns, clock FROM missing)
		CROSS JOIN stored_gpu_clocks ON recording = ?1 AND id = clock AND t_ns < end_ns
			AND t_ns >= coalesce((SELECT max(t_ns) FROM stored_gpu_clocks
					      WHERE recording = ?1 AND id = clock AND t_ns <= block_ns), block_ns))
	WHERE hz > 0 GROUP BY block_ns, clock
)
SELECT ?1, block_ns, engine_id, 0, 0, end_ns - block_ns, whole * (end_ns - block_ns), 0, 0,
	mean_hz, peak_hz
FROM missing LEFT JOIN clocks USING (block_ns, clock)
