-- What every run has. The other modules' schemas follow the same conventions:
--
-- Tables are named stored_*, are private and may change. Each has a column `recording`, and a row in
-- the module's list of tables (analyze/spans/table.h). Views are public, unless named stored_*.
-- A key or an index finds a run's rows, or else work on each of many runs would cost their square.
--
-- A view's first comment says what it holds, and each column's comment gives its meaning and
-- [unit]. `pcap-an views` prints these comments, and so does `.schema` in the sqlite3 shell.

-- `ended` is 1 if the input had its end, and `finished` if that was also the recorder's own, so that
-- nothing can follow. `running` is 1 if the run is known to go on. For replayed_by see replay/merge.c.
CREATE TABLE stored_recordings (
	recording INTEGER PRIMARY KEY,
	run TEXT NOT NULL UNIQUE,
	host TEXT, kernel TEXT, arch TEXT, boot_id TEXT,
	start_ns INTEGER, first_ns INTEGER, last_ns INTEGER, interval_ns INTEGER,
	samples INTEGER, missed INTEGER, recorder_cpu_ns INTEGER,
	complete INTEGER, ended INTEGER, finished INTEGER, running INTEGER, replayed_by TEXT
);

-- Facts about a run as a whole that its totals depend on.
CREATE TABLE stored_flags (recording INTEGER, flag TEXT, PRIMARY KEY (recording, flag)) WITHOUT ROWID;

-- The spans of the run that have been imported.
CREATE TABLE stored_held (recording INTEGER, from_ns INTEGER, to_ns INTEGER);
CREATE INDEX stored_held_by_run ON stored_held (recording);

-- The recording's own chunks, as they are, at the ends of those spans. See replay/edges.h.
CREATE TABLE stored_edges (
	recording INTEGER, first_ns INTEGER, last_ns INTEGER, bytes BLOB, UNIQUE (recording, first_ns)
);

-- The known intervals of each source, which is numbered as in format/sources.def.
CREATE TABLE stored_samples (
	recording INTEGER, source INTEGER, t_ns INTEGER, dt_ns INTEGER,
	PRIMARY KEY (recording, source, t_ns)
) WITHOUT ROWID;

-- Each minute in which an interval of a source starts. A model sums up minutes as it replays, but
-- some tables have no sums for a minute that a window has cut, nor for a run from database version
-- 1. Their views use this to find the minutes that they must add up from the intervals instead.
CREATE VIEW stored_run_minutes AS WITH RECURSIVE minutes (recording, source, t_ns) AS (
	SELECT recording, source, (SELECT min(t_ns) FROM stored_samples s
				   WHERE s.recording = r.recording AND s.source = r.source)
	FROM (SELECT DISTINCT recording, source FROM stored_stretches) r
	UNION ALL
	SELECT recording, source, (SELECT min(t_ns) FROM stored_samples s
				   WHERE s.recording = m.recording AND s.source = m.source
					AND s.t_ns >= (m.t_ns / 60000000000 + 1) * 60000000000)
	FROM minutes m WHERE t_ns NOT NULL
) SELECT recording, source, t_ns - t_ns % 60000000000 AS from_ns,
	t_ns - t_ns % 60000000000 + 60000000000 AS to_ns
FROM minutes WHERE t_ns NOT NULL;

-- Events: a sample that closed no interval (`starts` is 1), or deadlines missed before the next one.
CREATE TABLE stored_skips (
	recording INTEGER, source INTEGER, t_ns INTEGER, starts INTEGER, missed INTEGER,
	PRIMARY KEY (recording, source, t_ns, starts)
) WITHOUT ROWID;

-- Events: the CPU time that the recorder had used at each clock record.
CREATE TABLE stored_recorder_cpu (
	recording INTEGER, t_ns INTEGER, cpu_ns INTEGER, PRIMARY KEY (recording, t_ns)
) WITHOUT ROWID;

-- The spans of time for which the input held every frame of a source.
CREATE TABLE stored_stretches (recording INTEGER, source INTEGER, from_ns INTEGER, to_ns INTEGER);
CREATE INDEX stored_stretches_by_run ON stored_stretches (recording);

CREATE TABLE stored_problems (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, source TEXT, kind TEXT, detail TEXT
);
CREATE INDEX stored_problems_by_run ON stored_problems (recording);

CREATE TABLE stored_clock (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER,
	unix_ns INTEGER, utc_offset_s INTEGER, monotonic_ns INTEGER,
	PRIMARY KEY (recording, t_ns)
) WITHOUT ROWID;

-- Levels: the time from the mark at mark_ns to the next. The phase is '' before the first mark, where
-- mark_ns is -1, and from the start of a gap in which a mark was lost.
CREATE TABLE stored_marks (recording INTEGER, t_ns INTEGER, dt_ns INTEGER, mark_ns INTEGER, phase TEXT);
CREATE INDEX stored_marks_by_run ON stored_marks (recording);

-- Events: work that was reported after the mark at mark_ns. NULL says that some may be missing.
CREATE TABLE stored_work (recording INTEGER, t_ns INTEGER, mark_ns INTEGER, phase TEXT, work INTEGER);
CREATE INDEX stored_work_by_mark ON stored_work (recording, mark_ns);

-- Levels: version 1 kept only the sum of the work after each mark. The sum has all that was reported
-- from first_ns to last_ns, and counts while any part of its time has not been replayed again.
CREATE TABLE stored_work_sums (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, mark_ns INTEGER, phase TEXT, work INTEGER,
	first_ns INTEGER, last_ns INTEGER
);
CREATE INDEX stored_work_sums_by_mark ON stored_work_sums (recording, mark_ns);

