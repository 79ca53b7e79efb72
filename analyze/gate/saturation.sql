-- The middle of a query. Before it stands "WITH samples AS (...),", and after it a SELECT; both come
-- from a module's struct comparison_queries. ?1 is the run, and ?2 the utilization that is saturated.

-- The run's summary. A subject's engine is the part after its last slash.
figures AS (
	SELECT *, substr(subject, length(rtrim(subject, replace(subject, '/', ''))) + 1) AS engine
	FROM summary WHERE recording = ?1
),
seconds AS (
	SELECT (SELECT phase FROM phases p WHERE p.recording = ?1 AND p.t_ns <= s.t_ns
		ORDER BY p.t_ns DESC LIMIT 1) AS phase,
		device, engine, total(utilization * dt_ns) AS busy_ns, total(dt_ns) AS dt_ns
	FROM samples s GROUP BY t_ns / 1000000000, device, engine, 1
),
sums AS MATERIALIZED (
	SELECT phase, device, engine, total(busy_ns) AS busy_ns,
		total(busy_ns * (busy_ns >= ?2 * dt_ns)) AS saturated_ns
	FROM seconds WHERE busy_ns > 0 GROUP BY phase, device, engine
),
-- The share of its work that an engine did in saturated seconds, in each phase and in the whole run
-- (phase ''). Of several devices' engines with one name, the highest share counts.
saturation AS MATERIALIZED (
	SELECT phase, engine, max(share) AS share FROM (
		SELECT phase, engine, total(saturated_ns) / total(busy_ns) AS share
		FROM (SELECT * FROM sums UNION ALL SELECT '', device, engine, busy_ns, saturated_ns FROM sums)
		GROUP BY phase, device, engine)
	GROUP BY phase, engine
)
