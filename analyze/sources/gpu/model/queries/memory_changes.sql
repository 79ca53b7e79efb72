-- Each rise and fall of COMM/REGION's resident bytes, or of its total where the driver prints no
-- other. The levels at the last sample are made to last a moment longer, so that they count.
SELECT coalesce(comm, 'unknown') || '/' || region AS subject,
	t_ns + is_fall * (dt_ns + is_last) AS at_ns,
	coalesce(resident_bytes, total_bytes) * (1 - 2 * is_fall) AS change
FROM stored_gpu_memory m CROSS JOIN stored_gpu_clients USING (client)
CROSS JOIN (SELECT 0 AS is_fall UNION ALL SELECT 1)
WHERE m.recording = ?1 AND change IS NOT NULL
ORDER BY subject, at_ns
