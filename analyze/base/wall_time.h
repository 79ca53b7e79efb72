/* Times of day, as --from and --to take them and as messages print them. */
#pragma once

#include "format/base/units.h"

struct wall_time {
	int64_t ns;	      /* since 1970 if it has a date, else since midnight; in its zone */
	int64_t precision_ns; /* "14:03" stands for a whole minute */
	bool has_date, has_zone;
	int64_t utc_offset_s;
};

/* [YYYY-MM-DD ]HH:MM[:SS[.FFF]][Z|+HH:MM] */
bool wall_time_parse(struct span text, struct wall_time *time);
/* "2026-03-01 14:03:07+01:00" */
struct label wall_time_label(int64_t unix_ns, int64_t utc_offset_s);
