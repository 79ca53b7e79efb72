-- A gauge is one quantity of the machine. Its values are stored as whole numbers, which are
-- divided by `divisor` to give `unit`.
CREATE TABLE stored_system_gauges (
	gauge INTEGER PRIMARY KEY, recording INTEGER, name TEXT, unit TEXT, divisor REAL,
	UNIQUE (recording, name)
);

-- Levels. A row also ends at the first sample of each minute, so that a query can seek to a time.
CREATE TABLE stored_system_levels (
	recording INTEGER, gauge INTEGER, t_ns INTEGER, dt_ns INTEGER, value INTEGER,
	PRIMARY KEY (recording, gauge, t_ns)
) WITHOUT ROWID;

-- Intervals: the levels that start in each minute, summed up.
CREATE TABLE stored_system_minutes (
	recording INTEGER, gauge INTEGER, t_ns INTEGER, dt_ns INTEGER,
	mean REAL, least INTEGER, peak INTEGER,
	PRIMARY KEY (recording, gauge, t_ns)
) WITHOUT ROWID;

-- A process under one name. start_ns is CLOCK_BOOTTIME at its fork.
CREATE TABLE stored_processes (
	process INTEGER PRIMARY KEY, recording INTEGER, pid INTEGER, start_ns INTEGER, comm TEXT,
	UNIQUE (recording, pid, start_ns, comm)
);

-- Intervals, except those of rests. busiest_ppm is the busiest thread's share of one CPU, in millionths.
CREATE TABLE stored_process_usage (
	recording INTEGER, t_ns INTEGER, process INTEGER, dt_ns INTEGER,
	cpu_ns INTEGER, busiest_ppm INTEGER, rss_bytes INTEGER,
	PRIMARY KEY (recording, t_ns, process)
) WITHOUT ROWID;

-- Levels: most processes sleep most of the time. A rest stands for all of the source's intervals that
-- start in it: the process used no CPU in them. It ends 1 ns after the start of its last interval,
-- and lies within one minute.
CREATE TABLE stored_process_rests (
	recording INTEGER, t_ns INTEGER, process INTEGER, dt_ns INTEGER, rss_bytes INTEGER,
	PRIMARY KEY (recording, t_ns, process)
) WITHOUT ROWID;

CREATE VIEW stored_process_intervals AS
SELECT recording, t_ns, process, dt_ns, cpu_ns, busiest_ppm, rss_bytes FROM stored_process_usage
UNION ALL
SELECT s.recording, s.t_ns, process, s.dt_ns, 0, 0, rss_bytes
FROM stored_recordings r
CROSS JOIN stored_samples s ON s.recording = r.recording AND s.source = 7
CROSS JOIN stored_process_rests p ON p.recording = +s.recording
	AND p.t_ns BETWEEN s.t_ns - s.t_ns % 60000000000 AND +s.t_ns
WHERE p.t_ns + p.dt_ns > s.t_ns;

-- Intervals: those of stored_process_intervals that start in each minute, summed up.
CREATE TABLE stored_process_minutes (
	recording INTEGER, t_ns INTEGER, process INTEGER, dt_ns INTEGER,
	cpu_ns INTEGER, busiest_ppm INTEGER, peak_ppm INTEGER, rss_bytes INTEGER,
	PRIMARY KEY (recording, t_ns, process)
) WITHOUT ROWID;

CREATE VIEW system_usage (
	-- Levels: the machine's CPUs, memory and temperatures, about once a second.
	recording,
	t_ns,
	dt_ns,
	name,		-- cpu_busy, cpu_clock/N, pressure_cpu, pressure_io, pressure_memory,
			-- pressure_memory_full, memory_available, memory_total, swap_free, cma_free,
			-- cma_total, cma_failures, oom_kills or temperature/ZONE
	value,		-- The level; for cpu_busy and the pressures, the mean over the row's time
	unit		-- %, Hz, bytes or C; NULL for a count since the boot
) AS SELECT g.recording, t_ns, dt_ns, name, value / divisor, unit
FROM stored_system_gauges g
CROSS JOIN stored_system_levels l ON l.recording = g.recording AND l.gauge = g.gauge;

CREATE VIEW system_usage_by_minute (
	-- system_usage with a row for each minute of the run. It is much faster over long times.
	recording,
	t_ns,		-- The start of the minute's first row [ns]
	dt_ns,		-- The time for which the value was known [ns]
	name,		-- As in system_usage
	value,		-- The mean over dt_ns
	unit,		-- As in system_usage
	least,		-- The lowest value
	peak		-- The highest value
) AS SELECT g.recording, t_ns, dt_ns, name, mean / divisor, unit, least / divisor, peak / divisor
FROM stored_system_gauges g
CROSS JOIN stored_system_minutes m ON m.recording = g.recording AND m.gauge = g.gauge;

CREATE VIEW process_usage (
	-- The CPU time and memory of each process that holds a GPU, about once a second.
	recording,
	t_ns,
	dt_ns,
	pid,		-- The process
	comm,		-- Its name at the end of the interval
	cpu_ns,		-- The CPU time of all its threads, in steps of 10 ms [ns]
	busiest_thread_share,-- The busiest thread's share of one CPU; NULL if the threads were not
			-- read, or the interval is under 0.2 s [1 = 100 %]
	rss_bytes	-- Its resident memory at the end of the interval, which leaves out most GPU
			-- buffers; a level, so never add it over time [bytes]
) AS SELECT u.recording, t_ns, dt_ns, pid, comm, cpu_ns, busiest_ppm / 1e6, rss_bytes
FROM stored_process_intervals u CROSS JOIN stored_processes p ON p.process = u.process;

CREATE VIEW process_usage_by_minute (
	-- process_usage with a row for each minute of the run. It is much faster over long times.
	recording,
	t_ns,		-- The start of the process's first interval in the minute [ns]
	dt_ns,		-- The time for which it was known [ns]
	pid,		-- The process
	comm,		-- Its name
	cpu_ns,		-- The CPU time of all its threads [ns]
	busiest_thread_share,-- The mean over the intervals in which it is known [1 = 100 %]
	rss_bytes,	-- The highest resident memory [bytes]
	peak_thread_share-- The highest busiest_thread_share of one interval [1 = 100 %]
) AS SELECT m.recording, t_ns, dt_ns, pid, comm, cpu_ns, busiest_ppm / 1e6, rss_bytes,
	peak_ppm / 1e6
FROM stored_process_minutes m CROSS JOIN stored_processes p ON p.process = m.process;
