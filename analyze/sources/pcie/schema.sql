-- A layout lists what was counted, and lasts until a counter or a device comes or goes. Each of its
-- targets (a stack, root port or device with its own counters) has a position in the list. The
-- targets of one link are neighbours, and so are those of one die. See model/layout.h.
--
-- Each interval reserves one id of stored_pcie_counts for each target, from first_id on. With a
-- first_id of 100, the target at position 2 has id 102. A link or die whose `first` is 0 and whose
-- `last` is 2 is then the sum of ids 100 to 102.
CREATE TABLE stored_pcie_samples (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, layout INTEGER, first_id INTEGER,
	PRIMARY KEY (recording, t_ns)
) WITHOUT ROWID;

-- The bytes of one target in one interval. A target that was idle and fully counted has no row.
-- way0 to way3 are inbound read, inbound write, outbound read and outbound write. Ways 0 and 3 flow
-- to the device, and ways 1 and 2 to the host. The true time between the two reads is the sample's
-- dt_ns + skew_ns, and uncounted_ns is the part of it in which the counter did not run.
--
-- `peer` is 1 for traffic between devices, which adds to its link but not to its die. `echo` is 1 if
-- way2 looks like way0 counted again, and then it does not add to its link. Otherwise both are NULL.
--
-- A sum is unknown if one of its parts is. The views replace each NULL by infinity (9e999), and
-- turn an infinite sum back into NULL. That is faster than also counting the NULLs.
CREATE TABLE stored_pcie_counts (
	id INTEGER PRIMARY KEY, recording INTEGER,
	way0 INTEGER, way1 INTEGER, way2 INTEGER, way3 INTEGER,
	skew_ns INTEGER, uncounted_ns INTEGER, peer INTEGER, echo INTEGER
);

CREATE TABLE stored_pcie_targets (
	recording INTEGER, layout INTEGER, position INTEGER, way INTEGER, direction TEXT,
	socket INTEGER, die INTEGER, pmu TEXT, root_bus TEXT, root_port TEXT, device TEXT,
	len_mode TEXT, mapping TEXT,
	PRIMARY KEY (recording, layout, position, way)
) WITHOUT ROWID;

CREATE TABLE stored_pcie_dies (
	recording INTEGER, layout INTEGER, first INTEGER, way INTEGER, last INTEGER,
	direction TEXT, socket INTEGER, die INTEGER,
	PRIMARY KEY (recording, layout, first, way)
) WITHOUT ROWID;

CREATE TABLE stored_pcie_links (
	recording INTEGER, layout INTEGER, first INTEGER, to_host INTEGER, last INTEGER, flow TEXT,
	socket INTEGER, die INTEGER, pmu TEXT, root_bus TEXT, root_port TEXT, device TEXT,
	slot TEXT, labels TEXT, members INTEGER, mapping TEXT,
	PRIMARY KEY (recording, layout, first, to_host)
) WITHOUT ROWID;
-- For a query about one link. SQLite uses it only if it has `last` too.
CREATE INDEX stored_pcie_links_by_port ON stored_pcie_links (recording, layout, root_port, flow, last);

-- A root port's capacity. It holds from the interval that starts at t_ns until the port's next row.
CREATE TABLE stored_pcie_capacities (
	recording INTEGER, root_port TEXT, t_ns INTEGER, bytes_per_s REAL,
	PRIMARY KEY (recording, root_port, t_ns)
) WITHOUT ROWID;

CREATE TABLE stored_pcie_link_minutes (
	recording INTEGER, t_ns INTEGER, layout INTEGER, first INTEGER, to_host INTEGER,
	dt_ns INTEGER, bytes INTEGER, bytes_per_s REAL, utilization REAL, coverage REAL,
	link_bytes_per_s REAL, peak_bytes_per_s REAL, peak_utilization REAL,
	PRIMARY KEY (recording, t_ns, layout, first, to_host)
) WITHOUT ROWID;

