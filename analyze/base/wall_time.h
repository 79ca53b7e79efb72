/* Times of day, as --from and --to take them and as messages print them. */
#pragma once

#include "format/base/units.h"

struct wall_time {
	/* Counts from 1970 if there is a date, else from midnight. No UTC offset is applied. */
	int64_t ns;
	int64_t precision_ns; /* the last digit's unit: "14:03" stands for a whole minute */
	bool has_date, has_zone;
	int64_t utc_offset_s;
};

/* Parses [YYYY-MM-DD ]HH:MM[:SS[.FFF]][Z|+HH:MM]. */
bool wall_time_parse(struct span text, struct wall_time *time);
/* Formats a time as "2026-03-01 14:03:07+01:00". */
struct label wall_time_label(int64_t unix_ns, int64_t utc_offset_s);
