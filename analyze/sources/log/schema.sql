-- Events. The crash dumps of the source `run` and the OOM kills that `system` counts are here too.
-- Something from before the run is stored at the time when it was read, and before_ns says how much
-- earlier it happened, or is 0 if nobody knows. For all else, before_ns is NULL.
CREATE TABLE stored_kernel_events (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, before_ns INTEGER,
	kind TEXT, device TEXT, pid INTEGER, comm TEXT, detail TEXT,
	fault INTEGER, basis TEXT, lines INTEGER
);
CREATE INDEX stored_kernel_events_by_time ON stored_kernel_events (recording, t_ns);

-- Events: every line of the log that was recorded.
CREATE TABLE stored_kernel_messages (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, before_ns INTEGER,
	sequence INTEGER, level INTEGER, device TEXT, text TEXT
);
CREATE INDEX stored_kernel_messages_by_run ON stored_kernel_messages (recording);

-- Intervals in which the kernel overwrote lines before the recorder had read them.
CREATE TABLE stored_log_losses (recording INTEGER, t_ns INTEGER, dt_ns INTEGER);
CREATE INDEX stored_log_losses_by_run ON stored_log_losses (recording);

CREATE VIEW kernel_events (
	-- One row for each incident that the kernel told of, however many lines it printed.
	recording,
	t_ns,		-- When it began; negative and approximate for a line from before the run [ns]
	kind,		-- gpu_hang, gpu_reset, gpu_fault, crash_dump, pcie_error, link_down,
			-- device_lost, oom_kill or thermal
	device,		-- The last part of the device's sysfs path; NULL if the kernel named none
	pid,		-- The process that the kernel named, or NULL
	comm,		-- That process's name
	detail,		-- What happened, for a person; mostly the kernel's own words
	dt_ns,		-- From its first line to its last; for a counter, the interval of the rise [ns]
	fault,		-- 1 if something broke; 0 for a corrected error, say, or a Wi-Fi chip's dump
	earlier,	-- 1 if it happened in this boot, but before the run started
	basis,		-- Where it is from: log, dump (a crash dump) or counter (OOM kills in vmstat)
	lines		-- How many recorded lines of the log it stands for
) AS SELECT recording, t_ns - coalesce(before_ns, 0), kind, device, pid, comm, detail, dt_ns,
	fault, before_ns IS NOT NULL, basis, lines
FROM stored_kernel_events;

CREATE VIEW kernel_messages (
	-- Every recorded line of the kernel's log, whether or not it belongs to a known incident.
	recording,
	t_ns,		-- When it was printed; negative and approximate if before the run [ns]
	sequence,	-- The kernel's number for it, which counts all lines of the boot
	level,		-- From 0 (emergency) to 7 (debug); 4 is a warning
	device,		-- As in kernel_events
	text,		-- The line, without memory addresses
	earlier		-- 1 if it was printed before the run started
) AS SELECT recording, t_ns - coalesce(before_ns, 0), sequence, level, device, text,
	before_ns IS NOT NULL
FROM stored_kernel_messages;
