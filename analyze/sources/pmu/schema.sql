-- The events that -e asked for.

-- A HiSilicon latency event sums the delays of packets. Its `partner` is the id of the event that
-- counts those packets, and partner_config is the config that such an event has.
CREATE TABLE stored_pmu_events (
	id INTEGER PRIMARY KEY, recording INTEGER, pmu TEXT, event TEXT, typed TEXT,
	type INTEGER, config INTEGER, config1 INTEGER, config2 INTEGER, config3 INTEGER, terms TEXT,
	scale REAL, unit TEXT, is_level INTEGER, generic TEXT, partner_config INTEGER, partner INTEGER,
	count REAL, per_s REAL, mean REAL, coverage REAL
);
CREATE INDEX stored_pmu_events_by_run ON stored_pmu_events (recording);

-- One event on one CPU.
CREATE TABLE stored_pmu_series (
	series INTEGER PRIMARY KEY, recording INTEGER, event INTEGER,
	cpu INTEGER, socket INTEGER, die INTEGER
);
CREATE INDEX stored_pmu_series_by_run ON stored_pmu_series (recording);

-- One series in one interval. `raw` is the rise of its count, or for a level its last reading, and
-- is NULL if unknown. The event had a hardware counter for running_ns, and none for waiting_ns.
-- waiting_ns is NULL too if the CPU came or went in the interval.
CREATE TABLE stored_pmu_counts (
	recording INTEGER, t_ns INTEGER, series INTEGER,
	raw INTEGER, running_ns INTEGER, waiting_ns INTEGER,
	PRIMARY KEY (recording, t_ns, series)
) WITHOUT ROWID;

-- One series in the minute that starts at t_ns: see struct pmu_series_sums. A minute has either
-- all of its rows or none.
CREATE TABLE stored_pmu_minutes (
	recording INTEGER, t_ns INTEGER, series INTEGER, amount REAL, known_ns REAL, enabled_ns REAL,
	open_ns REAL, measured_ns REAL, skipped_ns REAL,
	PRIMARY KEY (recording, t_ns, series)
) WITHOUT ROWID;

-- The same for the intervals that start in one block of 5 s, so that a mark or a window that cuts
-- a minute leaves few intervals to add up. Only blocks with many intervals are stored. t_ns is the
-- start of the first. A row is out of date if a cut has left the block with fewer `intervals`.
CREATE TABLE stored_pmu_blocks (
	recording INTEGER, t_ns INTEGER, series INTEGER, amount REAL, known_ns REAL, enabled_ns REAL,
	open_ns REAL, measured_ns REAL, skipped_ns REAL, intervals INTEGER,
	PRIMARY KEY (recording, t_ns, series)
) WITHOUT ROWID;

-- Intervals: an event's rate, summed over its CPUs. These only spare pmu_rates some work, so they
-- are stored only if there are many CPUs. An interval has either all of its rows or none.
CREATE TABLE stored_pmu_rates (
	recording INTEGER, t_ns INTEGER, event INTEGER, dt_ns INTEGER, per_s REAL,
	PRIMARY KEY (recording, t_ns, event)
) WITHOUT ROWID;

-- The + keeps SQLite from searching a query's whole range of time again for each interval.
CREATE VIEW stored_pmu_scaled AS
SELECT r.recording, i.t_ns, i.dt_ns, e.id, e.partner, e.pmu, e.event, s.cpu, s.socket, s.die, e.unit,
	e.is_level, running_ns + waiting_ns AS enabled_ns,
	CASE WHEN e.scale = 1 AND waiting_ns = 0 THEN raw
	     WHEN waiting_ns = 0 THEN raw * e.scale
	     ELSE raw * e.scale * (running_ns + 0.0 + waiting_ns) / running_ns END AS count,
	CASE WHEN NOT e.is_level THEN raw * e.scale * 1e9 / running_ns END AS per_s,
	coalesce(running_ns / (running_ns + 0.0 + waiting_ns), 0.0) AS coverage
FROM stored_recordings r
CROSS JOIN stored_samples i ON i.recording = r.recording AND i.source = 4
CROSS JOIN stored_pmu_counts c ON c.recording = +i.recording AND c.t_ns = +i.t_ns
CROSS JOIN stored_pmu_series s ON s.series = c.series
CROSS JOIN stored_pmu_events e ON e.id = s.event;

CREATE VIEW pmu_counts (
	-- What each -e event counted in each interval, on each CPU that it was opened on.
	recording,
	t_ns,
	dt_ns,
	pmu,		-- The PMU's name in sysfs
	event,		-- The event as typed, or the label that name= gave it
	cpu,		-- The CPU that it was opened on
	socket,		-- That CPU's physical package
	die,		-- That CPU's die, in one numbering for the machine
	count,		-- Scaled for multiplexing and by the event's .scale; NULL if unknown.
			-- For a level (see pmu_events), the reading at the interval's end
	per_s,		-- count per second, timed by the counter's own clock; NULL for a level
	unit,		-- The event's .unit, ns for the clocks, else NULL
	coverage	-- The share of the interval for which it had a counter [1 = 100 %]
) AS SELECT recording, t_ns, dt_ns, pmu, event, cpu, socket, die, count, per_s, unit, coverage
FROM stored_pmu_scaled;

