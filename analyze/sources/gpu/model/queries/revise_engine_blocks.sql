-- Corrects the blocks in which a client was unknown, or work was assigned to an interval that had
-- already passed. Their known time and their peak can only be found by visiting each sample. The
-- result equals sums over gpu_device_usage, but that view is slower: it searches the block's
-- unknown spans again for each sample.
UPDATE stored_gpu_engine_blocks AS b
SET (known_ns, complete_ns, peak) = (
	WITH unknown AS ( -- each unknown span, without the part that earlier ones cover
		SELECT max(from_ns, coalesce(max(to_ns) OVER earlier, 0)) AS from_ns, to_ns
		FROM stored_gpu_spans INDEXED BY stored_gpu_unknown_spans
		WHERE recording = ?1 AND block_ns = b.block_ns AND engine_id = b.engine_id
			AND busy_ns IS NULL
		WINDOW earlier AS (ORDER BY from_ns ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
	), loads AS NOT MATERIALIZED (
		SELECT t_ns, dt_ns, load FROM stored_gpu_engine_work
		WHERE recording = ?1 AND engine_id = b.engine_id
	), lost AS (
		SELECT (SELECT coalesce(sum(max(to_ns - from_ns, 0)), 0) FROM unknown) AS partly_ns,
			coalesce(sum(dt_ns) FILTER (WHERE load IS NULL), 0) AS wholly_ns
		FROM unknown CROSS JOIN loads ON t_ns >= from_ns AND t_ns < to_ns
	)
	SELECT b.known_ns - wholly_ns, whole * (b.known_ns - partly_ns),
		coalesce((SELECT max(load) FROM loads WHERE t_ns >= b.block_ns AND t_ns < end_ns),
			 CASE WHEN wholly_ns < b.known_ns THEN 0.0 END)
	FROM lost CROSS JOIN stored_gpu_blocks k ON k.recording = ?1 AND k.block_ns = b.block_ns
)
WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3 AND revised
