-- The tables and views of GPU and NPU clients.
--
-- Most clients are idle in most intervals, so only work is stored for each interval. The views make
-- the idle rows from the samples and from spans, which say when a client's work was known. Blocks
-- and spans are defined at their tables below.
--
-- The views use CROSS JOIN to force the one join order in which SQLite can seek to a range of t_ns.
-- They fetch some columns with subqueries, which cost nothing unless the column is selected.

CREATE TABLE stored_gpu_clients (
	client INTEGER PRIMARY KEY, recording INTEGER,
	device TEXT, driver TEXT, client_id INTEGER,
	pid INTEGER, comm TEXT, name TEXT, cgroup TEXT,
	first_ns INTEGER, last_ns INTEGER, reports TEXT, container TEXT, pod TEXT
);
CREATE INDEX stored_gpu_clients_by_id ON stored_gpu_clients (recording, device, client_id);

-- work_from and work_to are the running sum of the client's work when the holder came and when it
-- went. Their difference says how much of the work it may have submitted. is_broker is 1 for a
-- process that only keeps descriptors for others, such as logind.
CREATE TABLE stored_gpu_holders (
	recording INTEGER, client INTEGER, pid INTEGER, comm TEXT, fd INTEGER,
	first_ns INTEGER, last_ns INTEGER, cgroup TEXT,
	parent INTEGER, start_ns INTEGER, is_broker INTEGER, work_from REAL, work_to REAL,
	container TEXT, pod TEXT
);
CREATE INDEX stored_gpu_holders_by_run ON stored_gpu_holders (recording);

-- The numbers by which stored_gpu_engines and stored_gpu_clocks refer to devices.
CREATE TABLE stored_gpu_device_ids (device_id INTEGER PRIMARY KEY, recording INTEGER, device TEXT);
CREATE INDEX stored_gpu_device_ids_by_recording ON stored_gpu_device_ids (recording);

-- Events: a device's node went, as when its driver is unloaded.
CREATE TABLE stored_gpu_removals (recording INTEGER, t_ns INTEGER, device TEXT);
CREATE INDEX stored_gpu_removals_by_run ON stored_gpu_removals (recording);

-- Each engine of each device. No engine has the same id as a device, so that stored_gpu_clocks can
-- refer to either. `estimated` is as in gpu_usage.
CREATE TABLE stored_gpu_engines (
	engine_id INTEGER PRIMARY KEY, recording INTEGER,
	device_id INTEGER, device TEXT, driver TEXT, engine TEXT, estimated INTEGER
);
CREATE INDEX stored_gpu_engines_by_recording ON stored_gpu_engines (recording);

-- A block is a group of consecutive intervals that lie in one minute of the run and in one phase,
-- and agree in two flags. `whole` is 1 if the recorder could see every process of the machine.
-- `has_own` is 1 if it could see every process that may be part of the job being measured. Both
-- are then lowered by the share of the block in which a client may have come and gone unread.
-- A block also ends once many clients have come and gone, which keeps its spans few.
CREATE TABLE stored_gpu_blocks (
	recording INTEGER, block_ns INTEGER, end_ns INTEGER,
	phase INTEGER, whole INTEGER, has_own INTEGER,
	PRIMARY KEY (recording, block_ns)
) WITHOUT ROWID;

-- Intervals: those in which a client may have come and gone unread.
CREATE TABLE stored_gpu_missed_opens (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, PRIMARY KEY (recording, t_ns)
) WITHOUT ROWID;

-- The time that was sampled in each phase. Phase 0 stands for the whole run.
CREATE TABLE stored_gpu_phases (
	recording INTEGER, phase INTEGER, sampled_ns INTEGER, PRIMARY KEY (recording, phase)
) WITHOUT ROWID;

