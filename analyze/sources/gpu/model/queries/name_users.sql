-- Names each client's likeliest user. fdinfo does not say, so this is a judgement, by the rules in
-- docs/gpu.md. They are about processes, of which each may hold several descriptors.
WITH holdings AS (
	-- Work during several of a process's holdings counts once, and work between them not at all.
	SELECT *, max(0, work_to - max(work_from, coalesce(max(work_to) OVER earlier, 0))) AS added
	FROM stored_gpu_holders WHERE recording = ?1
	WINDOW earlier AS (PARTITION BY client, pid, start_ns ORDER BY work_from
			   ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), holders AS (
	SELECT *, sum(added) OVER process AS work, min(first_ns) OVER process AS got_ns
	FROM holdings WINDOW process AS (PARTITION BY client, pid, start_ns)
), users AS MATERIALIZED (
	SELECT * FROM (
		SELECT *, first_value(is_broker) OVER best AS all_brokers,
			first_value(work) OVER best AS most_work
		FROM holders WINDOW best AS (PARTITION BY client ORDER BY is_broker, work DESC)
	) WHERE is_broker = all_brokers AND 2 * work >= most_work
), descriptors AS (
	-- Only holders are recorded, so a line of descent may have links missing. But an inherited
	-- descriptor keeps its number, which a passed one seldom does.
	SELECT *, CASE WHEN (client, parent) IN (SELECT client, pid FROM users)
			 OR first_ns <= max(last_ns) OVER elders THEN 1 ELSE 0 END AS is_inherited
	FROM users WINDOW elders AS (PARTITION BY client, fd ORDER BY start_ns, pid
				     GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), ranked AS (
	-- It was passed on: to a process that got it later, or that started after its server.
	SELECT client, pid, comm, cgroup, row_number() OVER (PARTITION BY client
		ORDER BY is_heir, got_ns DESC, start_ns DESC, pid DESC, last_ns DESC, fd) AS place
	FROM (SELECT *, max(is_inherited) OVER (PARTITION BY client, pid, start_ns) AS is_heir
	      FROM descriptors)
)
UPDATE stored_gpu_clients AS c SET pid = r.pid, comm = r.comm, cgroup = r.cgroup
FROM ranked r WHERE r.client = c.client AND r.place = 1