-- A minute has either all of its rows or none.
CREATE TABLE stored_pcie_target_minutes (
	recording INTEGER, t_ns INTEGER, layout INTEGER, position INTEGER, way INTEGER,
	dt_ns INTEGER, bytes INTEGER, bytes_per_s REAL, coverage REAL, peak_bytes_per_s REAL,
	doubtful INTEGER,
	PRIMARY KEY (recording, t_ns, layout, position, way)
) WITHOUT ROWID;

CREATE TABLE stored_pcie_die_minutes (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, socket INTEGER, die INTEGER, direction TEXT,
	bytes INTEGER, bytes_per_s REAL, coverage REAL, peak_bytes_per_s REAL
);
CREATE INDEX stored_pcie_die_minutes_by_time ON stored_pcie_die_minutes (recording, t_ns);

CREATE TABLE stored_pcie_devices (
	recording INTEGER, address TEXT, vendor_id INTEGER, device_id INTEGER, class INTEGER,
	driver TEXT, label TEXT, slot TEXT, socket INTEGER, die INTEGER, pmu TEXT,
	root_bus TEXT, root_port TEXT, link_bytes_per_s REAL, max_link_bytes_per_s REAL,
	link_gt_per_s REAL, link_width INTEGER, max_link_gt_per_s REAL, max_link_width INTEGER,
	slot_link_bytes_per_s REAL, link_loaded_ns INTEGER, link_degraded INTEGER,
	first_ns INTEGER, last_ns INTEGER, link_port TEXT, line_bytes_per_s REAL
);

-- Levels.
CREATE TABLE stored_pcie_link_states (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, port TEXT, device TEXT,
	gt_per_s REAL, width INTEGER, max_gt_per_s REAL, max_width INTEGER, link_bytes_per_s REAL,
	state TEXT, degraded INTEGER, endpoint TEXT, labels TEXT, slot TEXT, port_above TEXT,
	device_max_gt_per_s REAL, device_max_width INTEGER, max_payload_bytes INTEGER,
	errors_counted INTEGER, emulated INTEGER
);

CREATE INDEX stored_pcie_link_states_by_port ON stored_pcie_link_states (recording, port, t_ns);

-- Intervals.
CREATE TABLE stored_pcie_errors (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, address TEXT, severity TEXT, kind TEXT,
	count INTEGER, label TEXT
);
CREATE INDEX stored_pcie_errors_by_run ON stored_pcie_errors (recording);

-- Events.
CREATE TABLE stored_pcie_device_changes (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, address TEXT, label TEXT, change TEXT,
	lost INTEGER, root_port TEXT, slot TEXT
);
CREATE INDEX stored_pcie_device_changes_by_run ON stored_pcie_device_changes (recording);

CREATE INDEX stored_pcie_devices_by_address ON stored_pcie_devices (recording, address, first_ns);

-- What a function counts for itself, and the source that read it. See device_bytes.h.
CREATE TABLE stored_pcie_device_counters (
	id INTEGER PRIMARY KEY, recording INTEGER, address TEXT, basis TEXT, root_bus TEXT,
	source INTEGER,
	UNIQUE (recording, address, basis)
);

-- Intervals of such a counter. The true time between the two reads is dt_ns + skew_ns.
CREATE TABLE stored_pcie_device_bytes (
	recording INTEGER, t_ns INTEGER, counter INTEGER, dt_ns INTEGER, skew_ns INTEGER,
	to_device_bytes INTEGER, to_host_bytes INTEGER, capacity INTEGER,
	PRIMARY KEY (recording, t_ns, counter)
) WITHOUT ROWID;

-- Their sums by minute, for each flow.
CREATE TABLE stored_pcie_device_minutes (
	recording INTEGER, t_ns INTEGER, counter INTEGER, to_host INTEGER, dt_ns INTEGER,
	bytes INTEGER, bytes_per_s REAL, utilization REAL, peak_bytes_per_s REAL,
	peak_utilization REAL,
	PRIMARY KEY (recording, t_ns, counter, to_host)
) WITHOUT ROWID;

-- Intervals, with sums for each root bus. Only runs imported by database version 1 have rows here.
CREATE TABLE stored_pcie_kernel_bytes (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, root_bus TEXT,
	to_host_bytes INTEGER, to_device_bytes INTEGER,
	PRIMARY KEY (recording, t_ns, root_bus)
) WITHOUT ROWID;