-- A span is a group of consecutive intervals of one block, for one client and engine. busy_ns and
-- cycles are its sums. Each is either known in all of its intervals, or NULL and known in none.
-- `peak` is the highest utilization of one interval. peak_hz is the engine's highest clock, or 0
-- where cycles are ticks of a fixed clock, as on xe. `capacity` is the engine's, multiplied by the
-- time between the reads over the span's length. So busy_ns / capacity over that length is the mean
-- utilization even if a read was late. An unknown span may be only part of an interval, and may
-- then overlap a known one.
CREATE TABLE stored_gpu_spans (
	recording INTEGER, block_ns INTEGER, client INTEGER, engine_id INTEGER,
	from_ns INTEGER, to_ns INTEGER,
	busy_ns INTEGER, cycles INTEGER, peak REAL, capacity INTEGER, peak_hz INTEGER,
	PRIMARY KEY (recording, block_ns, client, engine_id, from_ns)
) WITHOUT ROWID;
CREATE INDEX stored_gpu_unknown_spans ON stored_gpu_spans (recording, block_ns, engine_id, to_ns)
WHERE busy_ns IS NULL;

-- A row for each interval in which a client worked on an engine, unless stored_gpu_packs has that
-- work. To read both, use stored_gpu_all_work or stored_gpu_engine_work. The interval's dt_ns plus
-- extra_ns is the busy time that would be 100 %: the time between the two reads, multiplied by the
-- engine's capacity.
CREATE TABLE stored_gpu_work (
	recording INTEGER, t_ns INTEGER, engine_id INTEGER, client INTEGER,
	busy_ns INTEGER, cycles INTEGER, extra_ns INTEGER,
	PRIMARY KEY (recording, t_ns, engine_id, client)
) WITHOUT ROWID;

-- A pack stands for up to 20 rows of stored_gpu_work that lie in one minute, have no cycles, and
-- differ only in their time and busy time. Its places 0 to 19 are the intervals of length dt_ns from
-- pack_ns on, and `filled` has a bit for each that it stands for. busy_list has a decimal number for
-- each place, padded to `width` characters, and 0 where the bit is not set. It is a blob, in which
-- substr() need not count characters. A place counts only while stored_samples has its interval, so
-- a window need not cut a pack.
CREATE TABLE stored_gpu_packs (
	recording INTEGER, pack_ns INTEGER, dt_ns INTEGER, engine_id INTEGER, client INTEGER,
	filled INTEGER, extra_ns INTEGER, width INTEGER, busy_list BLOB,
	PRIMARY KEY (recording, pack_ns, dt_ns, engine_id, client)
) WITHOUT ROWID;

-- The intervals, each with its pack and its place in that. work_rows.c computes the same.
CREATE VIEW stored_gpu_samples AS SELECT *, t_ns - place * dt_ns AS pack_ns FROM (
	SELECT recording, t_ns, dt_ns, t_ns % 60000000000 / dt_ns % 20 AS place
	FROM stored_samples WHERE source = 1
);

-- The rows of both tables of work, in order of time.
CREATE VIEW stored_gpu_all_work AS SELECT s.recording, s.t_ns, s.dt_ns,
	coalesce(k.engine_id, w.engine_id) AS engine_id, coalesce(k.client, w.client) AS client,
	coalesce(w.busy_ns, CAST(substr(busy_list, place * width + 1, width) AS INTEGER)) AS busy_ns,
	w.cycles, coalesce(k.extra_ns, w.extra_ns) AS extra_ns
FROM stored_gpu_samples s
CROSS JOIN (VALUES (1), (0)) packed
LEFT JOIN stored_gpu_work w
	ON w.recording = iif(packed.column1, NULL, s.recording) AND w.t_ns = +s.t_ns
LEFT JOIN stored_gpu_packs k
	ON k.recording = iif(packed.column1, s.recording, NULL) AND k.pack_ns = s.pack_ns
	AND k.dt_ns = s.dt_ns
WHERE coalesce(filled >> place & 1, w.client NOT NULL);

