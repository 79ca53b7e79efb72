-- Cuts each share at the ends of the blocks of run ?1, and moves its times to those of the intervals
-- that start in it. A part in which no interval starts has a start_ns that is not below its stop_ns.
SELECT p.*, b.block_ns,
	(SELECT min(t_ns) FROM stored_samples
	 WHERE recording = ?1 AND source = 1 AND t_ns >= max(p.from_ns, b.block_ns)) AS start_ns,
	(SELECT t_ns + dt_ns FROM stored_samples
	 WHERE recording = ?1 AND source = 1 AND t_ns >= b.block_ns
		AND t_ns < min(p.to_ns, coalesce(b.end_ns, p.to_ns))
	 ORDER BY t_ns DESC LIMIT 1) AS stop_ns
FROM temp.nvidia_shares p
CROSS JOIN stored_gpu_blocks b ON b.recording = ?1 AND b.block_ns < p.to_ns AND b.block_ns >= (
	SELECT coalesce(max(block_ns), 0) FROM stored_gpu_blocks
	WHERE recording = ?1 AND block_ns <= p.from_ns)
