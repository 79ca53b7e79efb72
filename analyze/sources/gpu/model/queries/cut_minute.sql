-- Mends the blocks, spans and engine blocks of the minute from ?2 to ?3, after its first or last
-- intervals have been deleted. fill_engine_blocks.sql and revise_engine_blocks.sql must follow.
--
-- Its two temporary tables stay, since SQLite prepares all statements again after one comes or goes.
CREATE TEMP TABLE IF NOT EXISTS stored_gpu_kept (start_ns, stop_ns);
INSERT INTO stored_gpu_kept
SELECT coalesce(min(t_ns), 9e18) AS start_ns, coalesce(max(t_ns + dt_ns), -1) AS stop_ns
FROM stored_samples WHERE recording = ?1 AND source = 1 AND t_ns >= ?2 AND t_ns < ?3;

DELETE FROM stored_gpu_engine_blocks WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3;
DELETE FROM stored_gpu_blocks WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3
	AND EXISTS (SELECT 1 FROM stored_gpu_kept WHERE end_ns <= start_ns OR block_ns >= stop_ns);
DELETE FROM stored_gpu_spans WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3
	AND EXISTS (SELECT 1 FROM stored_gpu_kept WHERE to_ns <= start_ns OR from_ns >= stop_ns);

UPDATE stored_gpu_blocks SET block_ns = max(block_ns, start_ns), end_ns = min(end_ns, stop_ns)
FROM stored_gpu_kept WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3;
UPDATE stored_gpu_blocks SET (whole, has_own) = (
	SELECT (whole > 0) * share, (has_own > 0) * share
	FROM (SELECT 1 - total(dt_ns) / (end_ns - block_ns) AS share FROM stored_gpu_missed_opens m
	      WHERE m.recording = ?1 AND t_ns >= block_ns AND t_ns < end_ns))
WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3;

CREATE TEMP TABLE IF NOT EXISTS stored_gpu_kept_work (client INTEGER, engine_id INTEGER, t_ns INTEGER,
	busy_ns, cycles, extra_ns, PRIMARY KEY (client, engine_id, t_ns)) WITHOUT ROWID;
INSERT INTO stored_gpu_kept_work SELECT client, engine_id, t_ns, busy_ns, cycles, extra_ns
FROM stored_gpu_all_work WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3;

-- A span that lost intervals gets the sums of the rest. Its capacity allows for late reads.
UPDATE stored_gpu_spans AS p SET (busy_ns, cycles, peak, capacity) = (
	SELECT CAST(total(w.busy_ns) + 0 * p.busy_ns AS INTEGER),
		CAST(total(w.cycles) + 0 * p.cycles AS INTEGER),
		coalesce(max(w.busy_ns / (s.dt_ns + extra_ns + 0.0)), 0),
		coalesce(t.capacity + total(extra_ns - s.dt_ns * (t.capacity - 1.0)) / sum(s.dt_ns),
			 p.capacity)
	FROM stored_samples s
	LEFT JOIN stored_gpu_totals t ON (t.recording, t.client, t.engine_id) = (?1, p.client, p.engine_id)
	LEFT JOIN stored_gpu_kept_work w ON (w.client, w.engine_id, w.t_ns) = (p.client, p.engine_id, s.t_ns)
	WHERE s.recording = ?1 AND s.source = 1 AND s.t_ns >= p.from_ns AND s.t_ns < p.to_ns)
WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3 AND (busy_ns > 0 OR cycles > 0)
	AND EXISTS (SELECT 1 FROM stored_gpu_kept WHERE from_ns < start_ns OR to_ns > stop_ns);
UPDATE OR IGNORE stored_gpu_spans
SET block_ns = max(block_ns, start_ns), from_ns = max(from_ns, start_ns), to_ns = min(to_ns, stop_ns)
FROM stored_gpu_kept WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < ?3;
-- Two spans may overlap, but their key does not let them start at the same time.
UPDATE OR IGNORE stored_gpu_spans
SET block_ns = start_ns, from_ns = start_ns + 1, to_ns = min(to_ns, stop_ns)
FROM stored_gpu_kept WHERE recording = ?1 AND block_ns >= ?2 AND block_ns < min(start_ns, ?3);

INSERT INTO stored_gpu_engine_blocks (recording, block_ns, engine_id, revised, freq_hz, peak_freq_hz)
WITH clocks AS MATERIALIZED (
	SELECT block_ns, engine_id, dt_ns, nullif(max(coalesce(
		(SELECT hz FROM stored_gpu_clocks k WHERE k.recording = ?1 AND k.id = engine_id
			AND k.t_ns <= s.t_ns ORDER BY k.t_ns DESC LIMIT 1),
		(SELECT hz FROM stored_gpu_clocks k WHERE k.recording = ?1 AND k.id = device_id
			AND k.t_ns <= s.t_ns ORDER BY k.t_ns DESC LIMIT 1)), 0), 0) AS hz
	FROM stored_gpu_blocks b CROSS JOIN stored_gpu_engines e USING (recording)
	CROSS JOIN stored_samples s ON s.recording = ?1 AND source = 1 AND t_ns >= block_ns AND t_ns < end_ns
	WHERE b.recording = ?1 AND block_ns >= ?2 AND block_ns < ?3)
SELECT ?1, block_ns, engine_id, 1, total(1.0 * hz * dt_ns) / sum(dt_ns * (hz NOT NULL)), max(hz)
FROM clocks GROUP BY block_ns, engine_id;

DELETE FROM stored_gpu_kept_work;
DELETE FROM stored_gpu_kept
