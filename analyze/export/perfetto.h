/* Writing Perfetto's trace format. Times are CLOCK_BOOTTIME, and the caller checks the file. */
#pragma once

#include "format/base/buffer.h"

#include <stdio.h>

/* Every packet that we write has this field near its start: our sequence id, as it is encoded. */
#define TRACE_SIGNATURE "\x50\xf0\xc2\x8d\x83\x07"

/* Starts as { file, seed }. Runs with different seeds can be joined with cat. */
struct trace {
	FILE *file;
	uint64_t seed;
	uint64_t tracks;
	struct buffer packet, message, part;
};

void trace_clocks(struct trace *trace, int64_t boottime_ns, int64_t monotonic_ns, int64_t unix_ns);

/* Each describes a new track and returns its id. @process is 0 for a counter of the machine. */
uint64_t trace_process(struct trace *trace, int64_t ns, int64_t pid, const char *name);
uint64_t trace_counter(struct trace *trace, uint64_t process, const char *name, const char *unit);
uint64_t trace_track(struct trace *trace, const char *name);

void trace_value(struct trace *trace, uint64_t counter, int64_t ns, double value);
/* Slices of one track may not overlap. @detail may be NULL. */
void trace_slice(struct trace *trace, uint64_t track, int64_t ns, int64_t dt_ns, const char *name,
		 const char *detail);
void trace_free(struct trace *trace);
