-- Makes a span of each stretch of shares in each block. It follows parts.sql.
INSERT INTO stored_gpu_spans
	(recording, block_ns, client, engine_id, from_ns, to_ns, busy_ns, peak, capacity)
SELECT ?1, block_ns, client, engine_id, min(start_ns), max(stop_ns),
	CAST(sum(iif(share > 0, (
		SELECT total(round(share * dt_ns)) FROM stored_samples
		WHERE recording = ?1 AND source = 1 AND t_ns >= start_ns AND t_ns < stop_ns), share))
	     AS INTEGER),
	coalesce(max(share), 0), 1
FROM parts WHERE (client OR share IS NULL) AND start_ns < stop_ns
GROUP BY block_ns, client, engine_id, stretch_ns