-- The sums of both tables of work over all clients, for each engine in each interval. `load` is the
-- sum of their utilization. Both are NULL if no client has busy time.
CREATE VIEW stored_gpu_engine_work AS SELECT r.recording, s.t_ns, s.dt_ns,
	e.engine_id, e.device_id, e.device, e.engine,
	nullif((SELECT coalesce(sum(busy_ns), 0) FROM stored_gpu_work w
		WHERE (w.recording, w.t_ns, w.engine_id) = (r.recording, s.t_ns, e.engine_id)) +
	       (SELECT coalesce(sum(CAST(substr(busy_list, place * width + 1, width) AS INTEGER)), 0)
		FROM stored_gpu_packs k
		WHERE (k.recording, k.pack_ns, k.dt_ns, k.engine_id) =
		      (r.recording, s.pack_ns, s.dt_ns, e.engine_id)), 0) AS busy_ns,
	nullif((SELECT total(busy_ns / (s.dt_ns + extra_ns + 0.0)) FROM stored_gpu_work w
		WHERE (w.recording, w.t_ns, w.engine_id) = (r.recording, s.t_ns, e.engine_id)) +
	       (SELECT total(CAST(substr(busy_list, place * width + 1, width) AS INTEGER) /
			     (k.dt_ns + extra_ns + 0.0))
		FROM stored_gpu_packs k
		WHERE (k.recording, k.pack_ns, k.dt_ns, k.engine_id) =
		      (r.recording, s.pack_ns, s.dt_ns, e.engine_id)), 0) AS load
FROM stored_recordings r
CROSS JOIN stored_gpu_engines e ON e.recording = r.recording
CROSS JOIN stored_gpu_samples s ON s.recording = r.recording;

-- Each change of a clock. `id` is that of an engine or of a device. An engine whose `hz` is NULL
-- runs on its device's clock. 0 means that the clock is stopped or not recorded.
CREATE TABLE stored_gpu_clocks (
	recording INTEGER, id INTEGER, t_ns INTEGER, hz INTEGER,
	PRIMARY KEY (recording, id, t_ns)
) WITHOUT ROWID;

-- Sums over all clients, for each engine in each block. load_ns is busy_ns divided by the capacity.
-- known_ns is the time for which the sum is known at least as a lower bound, and complete_ns the
-- time for which every process and client was known. `revised` is 1 if the row had to be computed
-- from single samples: see queries/revise_engine_blocks.sql.
CREATE TABLE stored_gpu_engine_blocks (
	recording INTEGER, block_ns INTEGER, engine_id INTEGER,
	busy_ns INTEGER, load_ns REAL, known_ns INTEGER, complete_ns INTEGER,
	peak REAL, freq_hz REAL, revised INTEGER, peak_freq_hz INTEGER,
	PRIMARY KEY (recording, block_ns, engine_id)
) WITHOUT ROWID;

-- load_ns is busy_ns divided by the capacity of its spans.
CREATE TABLE stored_gpu_totals (
	recording INTEGER, client INTEGER, engine_id INTEGER, capacity INTEGER, maxfreq_hz INTEGER,
	busy_ns INTEGER, cycles INTEGER, utilization REAL, coverage REAL, load_ns REAL,
	PRIMARY KEY (recording, client, engine_id)
) WITHOUT ROWID;

-- `is_last` is 1 for a level that still held at a gap or at the end of the run.
CREATE TABLE stored_gpu_memory (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, client INTEGER, region TEXT,
	total_bytes INTEGER, resident_bytes INTEGER, shared_bytes INTEGER, active_bytes INTEGER,
	purgeable_bytes INTEGER, is_last INTEGER
);
CREATE INDEX stored_gpu_memory_by_run ON stored_gpu_memory (recording);

CREATE TABLE stored_gpu_keys (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, client INTEGER, key TEXT, value, unit TEXT
);
CREATE INDEX stored_gpu_keys_by_run ON stored_gpu_keys (recording);

CREATE TABLE stored_gpu_devices (
	recording INTEGER, device TEXT, driver TEXT, model TEXT, uuid TEXT,
	PRIMARY KEY (recording, device)
) WITHOUT ROWID;

