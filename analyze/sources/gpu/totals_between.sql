-- Each client's work on each engine of run ?1, in the intervals that start from ?2 to before ?3.
-- ?4 is the length of time that coverage is a share of. This is the one definition of those figures:
-- an import stores its result for the whole run as gpu_totals, and a report asks it for a window.
--
-- Blocks that lie wholly in the window have their sums in stored_gpu_spans. Only the work in the
-- two blocks at its ends has to be added up sample by sample.
WITH ends AS MATERIALIZED (
	-- The window, moved to the starts and ends of intervals.
	SELECT (SELECT min(t_ns) FROM stored_samples
		WHERE recording = ?1 AND source = 1 AND t_ns >= ?2) AS start_ns,
	       (SELECT t_ns + dt_ns FROM stored_samples
		WHERE recording = ?1 AND source = 1 AND t_ns < ?3 ORDER BY t_ns DESC LIMIT 1) AS stop_ns
), blocks AS MATERIALIZED (
	SELECT block_ns, max(block_ns, start_ns) AS start_ns, min(end_ns, stop_ns) AS stop_ns, has_own,
		block_ns >= start_ns AND end_ns <= stop_ns AS is_inside
	FROM ends CROSS JOIN stored_gpu_blocks
	WHERE recording = ?1 AND block_ns < stop_ns AND end_ns > start_ns AND start_ns < stop_ns
), sampled AS MATERIALIZED (
	SELECT sum(stop_ns - start_ns) AS sampled_ns,
		sum((stop_ns - start_ns) * has_own) AS job_visible_ns FROM blocks
), spans AS NOT MATERIALIZED (
	SELECT *, busy_ns IS 0 AND coalesce(cycles, 0) = 0 AS is_idle
	FROM blocks b CROSS JOIN stored_gpu_spans s ON s.recording = ?1 AND s.block_ns = b.block_ns
	WHERE from_ns < stop_ns AND to_ns > start_ns
), parts AS (
	SELECT client, engine_id, busy_ns * is_inside AS busy_ns, cycles * is_inside AS cycles, capacity,
		iif(busy_ns IS NULL, min(to_ns, stop_ns) - max(from_ns, start_ns), 0) AS unknown_ns
	FROM spans WHERE NOT is_idle
	UNION ALL
	-- Most spans are idle. One of them says as much as all, and the others need not be sorted.
	SELECT DISTINCT client, engine_id, 0, cycles, 1, 0 FROM spans WHERE is_idle
	UNION ALL
	-- The capacity allows for late reads, as that of a span does.
	SELECT w.client, w.engine_id, nullif(total(w.busy_ns), 0), nullif(total(w.cycles), 0),
		t.capacity + total(extra_ns - dt_ns * (t.capacity - 1.0)) / (stop_ns - start_ns), 0
	FROM blocks
	CROSS JOIN stored_gpu_all_work w ON w.recording = ?1 AND w.t_ns >= start_ns AND w.t_ns < stop_ns
	CROSS JOIN stored_gpu_totals t
		ON t.recording = ?1 AND t.client = w.client AND t.engine_id = w.engine_id
	WHERE NOT is_inside GROUP BY block_ns, w.client, w.engine_id
)
SELECT client, engine_id, busy_ns, cycles, load_ns, load_ns / (sampled_ns - unknown_ns) AS utilization,
	(busy_ns IS NOT NULL) * max(0, job_visible_ns - unknown_ns) * 1.0 / ?4 AS coverage
FROM sampled CROSS JOIN (
	SELECT client, engine_id,
		CAST(sum(busy_ns + 0.0) AS INTEGER) AS busy_ns,
		CAST(sum(cycles + 0.0) AS INTEGER) AS cycles,
		sum(busy_ns * 1.0 / capacity) AS load_ns, sum(unknown_ns) AS unknown_ns
	FROM parts GROUP BY client, engine_id
)
