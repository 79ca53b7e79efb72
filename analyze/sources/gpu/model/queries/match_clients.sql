-- Pairs each newly replayed client with the stored client that it is.
--
-- A client without an id is known by a descriptor that held it at one time in both replays. A client
-- with one is known by that, unless the device was removed in between: a driver that was reloaded
-- gives out the same ids again.
SELECT n.client, s.client
FROM new_stored_gpu_clients n CROSS JOIN stored_gpu_clients s USING (recording, device, client_id)
WHERE NOT EXISTS (
	SELECT 1 FROM (SELECT * FROM stored_gpu_removals UNION ALL SELECT * FROM new_stored_gpu_removals) r
	WHERE r.recording = ?1 AND r.device = n.device
		AND r.t_ns > min(n.last_ns, s.last_ns) AND r.t_ns <= max(n.first_ns, s.first_ns))
UNION ALL
SELECT n.client, s.client
FROM stored_gpu_holders sh JOIN new_stored_gpu_holders nh USING (recording, pid)
CROSS JOIN new_stored_gpu_clients n ON n.client = nh.client
CROSS JOIN stored_gpu_clients s ON s.client = sh.client
WHERE sh.recording = ?1 AND sh.last_ns >= (SELECT min(first_ns) FROM new_stored_gpu_holders)
	AND nh.first_ns <= sh.last_ns AND sh.first_ns <= nh.last_ns AND nh.start_ns IS sh.start_ns
	AND nh.fd IS sh.fd AND n.device = s.device AND (n.client_id IS NULL OR s.client_id IS NULL)
