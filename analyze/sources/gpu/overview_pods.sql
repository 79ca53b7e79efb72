-- The pods of run ?1, as a ranking. The figures are those of "GPU hours by pod" in docs/cookbook.md.
WITH clients AS (
	SELECT client, device, first_ns, last_ns, coalesce(pod, container) AS owner,
		printf('%020d', (SELECT max(busy_ns) FROM gpu_totals WHERE recording = ?1 AND client = c.client))
		|| comm AS ranked_comm -- the greatest of these has the name of the busiest client
	FROM gpu_clients c WHERE recording = ?1 AND owner NOT NULL
), lives AS ( -- each client's life, less the part that the pod's earlier clients cover
	SELECT *, max(0, last_ns - max(first_ns, coalesce(max(last_ns) OVER (
		PARTITION BY owner, device ORDER BY first_ns
		ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0))) AS ns
	FROM clients
), held AS (
	SELECT owner, device, sum(ns) AS held_ns, min(first_ns) AS from_ns, max(last_ns) AS to_ns,
		max(ranked_comm) AS ranked_comm
	FROM lives GROUP BY 1, 2
), engines AS (
	SELECT owner, c.device, sum(1.0 * busy_ns / capacity) AS ns
	FROM clients c CROSS JOIN gpu_totals t ON t.recording = ?1 AND t.client = c.client
	GROUP BY 1, 2, engine
), gpus AS (
	SELECT owner, ranked_comm, held_ns, busy_ns,
		(SELECT total(utilization * dt_ns) FROM gpu_unattributed_load u
		 WHERE u.recording = ?1 AND u.device = h.device AND t_ns >= from_ns AND t_ns < to_ns)
		AS unexplained_ns
	FROM held h LEFT JOIN (SELECT owner, device, max(ns) AS busy_ns FROM engines GROUP BY 1, 2)
		USING (owner, device)
)
SELECT owner, '', substr(max(ranked_comm), 21), sum(held_ns),
	iif(count(busy_ns) = count(*) AND sum(unexplained_ns) <= sum(busy_ns) / 10, sum(busy_ns), NULL),
	NULL
FROM gpus GROUP BY owner
