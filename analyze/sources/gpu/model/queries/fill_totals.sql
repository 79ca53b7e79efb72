-- Sums each client's spans for each engine, for gpu_totals. ?2 is the time that was sampled, ?3 is
-- the part of it in which all of the job's processes were visible, and ?4 is the run's duration.
UPDATE stored_gpu_totals AS t
SET busy_ns = s.busy_ns, cycles = s.cycles, utilization = s.load_ns / (?2 - s.unknown_ns),
	coverage = (s.busy_ns IS NOT NULL) * max(0, ?3 - s.unknown_ns) * 1.0 / ?4
FROM (
	SELECT client, engine_id,
		CAST(sum(busy_ns + 0.0) AS INTEGER) AS busy_ns,
		CAST(sum(cycles + 0.0) AS INTEGER) AS cycles,
		sum(busy_ns * 1.0 / capacity) AS load_ns,
		sum(CASE WHEN busy_ns IS NULL THEN to_ns - from_ns ELSE 0 END) AS unknown_ns
	FROM stored_gpu_spans WHERE recording = ?1 GROUP BY client, engine_id
) s
WHERE t.recording = ?1 AND t.client = s.client AND t.engine_id = s.engine_id
