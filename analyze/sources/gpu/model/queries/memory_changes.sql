-- Lists the changes in the memory of each subject COMM/REGION, in order of time. Each stored level
-- gives two: a rise at its start, and an equal fall at its end. Memory means resident bytes, or
-- total bytes where the driver prints no resident figure. A level that still held at the last
-- sample is made to last 1 ns longer, so that it counts even if it began there.
SELECT coalesce(comm, 'unknown') || '/' || region AS subject,
	t_ns + is_fall * (dt_ns + is_last) AS at_ns,
	coalesce(resident_bytes, total_bytes) * (1 - 2 * is_fall) AS change
FROM stored_gpu_memory m CROSS JOIN stored_gpu_clients USING (client)
CROSS JOIN (SELECT 0 AS is_fall UNION ALL SELECT 1)
WHERE m.recording = ?1 AND change IS NOT NULL
ORDER BY subject, at_ns