CREATE VIEW pmu_rates (
	-- The rate of each -e event in each interval, summed over a PMU's CPUs. Over long times, use
	-- pmu_counts_by_minute.
	recording,
	t_ns,
	dt_ns,
	pmu,		-- The PMU's name in sysfs
	event,		-- The event as typed, or the label that name= gave it
	per_s,		-- NULL if one CPU's is unknown, and for a level
	unit		-- The unit of what is counted each second, as in pmu_counts
) AS SELECT r.recording, t_ns, dt_ns, pmu, e.event, r.per_s, unit
FROM stored_pmu_rates r CROSS JOIN stored_pmu_events e ON e.id = r.event
UNION ALL
SELECT i.recording, i.t_ns, i.dt_ns, pmu, e.event,
	nullif(total(coalesce(iif(is_level, NULL, raw * scale * 1e9 / running_ns), 9e999)), 9e999), unit
FROM stored_recordings r
CROSS JOIN stored_samples i ON i.recording = r.recording AND i.source = 4
CROSS JOIN stored_pmu_counts c ON c.recording = +i.recording AND c.t_ns = +i.t_ns
CROSS JOIN stored_pmu_series s ON s.series = c.series
CROSS JOIN stored_pmu_events e ON e.id = s.event
WHERE NOT EXISTS (SELECT 1 FROM stored_pmu_rates k WHERE k.recording = i.recording AND k.t_ns = i.t_ns)
GROUP BY i.recording, i.t_ns, pmu, e.event;

CREATE VIEW stored_pmu_unsummed AS SELECT * FROM stored_run_minutes u
WHERE source = 4 AND NOT EXISTS (SELECT 1 FROM stored_pmu_minutes m
	WHERE m.recording = u.recording AND m.t_ns = u.from_ns);

-- Each series in each minute. `amount` has the event's scale, and is weighted by time for a level.
CREATE VIEW stored_pmu_all_minutes AS
SELECT m.recording, t_ns, e.id, partner, pmu, e.event, cpu, socket, die, unit, is_level,
	amount * scale AS amount, known_ns, enabled_ns, measured_ns / open_ns AS coverage
FROM stored_pmu_minutes m
CROSS JOIN stored_pmu_series s ON s.series = m.series
CROSS JOIN stored_pmu_events e ON e.id = s.event
UNION ALL
SELECT u.recording, from_ns, id, partner, pmu, event, cpu, socket, die, unit, is_level,
	total(count * iif(is_level, dt_ns, 1)), total(dt_ns * (count NOT NULL)),
	total(enabled_ns * (count NOT NULL)), total(coverage * dt_ns) / sum(dt_ns)
FROM stored_pmu_unsummed u CROSS JOIN stored_pmu_scaled c ON c.recording = u.recording
WHERE t_ns >= from_ns AND t_ns < to_ns
GROUP BY u.recording, from_ns, id, partner, pmu, event, cpu;

CREATE VIEW pmu_counts_by_minute (
	-- pmu_counts summed for each minute, which is faster to query over long times. pmu_totals is
	-- faster still.
	recording,
	t_ns,		-- Start of the minute [ns]
	dt_ns,		-- The time for which the count was known [ns]
	pmu,		-- The PMU's name in sysfs
	event,		-- The event as typed, or the label that name= gave it
	cpu,		-- The CPU that it was opened on
	socket,		-- That CPU's physical package
	die,		-- That CPU's die, in one numbering for the machine
	count,		-- The sum of the known intervals, or for a level their mean; NULL if there was none
	per_s,		-- count per second, timed by the counter's own clock; NULL for a level
	unit,		-- As in pmu_counts
	coverage	-- The mean of all the intervals [1 = 100 %]
) AS SELECT recording, t_ns, CAST(known_ns AS INTEGER), pmu, event, cpu, socket, die,
	CASE WHEN is_level THEN amount / known_ns WHEN known_ns THEN amount END,
	CASE WHEN NOT is_level THEN amount * 1e9 / enabled_ns END, unit, coverage
FROM stored_pmu_all_minutes;

CREATE VIEW pmu_events (
	-- What was asked of the kernel for each -e event, on each PMU that its text matched.
	recording,
	pmu,		-- The PMU's name in sysfs
	event,		-- The event as typed, or the label that name= gave it
	type,		-- perf_event_attr.type
	config,		-- perf_event_attr.config; negative if bit 63 is set
	config1,	-- perf_event_attr.config1
	config2,	-- perf_event_attr.config2
	terms,		-- The config words decoded with the recorded format/ files, without the fields
			-- that are 0; NULL for a generic event
	config3,	-- perf_event_attr.config3
	typed,		-- The event as typed, also where it has a label
	scale,		-- The event's .scale, which counts already include
	unit,		-- The unit of its counts, or NULL
	is_level,	-- 1 if sysfs marks it .snapshot: it is a level, never to be summed over time
	generic		-- perf's generic name for what it counts, however it was typed; else NULL
) AS SELECT recording, pmu, event, type, config, config1, config2, terms,
	config3, typed, scale, unit, is_level, generic
