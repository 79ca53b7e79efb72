-- The figures of each subject COMM/ENGINE for each row of `summary`: row 0 is the whole run, and
-- any other number is a phase. Every join is on a table's key, so none needs an automatic index.
-- If ?2 is 1, busy_ns stands for cycles, and only the engines that count real cycles are summed.
WITH spans AS NOT MATERIALIZED (
	SELECT client, engine_id, from_ns, to_ns, capacity, b.phase,
		iif(?2, coalesce(cycles, iif(busy_ns = 0, 0, NULL)), busy_ns) AS busy_ns
	FROM stored_gpu_spans p
	CROSS JOIN stored_gpu_blocks b USING (recording, block_ns)
	WHERE recording = ?1 AND (NOT ?2 OR engine_id IN (SELECT engine_id FROM stored_gpu_spans
		WHERE recording = ?1 AND cycles > 0 AND peak_hz IS NOT 0))
), by_phase AS MATERIALIZED (
	SELECT client, engine_id, phase AS row, sum(busy_ns + 0.0) AS busy_ns,
		sum(busy_ns * 1.0 / capacity) AS load_ns,
		sum(CASE WHEN busy_ns IS NULL THEN to_ns - from_ns ELSE 0 END) AS unknown_ns,
		min(from_ns) AS from_ns, max(to_ns) AS to_ns
	FROM (SELECT * FROM spans WHERE busy_ns IS NOT 0
	      UNION ALL
	      -- Most spans are idle. One of them says as much as all, and the others need not be sorted.
	      SELECT DISTINCT client, engine_id, NULL, NULL, 1, phase, 0 FROM spans WHERE busy_ns = 0)
	GROUP BY client, engine_id, phase
), by_row AS (
	SELECT * FROM by_phase WHERE row > 0
	UNION ALL
	SELECT client, engine_id, 0, sum(busy_ns), sum(load_ns), sum(unknown_ns), min(from_ns), max(to_ns)
	FROM by_phase GROUP BY client, engine_id
), unknown AS MATERIALIZED (
	-- Time in which several of a program's clients were unknown counts once.
	SELECT comm, engine, phase AS row, max(0, to_ns - max(from_ns, coalesce(max(to_ns) OVER (
		PARTITION BY comm, engine ORDER BY from_ns
		ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0))) AS ns
	FROM spans CROSS JOIN stored_gpu_clients USING (client)
	CROSS JOIN stored_gpu_engines USING (engine_id)
	WHERE busy_ns IS NULL
), figures AS (
	SELECT coalesce(comm, 'unknown') || '/' || engine AS subject, row,
		sum(busy_ns) AS busy_ns, sum(utilization) AS utilization,
		sum(unknown_ns) AS unknown_ns, min(is_glimpse) AS only_glimpses
	FROM (
		SELECT comm, engine, row, busy_ns,
			load_ns / (sampled_ns - unknown_ns) AS utilization, 0 AS unknown_ns,
			busy_ns IS NULL AND (first_ns = last_ns OR to_ns <= first_ns OR from_ns >= last_ns)
				AS is_glimpse
		FROM by_row CROSS JOIN stored_gpu_clients USING (client)
		CROSS JOIN stored_gpu_engines USING (engine_id)
		CROSS JOIN stored_gpu_phases p ON p.recording = ?1 AND p.phase = row
		UNION ALL
		SELECT comm, engine, 0, NULL, NULL, ns, NULL FROM unknown
		UNION ALL
		SELECT comm, engine, row, NULL, NULL, ns, NULL FROM unknown WHERE row > 0
	)
	GROUP BY subject, row
)
-- A "glimpse" is a client that was seen only once and has no known work. It costs its program one
-- interval of coverage. But it must not make a figure NULL, and a program that has only glimpses
-- gets no subject. Either would leave every gate without a verdict. The same goes for a phase that
-- has only the unknown time before a client was first seen, or after it was last seen.
SELECT subject, row, iif(only_glimpses, 0, busy_ns), iif(only_glimpses, 0, utilization), unknown_ns
FROM (SELECT *, min(only_glimpses) OVER (PARTITION BY subject) AS is_left_out FROM figures)
WHERE NOT is_left_out ORDER BY subject, row