CREATE VIEW pcie_bandwidth (
	-- PCIe traffic at the finest level that was counted. Each byte is in exactly one row.
	recording,
	t_ns,
	dt_ns,
	socket,		-- The CPU package
	die,		-- The die's number: the N of Intel's dieN files, or on HiSilicon the id of the
			-- I/O die (SICL). Otherwise dies are numbered in order of package
	pmu,		-- The PMU's name in sysfs; on Intel, each die has PMUs of the same names. On
			-- AMD the I/O block follows, as in amd_df/io3
	root_bus,	-- The root bus that all these bytes crossed, if known
	root_port,	-- The root port that all these bytes crossed, if known
	device,		-- The function that all these bytes belong to, if known
	direction,	-- inbound_ or outbound_ read or write; to_host or to_device on DesignWare.
			-- With peer_ in front, the other end is a device, on whose link they count too
	bytes,		-- Scaled for multiplexing; NULL if unknown [bytes]
	bytes_per_s,	-- bytes divided by the true time between the two reads [bytes/s]
	coverage,	-- The share of that time in which the counter ran [1 = 100 %]
	len_mode,	-- Which bytes of a packet count: payload, headers or both
	mapping,	-- How the PMU's root_bus is known: kernel, assumed (from the order of the dies)
			-- or map (from --pcie-map)
	doubtful	-- 1 for an outbound_read that may be the inbound_read counted again, else 0
) AS SELECT s.recording, s.t_ns, s.dt_ns, t.socket, t.die, t.pmu, t.root_bus, t.root_port, t.device,
	t.direction,
	iif(c.id IS NULL, 0,
	    CASE t.way WHEN 0 THEN way0 WHEN 1 THEN way1 WHEN 2 THEN way2 ELSE way3 END),
	iif(c.id IS NULL, 0.0,
	    CASE t.way WHEN 0 THEN way0 WHEN 1 THEN way1 WHEN 2 THEN way2 ELSE way3 END
	    * 1e9 / (s.dt_ns + skew_ns)),
	iif(c.id IS NULL, 1.0, 1 - 1.0 * uncounted_ns / (s.dt_ns + skew_ns)),
	t.len_mode, t.mapping, t.way = 2 AND c.echo IS 1
FROM stored_pcie_samples s
CROSS JOIN stored_pcie_targets t ON t.recording = s.recording AND t.layout = s.layout
LEFT JOIN stored_pcie_counts c ON c.id = s.first_id + t.position;

CREATE VIEW stored_pcie_unsummed AS SELECT * FROM stored_run_minutes u
WHERE source = 2 AND NOT EXISTS (SELECT 1 FROM stored_pcie_target_minutes m
	WHERE m.recording = u.recording AND m.t_ns >= u.from_ns AND m.t_ns < u.to_ns);

CREATE VIEW pcie_bandwidth_by_minute (
	-- pcie_bandwidth summed for each minute, which is faster to query over long times. A minute may be split where a device comes or goes.
	recording,
	t_ns,		-- Start of the minute's first interval [ns]
	dt_ns,		-- The time for which the traffic was known [ns]
	socket,		-- The CPU package
	die,		-- As in pcie_bandwidth
	pmu,		-- As in pcie_bandwidth
	root_bus,	-- As in pcie_bandwidth
	root_port,	-- As in pcie_bandwidth
	device,		-- As in pcie_bandwidth
	direction,	-- As in pcie_bandwidth
	bytes,		-- The sum of the known intervals; NULL if there was none [bytes]
	bytes_per_s,	-- Mean of the known intervals [bytes/s]
	coverage,	-- Mean of the known intervals [1 = 100 %]
	len_mode,	-- As in pcie_bandwidth
	mapping,	-- As in pcie_bandwidth
	doubtful,	-- 1 if one of the intervals is
	peak_bytes_per_s-- The rate of the busiest interval [bytes/s]
) AS SELECT recording, t_ns, dt_ns, socket, die, pmu, root_bus, root_port, device, direction,
	bytes, bytes_per_s, coverage, len_mode, mapping, doubtful, peak_bytes_per_s
