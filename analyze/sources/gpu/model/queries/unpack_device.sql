-- Moves the packed work on device ?2 of run ?1 to stored_gpu_work. All of it is before ?3.
INSERT OR IGNORE INTO stored_gpu_work
SELECT recording, t_ns, engine_id, client, busy_ns, cycles, extra_ns FROM stored_gpu_all_work
WHERE recording = ?1 AND t_ns < ?3
	AND +engine_id IN (SELECT engine_id FROM stored_gpu_engines WHERE device_id = ?2);
DELETE FROM stored_gpu_packs WHERE recording = ?1 AND pack_ns < ?3
	AND engine_id IN (SELECT engine_id FROM stored_gpu_engines WHERE device_id = ?2)
