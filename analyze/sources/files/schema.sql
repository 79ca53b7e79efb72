-- The gpu model adds its devices' sensors to this table too.
CREATE TABLE stored_sensors (
	recording INTEGER, t_ns INTEGER, dt_ns INTEGER, device TEXT, name TEXT, value, unit TEXT,
	label TEXT
);
CREATE INDEX stored_sensors_by_run ON stored_sensors (recording);

CREATE VIEW sensors (
	-- Levels: the sysfs values of each GPU, and the files given to -f.
	recording,
	t_ns,
	dt_ns,
	device,		-- The GPU, as in gpu_clients; NULL for a file given to -f
	name,		-- Such as frequency, power1 or runtime_status; or the file's path
	value,		-- A number, or the file's text if that is no number
	unit,		-- Hz, W, C, V, rpm, % or bytes; NULL for text, and for a file given to -f,
			-- whose value is not scaled
	label,		-- The driver's word for it, such as junction; NULL if it has none
	number		-- value if that is a number, and else NULL
) AS SELECT recording, t_ns, dt_ns, device, name, value, unit, label,
	iif(typeof(value) IN ('integer', 'real'), value, NULL)
FROM stored_sensors;
