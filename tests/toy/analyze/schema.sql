CREATE TABLE stored_toy_knocks (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, knocks INTEGER,
	PRIMARY KEY (recording, t_ns)
) WITHOUT ROWID;

CREATE VIEW toy_knocks (
	-- The knocks at the door in each interval.
	recording,
	t_ns,
	dt_ns,
	knocks,		-- How many there were
	per_s		-- The same for each second [1/s]
) AS SELECT recording, t_ns, dt_ns, knocks, knocks * 1e9 / dt_ns FROM stored_toy_knocks;