CREATE VIEW gpu_devices (
	-- Each GPU and NPU that has a render or accel node or NVIDIA's driver, whether or not it had a client.
	recording,
	device,		-- As in gpu_clients
	driver,		-- The driver in sysfs
	model,		-- Its product name, or its vendor and PCI ids, or its first device-tree compatible
	uuid		-- An NVIDIA GPU's UUID, as nvidia-smi -L prints it
) AS SELECT recording, device, driver, model, uuid FROM stored_gpu_devices;

CREATE VIEW gpu_clients (
	-- One row for each open of a GPU or NPU, however many descriptors and processes shared it. The source nvidia has one for each process and GPU.
	recording,
	client,		-- Its number in this database
	device,		-- The last part of the device's sysfs path
	driver,		-- drm-driver, or else the driver in sysfs
	client_id,	-- drm-client-id
	pid,		-- The process that most likely used it
	comm,		-- That process's name; the latest, if it changed
	name,		-- drm-client-name
	cgroup,		-- That process's cgroup: its v2 path, or a v1 path that says more
	first_ns,	-- When it was first seen [ns]
	last_ns,	-- When it was last seen [ns]
	reports,	-- What its driver printed: 'engines and memory', 'engines', 'memory' or 'nothing'
	container,	-- The id of the container that the cgroup belongs to, or NULL
	pod		-- Likewise the UID of a Kubernetes pod, or the id of a Podman pod
) AS SELECT recording, client, device, driver, client_id, pid, comm, name, cgroup,
	first_ns, last_ns, reports, container, pod
FROM stored_gpu_clients;

CREATE VIEW gpu_holders (
	-- Every descriptor that referred to a client.
	recording,
	client,		-- As in gpu_clients
	pid,		-- The process that held it
	comm,		-- That process's name; the latest, if it changed
	fd,		-- The descriptor's number; NULL for a process that the source nvidia found
	first_ns,	-- When it was first seen [ns]
	last_ns,	-- When it was last seen [ns]
	cgroup		-- That process's cgroup, as in gpu_clients
) AS SELECT recording, client, pid, comm, fd, first_ns, last_ns, cgroup FROM stored_gpu_holders;

CREATE VIEW gpu_usage (
	-- The work of each client on each engine in each sample. An unknown interval has no row.
	recording,
	t_ns,
	dt_ns,
	client,		-- As in gpu_clients
	device,		-- The client's device
	pid,		-- The process that most likely used the client
	comm,		-- That process's name
	engine,		-- As the driver names it
	busy_ns,	-- Busy time as the driver counts it; NULL if only cycles are known [ns]
	utilization,	-- busy_ns / (time between the two reads x capacity) [1 = 100 %]
	cycles,		-- Busy cycles, if the driver counts them
	peak_share,	-- cycles, as a share of what the highest clock allows [1 = 100 %]
	estimated	-- 1 if busy time is a sampled percentage (NVIDIA) or includes a queued job (panfrost)
) AS SELECT recording, t_ns, dt_ns, client, device, pid, comm, engine,
	busy_ns, busy_ns / full_ns, cycles,
	CASE peak_hz WHEN 0 THEN busy_ns / full_ns ELSE cycles * 1e9 / (peak_hz * full_ns) END,
	estimated IS 1
