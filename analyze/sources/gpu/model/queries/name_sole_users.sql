-- Names the process of each client that was held only once, as most are. name_users.sql has the
-- rules for the others.
UPDATE stored_gpu_clients AS c
SET pid = h.pid, comm = h.comm, cgroup = h.cgroup, container = h.container, pod = h.pod
FROM (SELECT client, pid, comm, cgroup, container, pod FROM stored_gpu_holders WHERE recording = ?1
      GROUP BY client HAVING count(*) = 1 AND work_to NOT NULL) h
WHERE h.client = c.client
