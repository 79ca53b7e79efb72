-- Version 1 named these devices only in the text of its problems. That text can no longer change.
INSERT INTO stored_gpu_unmeasured (recording, device, kind)
SELECT DISTINCT recording, device, kind
FROM (SELECT DISTINCT recording, kind, detail FROM stored_problems
      WHERE source = 'gpu' AND kind IN ('profiling', 'old_format', 'no_usage'))
JOIN (SELECT DISTINCT recording, device FROM stored_gpu_clients) USING (recording)
WHERE instr(detail, ' ' || device || ' ');

INSERT INTO stored_gpu_device_ids (device_id, recording, device)
SELECT DISTINCT device_id, recording, device FROM stored_gpu_engines;

UPDATE stored_gpu_engines SET estimated = 1 WHERE driver = 'panfrost';

-- A recording made with -p gave its devices no rows in summary.
INSERT INTO stored_flags
SELECT recording, 'gpu_only_pid' FROM stored_gpu_engine_blocks
EXCEPT SELECT recording, 'gpu_only_pid' FROM stored_summary WHERE metric = 'device_busy_ns';
