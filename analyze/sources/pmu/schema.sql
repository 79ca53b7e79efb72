-- The events that -e asked for.

-- A HiSilicon latency event sums the delays of packets. Its `partner` is the id of the event that
-- counts those packets, and partner_config is the config that such an event has.
CREATE TABLE stored_pmu_events (
	id INTEGER PRIMARY KEY, recording INTEGER, pmu TEXT, event TEXT, typed TEXT,
	type INTEGER, config INTEGER, config1 INTEGER, config2 INTEGER, config3 INTEGER, terms TEXT,
	scale REAL, unit TEXT, is_level INTEGER, generic TEXT, partner_config INTEGER, partner INTEGER,
	count REAL, per_s REAL, mean REAL, coverage REAL
);

-- One event on one CPU.
CREATE TABLE stored_pmu_series (
	series INTEGER PRIMARY KEY, recording INTEGER, event INTEGER,
	cpu INTEGER, socket INTEGER, die INTEGER
);

-- One series in one interval. `raw` is the rise of its count, or for a level its last reading, and
-- is NULL if unknown. The event had a hardware counter for running_ns, and none for waiting_ns.
-- waiting_ns is NULL too if the CPU came or went in the interval.
CREATE TABLE stored_pmu_counts (
	recording INTEGER, t_ns INTEGER, series INTEGER,
	raw INTEGER, running_ns INTEGER, waiting_ns INTEGER,
	PRIMARY KEY (recording, t_ns, series)
) WITHOUT ROWID;

-- One series in the minute that starts at t_ns: see struct pmu_series_sums. These only spare the
-- totals some work. A minute has either all of its rows or none.
CREATE TABLE stored_pmu_minutes (
	recording INTEGER, t_ns INTEGER, series INTEGER, amount REAL, known_ns REAL, enabled_ns REAL,
	open_ns REAL, measured_ns REAL, skipped_ns REAL,
	PRIMARY KEY (recording, t_ns, series)
) WITHOUT ROWID;

CREATE VIEW stored_pmu_scaled AS
SELECT c.recording, c.t_ns, i.dt_ns, e.id, e.partner, e.pmu, e.event, s.cpu, s.socket, s.die, e.unit,
	e.is_level, running_ns + waiting_ns AS enabled_ns,
	CASE WHEN e.scale = 1 AND waiting_ns = 0 THEN raw
	     WHEN waiting_ns = 0 THEN raw * e.scale
	     ELSE raw * e.scale * (running_ns + 0.0 + waiting_ns) / running_ns END AS count,
	CASE WHEN NOT e.is_level THEN raw * e.scale * 1e9 / running_ns END AS per_s,
	coalesce(running_ns / (running_ns + 0.0 + waiting_ns), 0.0) AS coverage
FROM stored_pmu_counts c
CROSS JOIN stored_pmu_series s ON s.series = c.series
CROSS JOIN stored_pmu_events e ON e.id = s.event
CROSS JOIN stored_samples i ON i.recording = c.recording AND i.source = 4 AND i.t_ns = c.t_ns;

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
