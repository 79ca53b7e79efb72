-- Gives each interval of run ?1 the work of the shares in which it starts.
INSERT INTO stored_gpu_work (recording, t_ns, engine_id, client, busy_ns, extra_ns)
SELECT ?1, s.t_ns, engine_id, client, CAST(round(share * s.dt_ns) AS INTEGER), 0
FROM temp.nvidia_shares p
CROSS JOIN stored_samples s
	ON s.recording = ?1 AND s.source = 1 AND s.t_ns >= from_ns AND s.t_ns < to_ns
WHERE client AND share > 0