FROM stored_pcie_target_minutes CROSS JOIN stored_pcie_targets USING (recording, layout, position, way)
UNION ALL
SELECT recording, min(t_ns), sum(dt_ns * (bytes NOT NULL)), socket, die, pmu, root_bus, root_port,
	device, direction, CAST(sum(bytes + 0.0) AS INTEGER),
	sum(bytes_per_s * dt_ns) / sum(dt_ns * (bytes NOT NULL)),
	total(coverage * dt_ns * (bytes NOT NULL)) / max(sum(dt_ns * (bytes NOT NULL)), 1),
	len_mode, mapping, max(doubtful), max(bytes_per_s)
FROM stored_pcie_unsummed CROSS JOIN pcie_bandwidth USING (recording)
WHERE t_ns >= from_ns AND t_ns < to_ns
GROUP BY recording, from_ns, socket, die, pmu, root_bus, root_port, device, direction, len_mode, mapping;

CREATE VIEW pcie_die_bandwidth (
	-- PCIe traffic of each die: the sum of its rows in pcie_bandwidth, without the peer_ directions.
	recording,
	t_ns,
	dt_ns,
	socket,		-- The CPU package
	die,		-- As in pcie_bandwidth
	direction,	-- As in pcie_bandwidth
	bytes,		-- NULL if one of the die's stacks is unknown [bytes]
	bytes_per_s,	-- The sum of its stacks' rates [bytes/s]
	coverage,	-- The lowest coverage among its counters [1 = 100 %]
	doubtful	-- 1 if one of those rows is doubtful, else 0
) AS SELECT s.recording, s.t_ns, s.dt_ns, d.socket, d.die, d.direction,
	(SELECT CAST(nullif(total(coalesce(
		CASE d.way WHEN 0 THEN way0 WHEN 1 THEN way1 WHEN 2 THEN way2 ELSE way3 END,
		9e999)), 9e999) AS INTEGER)
	 FROM stored_pcie_counts
	 WHERE id BETWEEN s.first_id + d.first AND s.first_id + d.last AND peer IS NULL),
	(SELECT nullif(total(coalesce(
		CASE d.way WHEN 0 THEN way0 WHEN 1 THEN way1 WHEN 2 THEN way2 ELSE way3 END
		* 1e9 / (s.dt_ns + skew_ns), 9e999)), 9e999)
	 FROM stored_pcie_counts
	 WHERE id BETWEEN s.first_id + d.first AND s.first_id + d.last AND peer IS NULL),
	(SELECT 1 - coalesce(max(1.0 * uncounted_ns / (s.dt_ns + skew_ns)), 0.0)
	 FROM stored_pcie_counts
	 WHERE id BETWEEN s.first_id + d.first AND s.first_id + d.last AND peer IS NULL),
	d.way = 2 AND EXISTS (SELECT * FROM stored_pcie_counts
	 WHERE id BETWEEN s.first_id + d.first AND s.first_id + d.last AND echo)
FROM stored_pcie_samples s
CROSS JOIN stored_pcie_dies d ON d.recording = s.recording AND d.layout = s.layout;

CREATE VIEW pcie_die_bandwidth_by_minute (
	-- pcie_die_bandwidth summed for each minute, which is faster to query over long times.
	recording,
	t_ns,		-- Start of the minute's first interval [ns]
	dt_ns,		-- The time for which the die's total was known [ns]
	socket,		-- The CPU package
	die,		-- As in pcie_bandwidth
	direction,	-- As in pcie_bandwidth
	bytes,		-- The sum of the known intervals; NULL if there was none [bytes]
	bytes_per_s,	-- Mean of the known intervals [bytes/s]
	coverage,	-- Mean of the known intervals [1 = 100 %]
	peak_bytes_per_s-- The rate of the busiest interval [bytes/s]
) AS SELECT * FROM stored_pcie_die_minutes;