FROM (
	SELECT r.recording, s.t_ns, s.dt_ns, p.client, c.device, c.pid, c.comm, e.engine, p.peak_hz,
		e.estimated,
		CASE WHEN p.busy_ns > 0 THEN coalesce((
			SELECT CAST(substr(busy_list, place * width + 1, width) AS INTEGER)
			FROM stored_gpu_packs k
			WHERE (k.recording, k.pack_ns, k.dt_ns, k.engine_id, k.client) =
			      (r.recording, s.pack_ns, s.dt_ns, p.engine_id, p.client)
				AND filled >> place & 1), (
			SELECT busy_ns FROM stored_gpu_work w
			WHERE (w.recording, w.t_ns, w.engine_id, w.client) =
			      (r.recording, s.t_ns, p.engine_id, p.client)), 0)
		ELSE p.busy_ns END AS busy_ns,
		CASE WHEN p.cycles > 0 THEN coalesce((
			SELECT cycles FROM stored_gpu_work w
			WHERE (w.recording, w.t_ns, w.engine_id, w.client) =
			      (r.recording, s.t_ns, p.engine_id, p.client)), 0)
		ELSE p.cycles END AS cycles,
		CASE WHEN p.busy_ns > 0 OR p.cycles > 0 THEN s.dt_ns + coalesce((
			SELECT extra_ns FROM stored_gpu_packs k
			WHERE (k.recording, k.pack_ns, k.dt_ns, k.engine_id, k.client) =
			      (r.recording, s.pack_ns, s.dt_ns, p.engine_id, p.client)
				AND filled >> place & 1), (
			SELECT extra_ns FROM stored_gpu_work w
			WHERE (w.recording, w.t_ns, w.engine_id, w.client) =
			      (r.recording, s.t_ns, p.engine_id, p.client)), 0) + 0.0
		ELSE 1.0 END AS full_ns
	FROM stored_recordings r
	CROSS JOIN stored_gpu_samples s ON s.recording = r.recording
	CROSS JOIN stored_gpu_spans p ON p.recording = r.recording AND p.block_ns = (
		SELECT max(block_ns) FROM stored_gpu_blocks b
		WHERE b.recording = r.recording AND b.block_ns <= s.t_ns)
	CROSS JOIN stored_gpu_clients c ON c.client = p.client
	CROSS JOIN stored_gpu_engines e ON e.engine_id = p.engine_id
	WHERE +p.from_ns <= s.t_ns AND +p.to_ns > s.t_ns
		AND (p.busy_ns IS NOT NULL OR p.cycles IS NOT NULL)
);

CREATE VIEW gpu_work (
	-- The rows of gpu_usage that have some busy time. It is several times faster. Over long
	-- times, use gpu_usage_by_minute.
	recording,
	t_ns,
	dt_ns,
	client,		-- As in gpu_clients
	device,		-- The client's device
	pid,		-- The process that most likely used the client
	comm,		-- That process's name
	engine,		-- As the driver names it
	busy_ns,	-- Busy time as the driver counts it [ns]
	utilization,	-- As in gpu_usage [1 = 100 %]
	estimated	-- As in gpu_usage
) AS SELECT r.recording, w.t_ns, w.dt_ns, w.client, c.device, c.pid, c.comm, e.engine,
	w.busy_ns, w.busy_ns / (w.dt_ns + w.extra_ns + 0.0), e.estimated IS 1
FROM stored_recordings r
CROSS JOIN stored_gpu_all_work w ON w.recording = r.recording
CROSS JOIN stored_gpu_clients c ON c.client = w.client
CROSS JOIN stored_gpu_engines e ON e.engine_id = w.engine_id
WHERE w.busy_ns > 0;

CREATE VIEW gpu_usage_by_minute (
	-- gpu_usage with a row for each minute of the run. It is much faster over long times.
	recording,
	t_ns,		-- The start of the client's first known interval in the minute [ns]
	dt_ns,		-- The time for which it was known [ns]
	client,		-- As in gpu_clients
	device,		-- The client's device
	pid,		-- The process that most likely used the client
	comm,		-- That process's name
	engine,		-- As the driver names it
	busy_ns,	-- Busy time as the driver counts it [ns]
	utilization,	-- The mean over dt_ns [1 = 100 %]
	cycles,		-- Busy cycles, if the driver counts them
	peak_share,	-- cycles, as a share of what the highest clock allows [1 = 100 %]
	peak_utilization,-- The highest utilization of one interval [1 = 100 %]
	estimated	-- 1 if busy time is a sampled percentage (NVIDIA) or includes a queued job (panfrost)
) AS SELECT m.recording, t_ns, dt_ns, m.client, c.device, pid, comm, engine,
	busy_ns, utilization, cycles, peak_share, peak, e.estimated IS 1
