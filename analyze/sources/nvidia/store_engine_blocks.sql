-- Stores each engine's peak and clock in each block. It follows parts.sql.
INSERT INTO stored_gpu_engine_blocks (recording, block_ns, engine_id, peak, freq_hz, peak_freq_hz)
SELECT ?1, block_ns, engine_id, coalesce(max(share), 0),
	sum(hz * (stop_ns - start_ns)) / total(iif(hz IS NULL, 0, stop_ns - start_ns)), max(peak_hz)
FROM parts WHERE NOT client AND start_ns < stop_ns
GROUP BY block_ns, engine_id