CREATE VIEW stored_pcie_link_traffic AS SELECT s.t_ns, s.dt_ns, l.*,
	(SELECT CAST(nullif(total(coalesce(
		iif(l.to_host, way1 + iif(echo, 0, way2), way0 + way3), 9e999)), 9e999) AS INTEGER)
	 FROM stored_pcie_counts
	 WHERE id BETWEEN s.first_id + l.first AND s.first_id + l.last) bytes,
	(SELECT nullif(total(coalesce(
		iif(l.to_host, way1 + iif(echo, 0, way2), way0 + way3) * 1e9 / (s.dt_ns + skew_ns),
		9e999)), 9e999)
	 FROM stored_pcie_counts
	 WHERE id BETWEEN s.first_id + l.first AND s.first_id + l.last) rate,
	(SELECT 1 - coalesce(max(1.0 * uncounted_ns / (s.dt_ns + skew_ns)), 0.0)
	 FROM stored_pcie_counts
	 WHERE id BETWEEN s.first_id + l.first AND s.first_id + l.last) coverage,
	(SELECT bytes_per_s FROM stored_pcie_capacities c
	 WHERE c.recording = s.recording AND c.root_port = l.root_port AND c.t_ns <= s.t_ns
	 ORDER BY c.t_ns DESC LIMIT 1) capacity
	FROM stored_pcie_samples s
	CROSS JOIN stored_pcie_links l ON l.recording = s.recording AND l.layout = s.layout;

CREATE VIEW pcie_links (
	-- Traffic in each direction of a root port's link, or of a stack that is not split by port.
	recording,
	t_ns,
	dt_ns,
	socket,		-- The CPU package
	die,		-- As in pcie_bandwidth
	pmu,		-- As in pcie_bandwidth
	root_bus,	-- NULL for a stack whose bus is unknown
	root_port,	-- NULL for a stack that is counted as a whole and has no single port
	slot,		-- The slot's name, as the firmware gives it
	labels,		-- The labels of the devices below, separated by commas
	flow,		-- to_host or to_device
	bytes_per_s,	-- NULL if unknown [bytes/s]
	utilization,	-- bytes_per_s over link_bytes_per_s [1 = 100 %]
	coverage,	-- The lowest coverage among its counters [1 = 100 %]
	bytes,		-- NULL if unknown [bytes]
	link_bytes_per_s,-- The link's capacity in one direction, as last read [bytes/s]
	device,		-- The function below, if there is only one
	members,	-- How many functions are below; NULL if unknown
	mapping		-- As in pcie_bandwidth
) AS SELECT recording, t_ns, dt_ns, socket, die, pmu, root_bus, root_port, slot, labels, flow,
	rate, rate / capacity, coverage, bytes, capacity, device, members, mapping
FROM stored_pcie_link_traffic;

CREATE VIEW pcie_links_by_minute (
	-- pcie_links summed for each minute, which is faster to query over long times. A minute is split where a device comes or goes.
	recording,
	t_ns,		-- Start of the minute's first interval [ns]
	dt_ns,		-- The time for which the traffic was known [ns]
	socket,		-- The CPU package
	die,		-- As in pcie_bandwidth
	pmu,		-- As in pcie_bandwidth
	root_bus,	-- NULL for a stack whose bus is unknown
	root_port,	-- NULL for a stack that is counted as a whole and has no single port
	slot,		-- The slot's name, as the firmware gives it
	labels,		-- The labels of the devices below, separated by commas
	flow,		-- to_host or to_device
	bytes_per_s,	-- Mean of the known intervals [bytes/s]
	utilization,	-- Mean of the intervals with a known capacity [1 = 100 %]
	coverage,	-- Mean of the known intervals [1 = 100 %]
	bytes,		-- The sum of the known intervals; NULL if there was none [bytes]
	link_bytes_per_s,-- The link's capacity in its busiest interval [bytes/s]
	device,		-- The function below, if there is only one
	members,	-- How many functions are below; NULL if unknown
	mapping,	-- As in pcie_bandwidth
	peak_bytes_per_s,-- The rate of the busiest interval [bytes/s]
	peak_utilization-- The highest utilization of any interval [1 = 100 %]
) AS SELECT m.recording, t_ns, dt_ns, socket, die, pmu, root_bus, root_port, slot, labels, flow,
	bytes_per_s, utilization, coverage, bytes, link_bytes_per_s, device, members, mapping,
	peak_bytes_per_s, peak_utilization
