/* The device's wall clock during a run, from the run source's clock records. */
#pragma once

#include "analyze/base/memory.h"
#include "format/base/units.h"
#include "format/record.h"

/* A clock before 2020 has not been set yet. A board without a battery starts in 1970. */
#define EARLIEST_UNIX_NS (INT64_C(1577836800) * NS_PER_S)

struct clock_reading {
	int64_t t_ns, unix_ns, monotonic_ns, utc_offset_s, cpu_ns;
};

/* Starts as { 0 }. The items are the first reading, and each that follows a step. */
struct clock_log {
	ARRAY(struct clock_reading);
	int64_t last_ns; /* of the latest reading */
};

/* A row of the view `clock`: a stretch of the run in which the wall clock did not jump. */
struct clock_row {
	int64_t t_ns, dt_ns, unix_ns, utc_offset_s, monotonic_ns;
};

struct clock_rows {
	ARRAY(struct clock_row);
};

/* Returns false if @record is no clock record, or holds impossible times. */
bool clock_parse(const struct record *record, struct clock_reading *reading);
/* Whether @reading would add no step to @log. */
bool clock_log_continues(const struct clock_log *log, const struct clock_reading *reading);
/* Returns false, and adds nothing, if @reading is not later than the last. */
bool clock_log_add(struct clock_log *log, const struct clock_reading *reading);
/* The rows for a run with these first and last samples. The caller frees .items. */
struct clock_rows clock_log_rows(const struct clock_log *log, int64_t first_ns, int64_t last_ns);