FROM stored_gpu_minutes m
CROSS JOIN stored_gpu_clients c ON c.client = m.client
CROSS JOIN stored_gpu_engines e ON e.engine_id = m.engine_id;

CREATE TABLE stored_gpu_minutes (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, client INTEGER, engine_id INTEGER,
	busy_ns INTEGER, utilization REAL, cycles INTEGER, peak_share REAL, peak REAL
);
CREATE INDEX stored_gpu_minutes_by_run ON stored_gpu_minutes (recording);

CREATE VIEW gpu_totals (
	-- The work of each client on each engine over the whole run.
	recording,
	client,		-- As in gpu_clients
	device,		-- The client's device
	pid,		-- The process that most likely used the client
	comm,		-- That process's name
	engine,		-- As the driver names it
	busy_ns,	-- The driver's count over the known intervals; NULL if there is none [ns]
	utilization,	-- The mean over the whole run, leaving out unknown time [1 = 100 %]
	coverage,	-- The share of the recording for which the driver's count is known [1 = 100 %]
	cycles,		-- Busy cycles, if the driver counts them
	capacity,	-- How many identical engines the name stands for
	maxfreq_hz,	-- The engine's highest clock, if the driver prints it [Hz]
	estimated	-- 1 if busy time is a sampled percentage (NVIDIA) or includes a queued job (panfrost)
) AS SELECT t.recording, t.client, c.device, c.pid, c.comm, e.engine,
	t.busy_ns, t.utilization, t.coverage, t.cycles, t.capacity, t.maxfreq_hz, e.estimated IS 1
FROM stored_gpu_totals t
CROSS JOIN stored_gpu_clients c ON c.client = t.client
CROSS JOIN stored_gpu_engines e ON e.engine_id = t.engine_id;

CREATE VIEW gpu_device_usage (
	-- The work of all clients on each engine of each device in each sample.
	recording,
	t_ns,
	dt_ns,
	device,		-- The last part of the device's sysfs path
	engine,		-- As the driver names it
	busy_ns,	-- The sum over the known clients; NULL if none worked and one is unknown [ns]
	utilization,	-- The sum of their utilization [1 = 100 %]
	freq_hz,	-- Its clock at the end of the interval; NULL if stopped or unknown [Hz]
	complete	-- 1 if nothing showed a missed process or client, or unattributed load; at 0 the
			-- sums are lower bounds
) AS SELECT recording, t_ns, dt_ns, device, engine,
	coalesce(busy_ns, CASE WHEN known THEN 0 END),
	coalesce(load, CASE WHEN known THEN 0.0 END),
	nullif(coalesce((SELECT hz FROM stored_gpu_clocks k
		  WHERE k.recording = d.recording AND k.id = d.engine_id AND k.t_ns <= d.t_ns
		  ORDER BY k.t_ns DESC LIMIT 1),
		 (SELECT hz FROM stored_gpu_clocks k
		  WHERE k.recording = d.recording AND k.id = d.device_id AND k.t_ns <= d.t_ns
		  ORDER BY k.t_ns DESC LIMIT 1)), 0),
	(SELECT whole AND NOT EXISTS (
			SELECT 1 FROM stored_gpu_spans p INDEXED BY stored_gpu_unknown_spans
			WHERE (p.recording, p.block_ns, p.engine_id) = (b.recording, b.block_ns, d.engine_id)
				AND p.busy_ns IS NULL AND p.from_ns < d.t_ns + d.dt_ns AND p.to_ns > d.t_ns)
	 FROM stored_gpu_blocks b WHERE b.recording = d.recording AND b.block_ns <= d.t_ns
	 ORDER BY b.block_ns DESC LIMIT 1)
	AND NOT EXISTS (SELECT 1 FROM stored_gpu_missed_opens m
			WHERE m.recording = d.recording AND m.t_ns = d.t_ns)
	AND coalesce((SELECT u.t_ns + u.dt_ns <= d.t_ns FROM stored_gpu_unattributed u
			    WHERE u.recording = d.recording AND u.device = d.device AND u.t_ns <= d.t_ns
			    ORDER BY u.t_ns DESC LIMIT 1), 1)
