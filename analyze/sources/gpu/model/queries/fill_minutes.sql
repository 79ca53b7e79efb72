-- Sums each client's spans for each engine and minute, for gpu_usage_by_minute.
--
-- Here and in the other queries, amounts are summed as reals, because an integer sum that
-- overflowed on absurd counters would fail the import. Reals are exact up to 104 days of work.
INSERT INTO stored_gpu_minutes
SELECT recording, min(from_ns),
	coalesce(sum(CASE WHEN busy_ns IS NOT NULL THEN to_ns - from_ns END), sum(to_ns - from_ns)),
	client, engine_id,
	CAST(sum(busy_ns + 0.0) AS INTEGER),
	sum(busy_ns * 1.0 / capacity) / sum(CASE WHEN busy_ns IS NOT NULL THEN to_ns - from_ns END),
	CAST(sum(cycles + 0.0) AS INTEGER),
	sum(CASE peak_hz WHEN 0 THEN busy_ns * 1.0 ELSE cycles * 1e9 / peak_hz END / capacity)
		/ sum(CASE WHEN cycles IS NOT NULL THEN to_ns - from_ns END),
	max(CASE WHEN busy_ns IS NOT NULL THEN peak END)
FROM stored_gpu_spans
WHERE recording = ?1 AND (busy_ns IS NOT NULL OR cycles IS NOT NULL)
GROUP BY block_ns / 60000000000, client, engine_id