FROM stored_pmu_events;

CREATE VIEW pmu_totals (
	-- Each -e event over the whole run, summed over a PMU's CPUs.
	recording,
	pmu,		-- The PMU's name in sysfs
	event,		-- The event as typed, or the label that name= gave it
	count,		-- The total, scaled up also for whole intervals in which it had no counter.
			-- NULL for a level, and if one of its CPUs never counted it
	per_s,		-- The mean rate
	unit,		-- The unit of count, or NULL
	coverage,	-- The share of the time that was really measured [1 = 100 %]
	generic,	-- cycles, instructions or another of perf's generic names, however it was typed
	mean		-- For a level, its mean over time and CPUs; else NULL
) AS SELECT recording, pmu, event, count, per_s, unit, coverage, generic, mean
FROM stored_pmu_events;

CREATE VIEW pmu_ipc (
	-- Instructions per cycle over the whole run, for each core PMU that counted both.
	recording,
	pmu,			-- The PMU's name in sysfs
	instructions_per_cycle,	-- If several events count cycles or instructions, the first is used
	coverage		-- The lower of the two events' coverages [1 = 100 %]
) AS WITH first AS (
	SELECT recording, pmu, generic, per_s, coverage, min(id) FROM stored_pmu_events
	WHERE generic IN ('cycles', 'instructions') GROUP BY recording, pmu, generic
)
SELECT i.recording, i.pmu, i.per_s / c.per_s, min(i.coverage, c.coverage)
FROM first i JOIN first c ON c.recording = i.recording AND c.pmu = i.pmu
WHERE i.generic = 'instructions' AND c.generic = 'cycles';

CREATE VIEW pmu_latency (
	-- Mean PCIe latency on HiSilicon, where -e gave a *_latency event and its *_cnt partner with
	-- the same filters. Over a window, divide the sum of cycles by the sum of packets.
	recording,
	t_ns,
	dt_ns,
	pmu,		-- The PMU's name in sysfs
	event,		-- The latency event as typed, or the label that name= gave it
	latency_cycles,	-- The mean delay of a packet; NULL if none passed [cycles]
	cycles,		-- The delays of all packets, summed [cycles]
	packets,	-- The packets that were timed
	coverage	-- The lower of the two events' coverages [1 = 100 %]
) AS SELECT d.recording, d.t_ns, d.dt_ns, d.pmu, d.event, d.count * 1.0 / n.count,
	CASE WHEN n.count IS NOT NULL THEN d.count END, CASE WHEN d.count IS NOT NULL THEN n.count END,
	min(d.coverage, n.coverage)
FROM stored_pmu_scaled d
CROSS JOIN stored_pmu_scaled n
	ON n.recording = d.recording AND n.t_ns = d.t_ns AND n.id = d.partner AND n.cpu = d.cpu
WHERE d.partner IS NOT NULL;

CREATE VIEW pmu_latency_by_minute (
	-- pmu_latency summed for each minute, which is faster to query over long times.
	recording,
	t_ns,		-- Start of the minute [ns]
	dt_ns,		-- The time for which the latency event was known [ns]
	pmu,		-- The PMU's name in sysfs
	event,		-- The latency event as typed, or the label that name= gave it
	latency_cycles,	-- The mean delay of a packet; NULL if none passed [cycles]
	cycles,		-- The delays of all packets, summed. NULL, as the other two figures are, unless
			-- both events were known for the same length of time [cycles]
	packets,	-- The packets that were timed
	coverage	-- The lower of the two events' coverages [1 = 100 %]
) AS SELECT recording, t_ns, dt_ns, pmu, event, iif(is_known, cycles / packets, NULL),
	iif(is_known, cycles, NULL), iif(is_known, packets, NULL), coverage
FROM (
	SELECT m.recording, t_ns, d.pmu, d.event, min(m.coverage) AS coverage,
		CAST(total(known_ns * (m.id = d.id)) AS INTEGER) AS dt_ns,
		min(known_ns) > 0 AND min(known_ns) = max(known_ns) AS is_known,
		total(amount * (m.id = d.id)) AS cycles, total(amount * (m.id = d.partner)) AS packets
	FROM (SELECT * FROM stored_pmu_events WHERE partner NOT NULL) d
	CROSS JOIN stored_pmu_all_minutes m ON m.id IN (d.id, d.partner)
	GROUP BY m.recording, t_ns, d.id, cpu HAVING count(*) = 2
);