FROM (
	SELECT *, NOT EXISTS (
		SELECT 1 FROM stored_gpu_spans p INDEXED BY stored_gpu_unknown_spans
		WHERE p.recording = s.recording AND p.block_ns = (
				SELECT max(block_ns) FROM stored_gpu_blocks b
				WHERE b.recording = s.recording AND b.block_ns <= s.t_ns)
			AND p.engine_id = s.engine_id AND p.busy_ns IS NULL
			AND p.from_ns <= s.t_ns AND p.to_ns > s.t_ns) AS known
	FROM stored_gpu_engine_work s
) d;

CREATE VIEW gpu_device_usage_by_minute (
	-- gpu_device_usage with a row for each minute of the run. It is much faster over long times.
	recording,
	t_ns,		-- The start of the minute's first interval [ns]
	dt_ns,		-- The time for which busy_ns was not NULL [ns]
	device,		-- The last part of the device's sysfs path
	engine,		-- As the driver names it
	busy_ns,	-- The sum over the known clients [ns]
	utilization,	-- The mean over dt_ns [1 = 100 %]
	freq_hz,	-- The mean clock, where it was known [Hz]
	complete,	-- 1 if it was so in gpu_device_usage throughout
		peak_utilization,-- The highest utilization of one interval [1 = 100 %]
	peak_freq_hz	-- The highest clock of one interval [Hz]
) AS SELECT b.recording, min(b.block_ns), sum(b.known_ns), e.device, e.engine,
	sum(b.busy_ns), total(b.load_ns) / sum(b.known_ns),
	sum(b.freq_hz * b.known_ns) / sum(CASE WHEN b.freq_hz IS NOT NULL THEN b.known_ns END),
	min(b.complete_ns = k.end_ns - k.block_ns AND NOT EXISTS (
		SELECT 1 FROM stored_gpu_unattributed u
		WHERE u.recording = b.recording AND u.device = e.device
			AND u.t_ns >= k.block_ns AND u.t_ns < k.end_ns)),
	max(b.peak), max(b.peak_freq_hz)
FROM stored_gpu_blocks k
CROSS JOIN stored_gpu_engine_blocks b ON b.recording = k.recording AND b.block_ns = k.block_ns
CROSS JOIN stored_gpu_engines e ON e.engine_id = b.engine_id
GROUP BY b.recording, k.block_ns / 60000000000, b.engine_id HAVING sum(b.known_ns) > 0;

-- Intervals. `source` is the number of the source that measured it. `counted` is 1 if the figure is
-- from a counter of busy time, and 0 if it is a sampled percentage.
CREATE TABLE stored_gpu_load (
	recording INTEGER, device TEXT, t_ns INTEGER, dt_ns INTEGER, utilization REAL,
	driver TEXT, source INTEGER, counted INTEGER,
	PRIMARY KEY (recording, device, t_ns)
) WITHOUT ROWID;

CREATE VIEW gpu_device_load (
	-- The load that a device itself reports, whoever caused it. An unknown interval has no row.
	recording,
	t_ns,
	dt_ns,
	device,		-- As in gpu_clients
	utilization,	-- The share of the time in which it was busy [1 = 100 %]
	estimated	-- 1 if that is a sampled percentage, and 0 if the device counts its busy time
) AS SELECT recording, t_ns, dt_ns, device, utilization, NOT counted FROM stored_gpu_load;

