-- Mali hardware counters. The views use CROSS JOIN, which makes SQLite keep the order of the tables:
-- first the names of counters or metrics, then the intervals. A query that filters on a name or on
-- a time then never reads the counts that it does not need.

CREATE TABLE stored_mali_gpus (
	gpu INTEGER PRIMARY KEY, recording INTEGER, device TEXT, model TEXT, architecture TEXT,
	product_id INTEGER, revision INTEGER, shader_present INTEGER,
	cores INTEGER, slices INTEGER, bytes_per_beat INTEGER
);
CREATE INDEX stored_mali_gpus_by_run ON stored_mali_gpus (recording);

-- A known interval. span_ns is the true time that its dumps cover. Its rows in stored_mali_blocks
-- have consecutive ids from `id` on. The first holds the terms (the numerators and denominators) of
-- its metrics, and each further row holds one block of counters. On a GPU with one L2 slice and two
-- cores, an interval with id 100 has these rows:
--
--   100 terms, 101 job manager, 102 tiler, 103 L2 slice, 104 and 105 shader cores
CREATE TABLE stored_mali_samples (
	gpu INTEGER, t_ns INTEGER, recording INTEGER, dt_ns INTEGER, span_ns INTEGER, id INTEGER,
	PRIMARY KEY (gpu, t_ns)
) WITHOUT ROWID;

-- wN is word N of a block. An unknown count is stored as a negative number so large that any sum
-- with it is negative too, and the views turn a negative value into NULL.
CREATE TABLE stored_mali_blocks (
	id INTEGER PRIMARY KEY, recording INTEGER,
	w3, w4, w5, w6, w7, w8, w9, w10, w11, w12, w13, w14, w15, w16, w17, w18,
	w19, w20, w21, w22, w23, w24, w25, w26, w27, w28, w29, w30, w31, w32, w33, w34,
	w35, w36, w37, w38, w39, w40, w41, w42, w43, w44, w45, w46, w47, w48, w49, w50,
	w51, w52, w53, w54, w55, w56, w57, w58, w59, w60, w61, w62, w63
);

-- A counter is in the rows from `first` to `last` of each interval, counted from the interval's id.
-- In the example above, a shader counter has first = 4 and last = 5.
CREATE TABLE stored_mali_counters (
	gpu INTEGER, counter TEXT, recording INTEGER, block TEXT, word INTEGER,
	first INTEGER, last INTEGER,
	PRIMARY KEY (gpu, counter, block)
) WITHOUT ROWID;

-- `place` is the row of one core or slice, counted in the same way.
CREATE TABLE stored_mali_instances (
	gpu INTEGER, block TEXT, instance INTEGER, recording INTEGER, place INTEGER,
	PRIMARY KEY (gpu, block, instance)
) WITHOUT ROWID;

-- numerator_word and denominator_word are columns of the row of terms. A denominator that is a time
-- is stored in ns, and `divisor` turns it into seconds. Any other has a divisor of 1.
CREATE TABLE stored_mali_metrics (
	gpu INTEGER, metric TEXT, recording INTEGER, category TEXT, title TEXT, unit TEXT,
	formula TEXT, verified INTEGER, numerator_word INTEGER, denominator_word INTEGER, divisor REAL,
	PRIMARY KEY (gpu, metric)
) WITHOUT ROWID;

CREATE TABLE stored_mali_minutes (
	gpu INTEGER, metric TEXT, t_ns INTEGER, recording INTEGER, dt_ns INTEGER,
	numerator NUMERIC, denominator REAL, peak REAL,
	PRIMARY KEY (gpu, metric, t_ns)
) WITHOUT ROWID;

-- One word in one minute, summed over the rows from `first` to `last` of each interval. There are
-- sums for each core and slice, and for all of a block. A minute has either all of its rows or none.
CREATE TABLE stored_mali_word_minutes (
	gpu INTEGER, word INTEGER, first INTEGER, last INTEGER, t_ns INTEGER, recording INTEGER,
	dt_ns INTEGER, value INTEGER, per_s REAL, peak_per_s REAL,
	PRIMARY KEY (gpu, word, first, last, t_ns)
) WITHOUT ROWID;

