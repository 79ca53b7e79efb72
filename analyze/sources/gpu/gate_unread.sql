-- For comparison_queries.unread. The kernel forgets a client when it is closed, so its work after
-- the last reading is lost. That is at most its latest rate until the sample that found it gone,
-- plus one job, since some drivers credit a job only when it ends.
WITH ended AS MATERIALIZED (
	SELECT client, c.device, engine, c.comm, driver, last_ns,
		-- "Latest" means the last six intervals.
		last_ns - 6 * coalesce(interval_ns, duration_ns / max(samples - 1, 1)) AS since_ns
	FROM recordings r CROSS JOIN gpu_totals t USING (recording)
	CROSS JOIN gpu_clients c USING (recording, client)
	WHERE recording = ?1 AND busy_ns > 0 AND last_ns < r.first_ns + duration_ns
), latest AS (
	SELECT e.*, u.busy_ns * 1.0 / u.dt_ns AS rate, u.dt_ns,
		lag(u.busy_ns * 1.0 / u.dt_ns) OVER in_time AS rate_before,
		lead(u.t_ns) OVER in_time IS NULL AS is_last
	FROM ended e CROSS JOIN gpu_usage u USING (client, engine)
	WHERE u.recording = ?1 AND u.t_ns >= since_ns AND u.t_ns < last_ns
	WINDOW in_time AS (PARTITION BY client, engine ORDER BY u.t_ns)
), rates AS (
	-- Whole jobs make the busy time jump up and down. Work that is ending only makes it fall.
	SELECT device, engine, comm, driver, last_ns, since_ns, avg(rate) AS mean_rate,
		max(rate * is_last) AS last_rate,
		max(0, coalesce(max((rate - rate_before) * dt_ns), 0)) AS job_ns, max(dt_ns) AS dt_ns
	FROM latest GROUP BY client, engine
), losses AS MATERIALIZED (
	SELECT (SELECT phase FROM phases p WHERE p.recording = ?1 AND p.t_ns <= last_ns
		ORDER BY p.t_ns DESC LIMIT 1) AS phase,
		coalesce(comm, 'unknown') || '/' || engine AS program,
		coalesce(driver, 'unknown') || '/' || engine AS device,
		job_ns + min(max(mean_rate, last_rate), last_rate + job_ns / dt_ns) * (
			SELECT coalesce(max(t_ns + dt_ns) - last_ns, 0) FROM gpu_device_usage d
			WHERE d.recording = ?1 AND d.device = r.device AND d.engine = r.engine
				AND d.t_ns BETWEEN since_ns AND last_ns AND d.t_ns + d.dt_ns > last_ns
		) AS lost_ns
	FROM rates r
), in_rows AS (
	SELECT * FROM losses WHERE phase IS NOT NULL
	UNION ALL SELECT '', program, device, lost_ns FROM losses
), sums AS (
	SELECT phase, program AS subject, 'gpu_busy_ns' AS metric, total(lost_ns) AS lost_ns
	FROM in_rows GROUP BY 1, 2
	UNION ALL
	SELECT phase, device, 'device_busy_ns', total(lost_ns) FROM in_rows GROUP BY 1, 2
)
SELECT phase, subject, metric, unit, lost_ns / value
FROM sums CROSS JOIN summary USING (phase, subject, metric) WHERE recording = ?1 AND value > 0
