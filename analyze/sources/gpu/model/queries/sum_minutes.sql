-- Sums each client's spans for each engine and minute, for gpu_usage_by_minute. The minutes are
-- those from ?2 to before ?3.
--
-- Here and in the other queries, amounts are summed as reals, because an integer sum that
-- overflowed on absurd counters would fail the import. Reals are exact up to 104 days of work.
SELECT recording, min(from_ns) AS t_ns,
	coalesce(sum(CASE WHEN busy_ns IS NOT NULL THEN to_ns - from_ns END), sum(to_ns - from_ns))
		AS dt_ns,
	client, engine_id,
	CAST(sum(busy_ns + 0.0) AS INTEGER) AS busy_ns,
	sum(busy_ns * 1.0 / capacity) / sum(CASE WHEN busy_ns IS NOT NULL THEN to_ns - from_ns END)
		AS utilization,
	CAST(sum(cycles + 0.0) AS INTEGER) AS cycles,
	sum(CASE peak_hz WHEN 0 THEN busy_ns * 1.0 ELSE cycles * 1e9 / peak_hz END / capacity)
		/ sum(CASE WHEN cycles IS NOT NULL THEN to_ns - from_ns END) AS peak_share,
	max(CASE WHEN busy_ns IS NOT NULL THEN peak END) AS peak
FROM stored_gpu_spans
WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3 AND (busy_ns IS NOT NULL OR cycles IS NOT NULL)
GROUP BY block_ns / 60000000000, client, engine_id