CREATE VIEW stored_mali_unsummed AS SELECT * FROM stored_run_minutes u
WHERE source = 3 AND NOT EXISTS (
	SELECT 1 FROM stored_mali_gpus g CROSS JOIN stored_mali_counters c USING (gpu)
	CROSS JOIN stored_mali_word_minutes m USING (gpu, word, first, last)
	WHERE g.recording = u.recording AND m.t_ns >= u.from_ns AND m.t_ns < u.to_ns);

CREATE TABLE stored_mali_words (word INTEGER PRIMARY KEY);
WITH RECURSIVE words (word) AS (SELECT 3 UNION ALL SELECT word + 1 FROM words WHERE word < 63)
INSERT INTO stored_mali_words SELECT word FROM words;

-- Turns the columns of stored_mali_blocks into one row for each word. SQLite tries the branches of a
-- CASE one by one, so two levels of 8 branches are faster than one level of 61.
CREATE VIEW stored_mali_values AS SELECT word, id, CASE word >> 3
	WHEN 0 THEN CASE word WHEN 3 THEN w3
		WHEN 4 THEN w4 WHEN 5 THEN w5 WHEN 6 THEN w6 WHEN 7 THEN w7 END
	WHEN 1 THEN CASE word WHEN 8 THEN w8 WHEN 9 THEN w9 WHEN 10 THEN w10 WHEN 11 THEN w11
		WHEN 12 THEN w12 WHEN 13 THEN w13 WHEN 14 THEN w14 WHEN 15 THEN w15 END
	WHEN 2 THEN CASE word WHEN 16 THEN w16 WHEN 17 THEN w17 WHEN 18 THEN w18 WHEN 19 THEN w19
		WHEN 20 THEN w20 WHEN 21 THEN w21 WHEN 22 THEN w22 WHEN 23 THEN w23 END
	WHEN 3 THEN CASE word WHEN 24 THEN w24 WHEN 25 THEN w25 WHEN 26 THEN w26 WHEN 27 THEN w27
		WHEN 28 THEN w28 WHEN 29 THEN w29 WHEN 30 THEN w30 WHEN 31 THEN w31 END
	WHEN 4 THEN CASE word WHEN 32 THEN w32 WHEN 33 THEN w33 WHEN 34 THEN w34 WHEN 35 THEN w35
		WHEN 36 THEN w36 WHEN 37 THEN w37 WHEN 38 THEN w38 WHEN 39 THEN w39 END
	WHEN 5 THEN CASE word WHEN 40 THEN w40 WHEN 41 THEN w41 WHEN 42 THEN w42 WHEN 43 THEN w43
		WHEN 44 THEN w44 WHEN 45 THEN w45 WHEN 46 THEN w46 WHEN 47 THEN w47 END
	WHEN 6 THEN CASE word WHEN 48 THEN w48 WHEN 49 THEN w49 WHEN 50 THEN w50 WHEN 51 THEN w51
		WHEN 52 THEN w52 WHEN 53 THEN w53 WHEN 54 THEN w54 WHEN 55 THEN w55 END
	WHEN 7 THEN CASE word WHEN 56 THEN w56 WHEN 57 THEN w57 WHEN 58 THEN w58 WHEN 59 THEN w59
		WHEN 60 THEN w60 WHEN 61 THEN w61 WHEN 62 THEN w62 WHEN 63 THEN w63 END
	END AS value
FROM stored_mali_words CROSS JOIN stored_mali_blocks;

CREATE VIEW mali_devices (
	-- Each Mali GPU whose counters were read.
	recording,
	device,		-- The last part of its sysfs path
	model,		-- Such as Mali-G57; an unknown one is named by its id
	architecture,	-- midgard, bifrost or valhall; NULL for an unknown model
	product_id,	-- GPU_PROD_ID
	revision,	-- GPU_REVISION
	shader_present,	-- A bit for each shader core
	cores,		-- Shader cores that the driver uses
	slices,		-- L2 cache slices
	bytes_per_beat	-- Width of the external bus [bytes]
) AS SELECT recording, device, model, architecture, product_id, revision, shader_present,
	cores, slices, bytes_per_beat
