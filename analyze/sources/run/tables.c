/* How each table of schema.sql relates to time. */
#include "analyze/sources/run/tables.h"

#define ANY_SOURCE \
	"source IN (WITH s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 31) SELECT n FROM s)"

const struct table run_tables[] = {
	{ "stored_recordings", TABLE_UNTOUCHED },
	{ "stored_edges", TABLE_UNTOUCHED },
	{ "stored_flags", TABLE_DETAILS },

	{ "stored_samples", TABLE_INTERVALS, .seek = ANY_SOURCE },
	{ "stored_skips", TABLE_INTERVALS },
	{ "stored_work", TABLE_INTERVALS },
	{ "stored_recorder_cpu", TABLE_INTERVALS },

	{ "stored_held", TABLE_LEVELS, "from_ns", "to_ns" },
	{ "stored_stretches", TABLE_LEVELS, "from_ns", "to_ns" },
	{ "stored_problems", TABLE_LEVELS },
	{ "stored_marks", TABLE_LEVELS },
	{ "stored_work_sums", TABLE_LEVELS },
	{ "stored_clock", TABLE_LEVELS, .key = "utc_offset_s",
	  .advancing = "unix_ns monotonic_ns" },

	{ "stored_phases", TABLE_TOTALS },
	{ "stored_summary", TABLE_TOTALS },
	{ "stored_findings", TABLE_TOTALS },
	{ "stored_judged", TABLE_TOTALS },
	{ 0 },
};