CREATE VIEW gpu_device_load_by_minute (
	-- gpu_device_load with a row for each minute of the run.
	recording,
	t_ns,		-- The start of the minute's first known interval [ns]
	dt_ns,		-- The time for which the load was known [ns]
	device,		-- As in gpu_clients
	utilization,	-- The mean over dt_ns [1 = 100 %]
	estimated,	-- 1 if that is from a sampled percentage
	peak_utilization-- The highest utilization of one interval [1 = 100 %]
) AS SELECT recording, min(t_ns), sum(dt_ns), device, total(utilization * dt_ns) / sum(dt_ns),
	NOT min(counted), max(utilization)
FROM stored_gpu_load GROUP BY recording, device, t_ns / 60000000000;

-- Intervals, of about a second each.
CREATE TABLE stored_gpu_unattributed (
	recording INTEGER, device TEXT, t_ns INTEGER, dt_ns INTEGER, utilization REAL,
	PRIMARY KEY (recording, device, t_ns)
) WITHOUT ROWID;

CREATE VIEW gpu_unattributed_load (
	-- The seconds in which a device was clearly busier than its clients' counters explain.
	recording,
	t_ns,
	dt_ns,
	device,		-- As in gpu_clients
	utilization	-- Its own load less its clients' work, which is an estimate [1 = 100 %]
) AS SELECT recording, t_ns, dt_ns, device, utilization FROM stored_gpu_unattributed;

-- Levels, for the time in which the causes are known. `reasons` is a mask of enum throttle_reason,
-- and 0 while the device names none.
CREATE TABLE stored_gpu_throttling (
	recording INTEGER, device TEXT, t_ns INTEGER, dt_ns INTEGER, reasons INTEGER,
	PRIMARY KEY (recording, device, t_ns)
) WITHOUT ROWID;

CREATE VIEW gpu_throttling (
	-- Levels: each cause that a device gave for holding its clock down. Causes can overlap.
	recording,
	t_ns,
	dt_ns,
	device,		-- As in gpu_clients
	reason		-- power, thermal, current or other
) AS SELECT recording, t_ns, dt_ns, device, column2 FROM stored_gpu_throttling
CROSS JOIN (VALUES (1, 'power'), (2, 'thermal'), (4, 'current'), (8, 'other'))
WHERE reasons & column1;

CREATE VIEW gpu_memory (
	-- Levels: each client's buffers in each region. The statistics overlap: never add them.
	recording,
	t_ns,
	dt_ns,
	client,		-- As in gpu_clients
	device,		-- The client's device
	pid,		-- The process that most likely used the client
	comm,		-- That process's name
	region,		-- As the driver names it
	total_bytes,	-- All its buffers, backed by memory or not [bytes]
	resident_bytes,	-- Those backed by memory [bytes]
	shared_bytes,	-- Those that another client holds too [bytes]
	active_bytes,	-- Those that an engine is using [bytes]
	purgeable_bytes	-- Those that the kernel may drop [bytes]
) AS SELECT m.recording, t_ns, dt_ns, m.client, device, pid, comm, region,
	total_bytes, resident_bytes, shared_bytes, active_bytes, purgeable_bytes
FROM stored_gpu_memory m CROSS JOIN stored_gpu_clients c ON c.client = m.client;

CREATE VIEW gpu_keys (
	-- Levels: every fdinfo key that no other view interprets.
	recording,
	t_ns,
	dt_ns,
	client,		-- As in gpu_clients
	key,		-- As the driver prints it
	value,		-- A whole number, with sizes in bytes; or else the text
	unit		-- bytes, Hz, ns, the driver's own word, or NULL
) AS SELECT * FROM stored_gpu_keys;

CREATE TABLE stored_gpu_unmeasured (
	recording INTEGER, device TEXT, kind TEXT, PRIMARY KEY (recording, device, kind)
) WITHOUT ROWID;

CREATE VIEW gpu_unmeasured_devices (
	-- The devices whose driver gave no busy time for some client, at some time in the run.
	recording,
	device,		-- As in gpu_clients
	kind		-- The kind of the rows in problems that say why: profiling, old_format, no_usage,
			-- not_measured or mig
) AS SELECT recording, device, kind FROM stored_gpu_unmeasured;
