-- Sums all clients' spans for every engine in every block. An engine for which no client has a span
-- was idle. This assumes that the whole block is known; if a span is not, it sets `revised`, and
-- revise_engine_blocks.sql corrects the row. Both work on the blocks from ?2 to before ?3.
INSERT INTO stored_gpu_engine_blocks
	(recording, block_ns, engine_id, busy_ns, load_ns, known_ns, complete_ns, peak, freq_hz, revised)
SELECT ?1, block_ns, engine_id, CAST(total(busy_ns) AS INTEGER), total(load_ns),
	sum(known_ns), sum(complete_ns), 0, NULL, max(is_unknown)
FROM (
	SELECT block_ns, engine_id, 0 AS busy_ns, 0 AS load_ns, end_ns - block_ns AS known_ns,
		whole * (end_ns - block_ns) AS complete_ns, 0 AS is_unknown
	FROM stored_gpu_blocks b CROSS JOIN stored_gpu_engines e USING (recording)
	WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3
	UNION ALL
	SELECT block_ns, engine_id, busy_ns, busy_ns * 1.0 / capacity, 0, 0, busy_ns IS NULL
	FROM stored_gpu_spans
	WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3 AND busy_ns IS NOT 0
)
GROUP BY block_ns, engine_id
ON CONFLICT DO UPDATE SET busy_ns = excluded.busy_ns, load_ns = excluded.load_ns,
	known_ns = excluded.known_ns, complete_ns = excluded.complete_ns,
	peak = coalesce(peak, 0), revised = revised OR excluded.revised