FROM stored_pcie_link_minutes m
CROSS JOIN stored_pcie_links l USING (recording, layout, first, to_host);

CREATE VIEW pcie_devices (
	-- Each PCI function that can move data, as last seen. Bridges and the CPU's registers are left out.
	recording,
	address,	-- As in lspci -D
	vendor_id,	-- PCI vendor id; printf('%04x', vendor_id) shows it as lspci does
	device_id,	-- PCI device id
	class,		-- PCI class, subclass and interface: 0x010802 is NVMe
	driver,		-- The driver bound to it
	label,		-- Its interface or disk names, else its driver, else its kind
	slot,		-- The slot's name, as the firmware gives it
	socket,		-- The CPU package
	die,		-- As in pcie_bandwidth
	pmu,		-- The PMU that counts its traffic; NULL if none does, or it is not known which
	root_bus,	-- The root bus above it
	root_port,	-- The root port above it
	link_bytes_per_s,-- The capacity of its own link in one direction: the worst degraded reading,
			-- else the best under load, else the best of all. For a card that holds a
			-- switch, its own link is the one at the edge connector [bytes/s]
	max_link_bytes_per_s,-- What the device is capable of, in one direction [bytes/s]
	link_gt_per_s,	-- The link's speed in that reading [GT/s]
	link_width,	-- The link's lanes in that reading
	max_link_gt_per_s,-- The device's highest speed [GT/s]
	max_link_width,	-- The most lanes that the device can use
	slot_link_bytes_per_s,-- What the port that it is plugged into is capable of [bytes/s]
	link_loaded_ns,	-- t_ns of that reading if it was taken under load, else NULL [ns]
	link_degraded,	-- 1 if pcie_link_states ever calls its own link degraded, 0 if that was at its
			-- best under load, else NULL
	first_ns,	-- When it was first seen [ns]
	last_ns,	-- When it was last seen [ns]
	link_port,	-- The port at the upper end of its own link: `port` in pcie_link_states
	line_bytes_per_s-- The most that its network ports could carry in one direction [bytes/s]
) AS SELECT * FROM stored_pcie_devices;

CREATE VIEW pcie_device_changes (
	-- Each function of pcie_devices that came or went during the run.
	recording,
	t_ns,		-- When the recorder noticed it [ns]
	dt_ns,		-- Always 0 [ns]
	address,	-- As in lspci -D
	label,		-- As in pcie_devices, but it keeps the names of disks and interfaces that went first
	change,		-- added or removed
	lost,		-- 1 for a removal, unless of a virtual function or a further function of a card that stayed
	root_port,	-- The root port above it
	slot		-- The slot's name, as the firmware gives it
) AS SELECT * FROM stored_pcie_device_changes;

CREATE VIEW pcie_link_states (
	-- Each link, a switch's too, on any machine, except those inside a GPU's card. A row is a level: it lasts until one of its values changes.
	recording,
	t_ns,
	dt_ns,
	port,		-- Its upper end: a root port, or a switch's downstream port
	device,		-- Its lower end: a card's first function, or a switch's upstream port
	gt_per_s,	-- Its speed; NULL unless it is up [GT/s]
	width,		-- Its lanes; NULL unless it is up
	max_gt_per_s,	-- The highest speed that both ends can do [GT/s]
	max_width,	-- The most lanes that both ends have
	link_bytes_per_s,-- Its capacity in one direction at that speed and width [bytes/s]
	state,		-- up, asleep (not read, since that would wake it), down (the device does not
			-- answer) or unknown (it has no reading)
	degraded,	-- 0 at its best, 1 below that with no excuse, and NULL if it may be saving power
			-- or cannot be judged
	endpoint,	-- The card's first function in pcie_devices; NULL for a switch's uplink. It
			-- differs from `device` if the card holds a switch of its own
	labels,		-- The labels of the devices below, separated by commas
	slot,		-- The name of the nearest slot, as the firmware gives it
	port_above,	-- The `port` of the next link towards the CPU; NULL for a root port's link
	device_max_gt_per_s,-- The highest speed of the lower end alone [GT/s]
	device_max_width,-- The most lanes of the lower end alone
	max_payload_bytes,-- The most payload in one packet; NULL unless root made the recording [bytes]
	errors_counted,	-- 1 if its errors would be in pcie_errors
	emulated	-- 1 if its port is QEMU's or VMware's, so that its speed limits nothing
) AS SELECT * FROM stored_pcie_link_states;