FROM stored_mali_gpus;

CREATE VIEW mali_counters (
	-- Each Mali hardware counter in each interval, summed over cores and slices.
	recording,
	t_ns,
	dt_ns,
	device,		-- The GPU
	model,		-- Its model
	block,		-- jm, tiler, l2 or shader
	counter,	-- Arm's name for it; on an unknown model, its block and index, such as SHADER_12
	value,		-- The raw count in this interval; NULL if saturated or not enabled
	per_s		-- The count divided by the true time between the dumps [1/s]
) AS SELECT recording, t_ns, dt_ns, device, model, block, counter, value, value * 1e9 / span_ns
FROM (SELECT g.recording, t_ns, dt_ns, span_ns, device, model, block, counter,
	(SELECT nullif(max(sum(v.value), -1), -1) FROM stored_mali_values v
	 WHERE v.word = c.word AND v.id BETWEEN s.id + c.first AND s.id + c.last) AS value
      FROM stored_mali_gpus g
      CROSS JOIN stored_mali_counters c ON c.gpu = g.gpu
      CROSS JOIN stored_mali_samples s ON s.gpu = g.gpu);

CREATE VIEW mali_counters_by_minute (
	-- mali_counters summed for each minute, which is faster to query over long times.
	recording,
	t_ns,		-- Start of the minute's first interval [ns]
	dt_ns,		-- The time for which the counter was known [ns]
	device,		-- The GPU
	model,		-- Its model
	block,		-- jm, tiler, l2 or shader
	counter,	-- As in mali_counters
	value,		-- The sum of the known intervals; NULL if there was none
	per_s,		-- Mean of the known intervals [1/s]
	peak_per_s	-- The rate of the busiest interval [1/s]
) AS SELECT g.recording, t_ns, dt_ns, device, model, c.block, counter, value, per_s, peak_per_s
FROM stored_mali_gpus g
CROSS JOIN stored_mali_counters c ON c.gpu = g.gpu
CROSS JOIN stored_mali_word_minutes m
	ON (m.gpu, m.word, m.first, m.last) = (g.gpu, c.word, c.first, c.last)
UNION ALL
SELECT recording, min(t_ns), sum(dt_ns * (value NOT NULL)), device, model, block, counter,
	CAST(sum(value + 0.0) AS INTEGER), sum(per_s * dt_ns) / sum(dt_ns * (value NOT NULL)), max(per_s)
FROM stored_mali_unsummed CROSS JOIN mali_counters USING (recording)
WHERE t_ns >= from_ns AND t_ns < to_ns
GROUP BY recording, from_ns, device, model, block, counter;

CREATE VIEW mali_block_counters (
	-- Each Mali hardware counter in each interval, for each core and slice.
	recording,
	t_ns,
	dt_ns,
	device,		-- The GPU
	model,		-- Its model
	block,		-- jm, tiler, l2 or shader
	instance,	-- The core's bit in shader_present, or the slice number; 0 for jm and tiler
	counter,	-- Arm's name for it; on an unknown model, its block and index, such as SHADER_12
	value,		-- The raw count in this interval; NULL if saturated or not enabled
	per_s		-- The count divided by the true time between the dumps [1/s]
) AS SELECT g.recording, t_ns, dt_ns, device, model, c.block, instance, counter,
	nullif(max(v.value, -1), -1), nullif(max(v.value, -1), -1) * 1e9 / span_ns
FROM stored_mali_gpus g
CROSS JOIN stored_mali_counters c ON c.gpu = g.gpu
CROSS JOIN stored_mali_instances i ON i.gpu = g.gpu AND i.block = c.block
CROSS JOIN stored_mali_samples s ON s.gpu = g.gpu
CROSS JOIN stored_mali_values v ON v.word = c.word AND v.id = s.id + i.place;