CREATE TABLE stored_phases (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, phase TEXT, work INTEGER,
	PRIMARY KEY (recording, t_ns)
) WITHOUT ROWID;

-- The rows whose subject is empty are those of summary_idle.
CREATE TABLE stored_summary (
	recording INTEGER, phase TEXT, subject TEXT, metric TEXT, value REAL, unit TEXT, coverage REAL,
	PRIMARY KEY (recording, phase, subject, metric)
) WITHOUT ROWID;

CREATE VIEW recordings (
	-- One row for each run of the recorder.
	recording,	-- Its number in this database, the first column of every view
	host,		-- Host name
	kernel,		-- Kernel release
	arch,		-- Architecture, as uname -m prints it
	boot_id,	-- Equal for the runs of one boot
	started_utc,	-- When the run started, in ISO 8601, by the device's clock as last set
	duration_ns,	-- From the first sample held to the last [ns]
	interval_ns,	-- The sampling interval asked for [ns]
	samples,	-- Samples held, of the source that has most
	missed,		-- Deadlines missed while awake, by the source that missed most
	recorder_cpu_ns,-- CPU time that the recorder used [ns]
	complete,	-- 1 if it has its end, and no part is damaged or missing
	run,		-- The run's random id
	first_ns,	-- t_ns of the first sample: 0, except in a cut, a ring or a window [ns]
	start_ns,	-- CLOCK_BOOTTIME at t_ns = 0 [ns]
	ended		-- 1 if it has its end, even if a part before that is damaged or missing
) AS SELECT recording, host, kernel, arch, boot_id,
	(SELECT strftime('%Y-%m-%dT%H:%M:%SZ', (unix_ns - t_ns) / 1000000000, 'unixepoch')
	 FROM stored_clock c WHERE c.recording = r.recording ORDER BY t_ns DESC LIMIT 1),
	last_ns - first_ns, interval_ns, samples, missed, recorder_cpu_ns, complete,
	run, first_ns, start_ns, ended
FROM stored_recordings r;

CREATE VIEW problems (
	-- What could not be measured, why, and what to do about it.
	recording,
	t_ns,
	dt_ns,
	source,		-- The source that it concerns, such as gpu; or run, for the run as a whole
	kind,		-- A fixed word for the kind of problem
	detail		-- The cause and the fix, for a person
) AS SELECT * FROM stored_problems;

CREATE VIEW clock (
	-- Wall time: a row for each stretch between clock steps, suspends and changes of zone.
	recording,
	t_ns,
	dt_ns,
	unix_ns,	-- The device's wall time at t_ns, since 1970 UTC [ns]
	utc_offset_s,	-- The device's zone, east of UTC [s]
	monotonic_ns	-- CLOCK_MONOTONIC at t_ns [ns]
) AS SELECT * FROM stored_clock;

CREATE VIEW phases (
	-- From each mark to the next, or to the end.
	recording,
	t_ns,
	dt_ns,
	phase,		-- The text given to --mark
	work		-- The sum given to --work; NULL if none was, or the phase lacks its start or end, or has a gap
) AS SELECT * FROM stored_phases;

CREATE VIEW summary (
	-- Each headline figure, under names that stay the same from run to run. A program has rows only
	-- for the phases in which it held the GPU: see summary_idle.
	recording,
	phase,		-- '' for the whole run; phases of one name are added up
	subject,	-- What was measured
	metric,		-- Which figure of it
	value,		-- The figure, or NULL if unknown
	unit,		-- Its unit
	coverage	-- The share of the time for which it was known [1 = 100 %]
) AS SELECT * FROM stored_summary WHERE subject <> '';

CREATE VIEW summary_idle (
	-- The figures of any program in a phase in which it did not use the GPU. The view summary has
	-- no row for it there.
	recording,
	phase,		-- As in summary
	metric,		-- As in summary
	value,		-- 0, or NULL if the program may have worked unseen
	coverage	-- The share of the time for which that is known [1 = 100 %]
) AS SELECT recording, phase, metric, value, coverage FROM stored_summary WHERE subject = '';

-- summary with a row for every program in every phase, as the rules of `check` see it.
CREATE VIEW stored_summary_with_idle AS
SELECT * FROM stored_summary WHERE subject <> ''
UNION ALL
SELECT i.recording, i.phase, w.subject, i.metric, i.value, i.unit, i.coverage
FROM stored_summary i CROSS JOIN stored_summary w
	ON w.recording = i.recording AND w.phase = '' AND w.metric = i.metric
WHERE i.subject = '' AND NOT EXISTS (
	SELECT 1 FROM stored_summary s
	WHERE (s.recording, s.phase, s.subject, s.metric) = (i.recording, i.phase, w.subject, i.metric));

-- Both are derived from the other tables after each import; see analyze/report/stored_findings.h.
-- `basis` says which state of the run its findings were made from.
CREATE TABLE stored_judged (recording INTEGER PRIMARY KEY, basis TEXT);
CREATE TABLE stored_findings (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER,
	rule TEXT, severity TEXT, subject TEXT, title TEXT, detail TEXT
);
CREATE INDEX stored_findings_by_run ON stored_findings (recording);

CREATE VIEW findings (
	-- What a report on the whole run leads with. No row is not an all-clear for something that was
	-- not measured: the report lists what could not be checked.
	recording,
	t_ns,		-- When it began, from the start of the run [ns]
	dt_ns,		-- How long it lasted; if it happened several times, the longest time [ns]
	rule,		-- The rule that found it, such as engine_saturated
	severity,	-- fault (something broke), limit (it held the work back), note or unknown (not measured)
	subject,	-- What it is about, such as a device or a process
	title,		-- What happened, for a person
	detail		-- The evidence and what to do, for a person
) AS SELECT * FROM stored_findings;