CREATE VIEW pcie_errors (
	-- New errors, by the kernel's counts of Advanced Error Reporting (AER). Having no row proves health only where pcie_link_states.errors_counted is 1.
	recording,
	t_ns,		-- Start of the interval at whose end they were read. The counts are read once a second [ns]
	dt_ns,
	address,	-- The function that reported them, which may be either end of a link
	severity,	-- correctable, nonfatal or fatal
	kind,		-- The kernel's name, such as RxErr, BadTLP or CmpltTO; other if it gave none. Replay
			-- is an NVIDIA GPU's own count
	count,		-- How many were new. One report can count under several kinds
	label		-- As in pcie_devices. For a port it is that of the card on its link, if any
) AS SELECT * FROM stored_pcie_errors;

-- A counter with the label of the last function that had its address.
CREATE VIEW stored_pcie_device_names AS SELECT *,
	coalesce((SELECT label FROM stored_pcie_devices d
		  WHERE d.recording = c.recording AND d.address = c.address
		  ORDER BY first_ns DESC LIMIT 1), address) AS label
FROM stored_pcie_device_counters c;

CREATE VIEW stored_pcie_device_flows AS
SELECT b.recording, t_ns, dt_ns, counter, address, label, basis, source, to_host, capacity,
	iif(to_host, to_host_bytes, to_device_bytes) AS bytes,
	iif(to_host, to_host_bytes, to_device_bytes) * 1e9 / (dt_ns + skew_ns) AS rate
FROM stored_pcie_device_bytes b
CROSS JOIN stored_pcie_device_names c ON c.id = b.counter
CROSS JOIN (SELECT 0 AS to_host UNION ALL SELECT 1);

