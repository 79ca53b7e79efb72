#include "analyze/replay/clock.h"

#include <stdlib.h>

/* The kernel slews all three clocks alike, so any change of their offsets is a step. */
#define LEAST_STEP_NS (5 * NS_PER_MS)
#define SECONDS_PER_DAY 86400

bool clock_parse(const struct record *record, struct clock_reading *reading)
{
	if (record->kind != RECORD_CLOCK)
		return false;
	*reading = (struct clock_reading){
		.t_ns = record->time_ns,
		.unix_ns = words_get(record->data, CLOCK_WORD_UNIX_NS),
		.monotonic_ns = words_get(record->data, CLOCK_WORD_MONOTONIC_NS),
		.utc_offset_s = words_get(record->data, CLOCK_WORD_UTC_OFFSET_S),
		.cpu_ns = words_get(record->data, CLOCK_WORD_CPU_NS),
	};
	return time_is_valid(reading->unix_ns / 2) && time_is_valid(reading->monotonic_ns) &&
	       time_is_valid(reading->cpu_ns) && reading->utc_offset_s >= -SECONDS_PER_DAY &&
	       reading->utc_offset_s <= SECONDS_PER_DAY;
}

bool clock_log_continues(const struct clock_log *log, const struct clock_reading *reading)
{
	const struct clock_reading *start;
	int64_t elapsed_ns;

	if (!log->count)
		return false;
	start = &log->items[log->count - 1];
	elapsed_ns = reading->t_ns - start->t_ns;
	return llabs(reading->unix_ns - start->unix_ns - elapsed_ns) < LEAST_STEP_NS &&
	       llabs(reading->monotonic_ns - start->monotonic_ns - elapsed_ns) < LEAST_STEP_NS &&
	       reading->utc_offset_s == start->utc_offset_s;
}

bool clock_log_add(struct clock_log *log, const struct clock_reading *reading)
{
	if (log->count && reading->t_ns <= log->last_ns)
		return false;
	if (!clock_log_continues(log, reading))
		*APPEND(*log) = *reading;
	log->last_ns = reading->t_ns;
	return true;
}

struct clock_rows clock_log_rows(const struct clock_log *log, int64_t first_ns, int64_t last_ns)
{
	struct clock_rows rows = { 0 };

	for (size_t i = 0; i < log->count; i++) {
		const struct clock_reading *clock = &log->items[i];
		int64_t from_ns = i ? MAX(clock->t_ns, first_ns) : first_ns;
		int64_t to_ns = i + 1 < log->count ? clock[1].t_ns : INT64_MAX;
		int64_t shift_ns = from_ns - clock->t_ns;

		if (from_ns < to_ns && from_ns <= last_ns)
			*APPEND(rows) =
				(struct clock_row){ from_ns, MIN(to_ns, last_ns) - from_ns,
						    clock->unix_ns + shift_ns, clock->utc_offset_s,
						    clock->monotonic_ns + shift_ns };
	}
	return rows;
}