CREATE VIEW mali_block_counters_by_minute (
	-- mali_block_counters summed for each minute, which is faster to query over long times.
	recording,
	t_ns,		-- Start of the minute's first interval [ns]
	dt_ns,		-- The time for which the counter was known [ns]
	device,		-- The GPU
	model,		-- Its model
	block,		-- jm, tiler, l2 or shader
	instance,	-- As in mali_block_counters
	counter,	-- As in mali_counters
	value,		-- The sum of the known intervals; NULL if there was none
	per_s,		-- Mean of the known intervals [1/s]
	peak_per_s	-- The rate of the busiest interval [1/s]
) AS SELECT g.recording, t_ns, dt_ns, device, model, c.block, instance, counter, value, per_s, peak_per_s
FROM stored_mali_gpus g
CROSS JOIN stored_mali_counters c ON c.gpu = g.gpu
CROSS JOIN stored_mali_instances i ON i.gpu = g.gpu AND i.block = c.block
CROSS JOIN stored_mali_word_minutes m
	ON (m.gpu, m.word, m.first, m.last) = (g.gpu, c.word, i.place, i.place)
UNION ALL
SELECT recording, min(t_ns), sum(dt_ns * (value NOT NULL)), device, model, block, instance, counter,
	CAST(sum(value + 0.0) AS INTEGER), sum(per_s * dt_ns) / sum(dt_ns * (value NOT NULL)), max(per_s)
FROM stored_mali_unsummed CROSS JOIN mali_block_counters USING (recording)
WHERE t_ns >= from_ns AND t_ns < to_ns
GROUP BY recording, from_ns, device, model, block, instance, counter;

CREATE VIEW mali_metric_definitions (
	-- The metrics that each Mali GPU has, and how they are computed.
	recording,
	device,		-- The GPU
	metric,		-- Its name in mali_metrics
	category,	-- gpu, queue, core, unit, memory or content
	title,		-- What it measures, for a person
	unit,		-- Its unit
	formula,	-- Numerator and denominator, in counters
	verified,	-- 1 if Arm publishes this formula; 0 if it is ours
	estimated	-- 1 if it uses the mean clock, which is an estimate while the frequency changes
) AS SELECT g.recording, device, metric, category, title, unit, formula, verified,
	metric IN ('gpu_utilization', 'gpu_clock')
FROM stored_mali_gpus g CROSS JOIN stored_mali_metrics m ON m.gpu = g.gpu;

CREATE VIEW mali_metrics (
	-- Figures derived from the Mali counters, for each interval in which they are known.
	recording,
	t_ns,
	dt_ns,
	device,		-- The GPU
	metric,		-- See mali_metric_definitions
	value,		-- numerator / denominator; NULL if the denominator is 0
	unit,		-- The value's unit; a share of 1 is 100 %
	numerator,	-- For a rate, the amount: bytes, pixels, primitives or cycles
	denominator	-- For a rate, seconds. For the mean of several rows, divide the sum of the
			-- numerators by the sum of the denominators
) AS SELECT g.recording, t_ns, dt_ns, device, metric, n.value * divisor / d.value, unit,
	n.value, d.value / divisor
FROM stored_mali_gpus g
CROSS JOIN stored_mali_metrics m ON m.gpu = g.gpu
CROSS JOIN stored_mali_samples s ON s.gpu = g.gpu
CROSS JOIN stored_mali_values n ON n.word = numerator_word AND n.id = s.id
CROSS JOIN stored_mali_values d ON d.word = denominator_word AND d.id = s.id
WHERE n.value >= 0 AND d.value >= 0;

CREATE VIEW mali_metrics_by_minute (
	-- mali_metrics summed for each minute, which is faster to query over long times. dt_ns is the
	-- time in that minute for which the metric was known.
	recording,
	t_ns,
	dt_ns,
	device,		-- The GPU
	metric,		-- See mali_metric_definitions
	value,		-- numerator / denominator; NULL if the denominator is 0
	unit,		-- The value's unit; a share of 1 is 100 %
	numerator,	-- The sum of the intervals' numerators
	denominator,	-- The sum of their denominators
	peak_value	-- The largest value of one interval
) AS SELECT g.recording, t_ns, dt_ns, device, m.metric, numerator / denominator, unit,
	numerator, denominator, peak
FROM stored_mali_gpus g
CROSS JOIN stored_mali_metrics m ON m.gpu = g.gpu
CROSS JOIN stored_mali_minutes r ON r.gpu = g.gpu AND r.metric = m.metric;
