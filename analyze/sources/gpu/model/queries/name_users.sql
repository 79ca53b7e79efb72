-- Names the process that most likely used each client. fdinfo does not say, so this applies the
-- four rules under "Clients and their users" in docs/gpu.md. The rules judge processes, and a
-- process may have held the client through several descriptors. A "holding" is one of those.
WITH shared AS (
	-- A client with one holding needs none of the rules, and is left to name_sole_users.sql.
	SELECT client FROM stored_gpu_holders WHERE recording = ?1 GROUP BY client HAVING count(*) > 1
), holdings AS (
	-- `added` is the client's work during this holding that no earlier holding of the same
	-- process has counted. Work between two holdings is not counted at all.
	SELECT *, max(0, work_to - max(work_from, coalesce(max(work_to) OVER earlier, 0))) AS added
	FROM stored_gpu_holders WHERE recording = ?1 AND client IN shared
	WINDOW earlier AS (PARTITION BY client, pid, start_ns ORDER BY work_from
			   ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), holders AS (
	SELECT *, sum(added) OVER process AS work, min(first_ns) OVER process AS got_ns
	FROM holdings WINDOW process AS (PARTITION BY client, pid, start_ns)
), users AS MATERIALIZED (
	-- Rules 1 and 2: leave out brokers such as logind, and those that saw little work.
	SELECT * FROM (
		SELECT *, first_value(is_broker) OVER best AS all_brokers,
			first_value(work) OVER best AS most_work
		FROM holders WINDOW best AS (PARTITION BY client ORDER BY is_broker, work DESC)
	) WHERE is_broker = all_brokers AND 2 * work >= most_work
), descriptors AS (
	-- Rule 3. A process inherited the client if its parent holds it too. But only holders are
	-- recorded, so the parent may be missing. An inherited descriptor keeps its number, which a
	-- passed one seldom does, so it also counts if an older process held the same number.
	SELECT *, CASE WHEN (client, parent) IN (SELECT client, pid FROM users)
			 OR first_ns <= max(last_ns) OVER elders THEN 1 ELSE 0 END AS is_inherited
	FROM users WINDOW elders AS (PARTITION BY client, fd ORDER BY start_ns, pid
				     GROUPS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
), ranked AS (
	-- Rule 4. The client was passed to the process that got it last. If several got it at once,
	-- it was passed to the youngest, since a program starts after its server.
	SELECT client, pid, comm, cgroup, container, pod, row_number() OVER (PARTITION BY client
		ORDER BY is_heir, got_ns DESC, start_ns DESC, pid DESC, last_ns DESC, fd) AS place
	FROM (SELECT *, max(is_inherited) OVER (PARTITION BY client, pid, start_ns) AS is_heir
	      FROM descriptors)
)
UPDATE stored_gpu_clients AS c
SET pid = r.pid, comm = r.comm, cgroup = r.cgroup, container = r.container, pod = r.pod
FROM ranked r WHERE r.client = c.client AND r.place = 1
