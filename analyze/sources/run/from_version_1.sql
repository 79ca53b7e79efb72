-- Version 1 kept only a run's totals. This makes rows from which they come out again, as far as
-- they can. What it cannot place in time becomes unknown as soon as the run is cut or added to.
UPDATE stored_recordings AS r SET running = 0, finished = 0, ended = iif(
	recording IN (SELECT recording FROM stored_problems WHERE kind IN ('missing', 'damage')),
	nullif(complete, 0), complete);
INSERT INTO stored_flags SELECT recording, 'missed_somewhere' FROM stored_recordings WHERE missed > 0;
-- Two gaps of one kind share a row if one sample lies between them, which then has no time.
INSERT INTO stored_flags SELECT recording, 'sample_somewhere' FROM stored_recordings r JOIN (
	SELECT recording, min(gaps) AS gaps FROM (SELECT recording, count(*) AS gaps FROM stored_problems
		WHERE kind IN ('suspend', 'dropped', 'damage', 'missing', 'late') GROUP BY recording, source)
	GROUP BY recording) USING (recording)
WHERE samples > 1 + gaps + (SELECT max(intervals) FROM (SELECT count(*) AS intervals
	FROM stored_samples s WHERE s.recording = r.recording GROUP BY source));

-- The stretches of the source that has the longest one.
INSERT INTO stored_held
SELECT recording, from_ns, to_ns + 1 FROM stored_stretches s
WHERE source = (SELECT source FROM stored_stretches t WHERE t.recording = s.recording
		ORDER BY source = 0, to_ns - from_ns DESC LIMIT 1);
UPDATE stored_held AS h SET
	from_ns = iif(from_ns = held_from_ns, min(from_ns, first_ns), from_ns),
	to_ns = iif(to_ns = held_to_ns, max(to_ns, last_ns + 1), to_ns)
FROM stored_recordings r JOIN (SELECT recording, min(from_ns) AS held_from_ns, max(to_ns) AS held_to_ns
			       FROM stored_held GROUP BY recording) USING (recording)
WHERE r.recording = h.recording;

INSERT INTO stored_marks SELECT recording, t_ns, dt_ns, t_ns, phase FROM stored_phases;
INSERT INTO stored_marks
SELECT recording, -1, 1 + coalesce((SELECT min(t_ns) FROM stored_phases p
				    WHERE p.recording = r.recording), last_ns), -1, ''
FROM stored_recordings r;

-- The work of each phase, and then what was done before the first mark.
INSERT INTO stored_work_sums
SELECT recording, t_ns, dt_ns, t_ns, phase, work, first_ns, last_ns
FROM stored_phases p JOIN stored_recordings USING (recording)
WHERE work NOT NULL OR EXISTS (SELECT 1 FROM stored_summary s WHERE s.recording = p.recording
				AND s.phase IN ('', p.phase) AND metric = 'work' AND value IS NULL);
INSERT INTO stored_work_sums
SELECT recording, first_ns,
	coalesce((SELECT min(t_ns) FROM stored_phases p WHERE p.recording = s.recording), last_ns) - first_ns,
	-1, '',
	CAST(value - (SELECT total(work) FROM stored_phases p WHERE p.recording = s.recording) AS INTEGER) AS rest,
	first_ns, last_ns
FROM stored_summary s JOIN stored_recordings USING (recording)
WHERE phase = '' AND metric = 'work' AND rest IS NOT 0;