CREATE VIEW pcie_device_bytes (
	-- The bytes that each device moved by its own count, on any machine. Never add them to a PMU's rows, which hold the same bytes.
	recording,
	t_ns,		-- Start of a span of one or more intervals, usually a second [ns]
	dt_ns,		-- Its length [ns]
	address,	-- The PCI function, as in lspci -D
	label,		-- As in pcie_devices
	flow,		-- to_host (read from a disk, received) or to_device (written, sent)
	bytes,		-- NULL if the counter was reset or could not be read [bytes]
	bytes_per_s,	-- bytes divided by the true time between the two reads [bytes/s]
	utilization,	-- bytes_per_s over link_bytes_per_s. Add up the rows of a card's functions
			-- and bases to get that of their link [1 = 100 %]
	basis,		-- Who counted: block (its disks), net (its interfaces), rdma (its RDMA ports)
			-- or nvml (NVIDIA's library)
	link_bytes_per_s-- The capacity of its own link in one direction, at its highest in the span;
			-- NULL if it has no link [bytes/s]
) AS SELECT recording, t_ns, dt_ns, address, label, iif(to_host, 'to_host', 'to_device'), bytes,
	rate, rate / capacity, basis, 1.0 * capacity
FROM stored_pcie_device_flows;

CREATE VIEW pcie_device_bytes_by_minute (
	-- pcie_device_bytes summed for each minute, which is faster to query over long times.
	recording,
	t_ns,		-- Start of the minute's first span [ns]
	dt_ns,		-- The time for which the bytes were known [ns]
	address,	-- The PCI function, as in lspci -D
	label,		-- As in pcie_devices
	flow,		-- to_host or to_device
	bytes,		-- The sum of the known spans; NULL if there was none [bytes]
	bytes_per_s,	-- Mean of the known spans [bytes/s]
	utilization,	-- Mean of the spans with a known capacity [1 = 100 %]
	basis,		-- As in pcie_device_bytes
	peak_bytes_per_s,-- The rate of the busiest span [bytes/s]
	peak_utilization-- The highest utilization of any span [1 = 100 %]
) AS SELECT m.recording, t_ns, dt_ns, address, label, iif(to_host, 'to_host', 'to_device'), bytes,
	bytes_per_s, utilization, basis, peak_bytes_per_s, peak_utilization
FROM stored_pcie_device_minutes m
CROSS JOIN stored_pcie_device_names c ON c.id = m.counter;

-- The die of the last function that had each address.
CREATE VIEW stored_pcie_device_dies AS
SELECT recording, address, socket, die, max(first_ns) FROM stored_pcie_devices
GROUP BY recording, address;

CREATE VIEW pcie_die_estimate (
	-- An estimate of each die's traffic that needs no PMU: the sum of its rows in pcie_device_bytes. It lacks the devices that count nothing.
	recording,
	t_ns,		-- As in pcie_device_bytes. Each basis may have spans of its own [ns]
	dt_ns,		-- The span's length [ns]
	socket,		-- The CPU package
	die,		-- As in pcie_devices; NULL for devices whose die is unknown
	flow,		-- to_host or to_device
	basis,		-- As in pcie_device_bytes. Add up the bases to get the die's total
	bytes,		-- NULL if a device's count is unknown [bytes]
	bytes_per_s	-- The sum of its devices' rates [bytes/s]
) AS SELECT b.recording, t_ns, dt_ns, socket, die, flow, basis,
	iif(count(bytes) = count(*), sum(bytes), NULL),
	iif(count(bytes) = count(*), sum(bytes_per_s), NULL)
FROM pcie_device_bytes b LEFT JOIN stored_pcie_device_dies USING (recording, address)
GROUP BY b.recording, t_ns, dt_ns, socket, die, flow, basis;

CREATE VIEW pcie_die_estimate_by_minute (
	-- pcie_die_estimate summed for each minute, which is faster to query over long times.
	recording,
	t_ns,		-- Start of the minute's first span [ns]
	dt_ns,		-- The longest time for which one of its devices' bytes were known [ns]
	socket,		-- The CPU package
	die,		-- As in pcie_die_estimate
	flow,		-- to_host or to_device
	basis,		-- As in pcie_die_estimate
	bytes,		-- The sum of its devices' known spans; NULL if there was none [bytes]
	bytes_per_s	-- bytes divided by dt_ns [bytes/s]
) AS SELECT b.recording, min(t_ns), max(dt_ns), socket, die, flow, basis, sum(bytes),
	sum(bytes) * 1e9 / max(dt_ns)
FROM pcie_device_bytes_by_minute b LEFT JOIN stored_pcie_device_dies USING (recording, address)
GROUP BY b.recording, t_ns / 60000000000, socket, die, flow, basis;

CREATE VIEW pcie_kernel_bytes (
	-- The bytes of disks, network interfaces and RDMA ports by the kernel's own statistics, added
	-- up for each root bus. Over long times, use pcie_device_bytes_by_minute.
	recording,
	t_ns,		-- Start of a span of one or more intervals [ns]
	dt_ns,		-- Its length [ns]
	root_bus,	-- The root bus above those devices
	to_host_bytes,	-- Read from disks and received [bytes]
	to_device_bytes	-- Written to disks and sent [bytes]
) AS SELECT b.recording, t_ns, dt_ns, root_bus, sum(to_host_bytes), sum(to_device_bytes)
FROM stored_pcie_device_bytes b
CROSS JOIN stored_pcie_device_counters c ON c.id = b.counter AND root_bus IS NOT NULL
GROUP BY b.recording, t_ns, root_bus HAVING count(to_host_bytes) = count(*)
UNION ALL SELECT * FROM stored_pcie_kernel_bytes;
