/* How a module adds tracks to a Perfetto trace. */
#pragma once

#include <stdbool.h>

/* The rest of a query. ?1 is the run, and ?2 and ?3 are the ends of the window. */
#define TRACE_INTERVALS " WHERE recording = ?1 AND t_ns >= ?2 AND t_ns < ?3"
#define TRACE_LEVELS " WHERE recording = ?1 AND t_ns < ?3 AND t_ns + dt_ns > ?2"
#define BY_TIME " ORDER BY t_ns"

struct trace_query {
	int order; /* see module_rows() */
	/*
	 * Selects t_ns, dt_ns, a value, its unit and the track's name, in order of time. Each name
	 * makes one track, so it must be unique in the trace. With two more columns, pid and comm,
	 * the track belongs to that process.
	 */
	const char *sql;
	bool levels; /* rows may reach beyond the window */
	bool sparse; /* a time without a row is 0, not unknown */
	/* If set, @sql selects t_ns, dt_ns, a name and a detail, for slices on a track of this
	 * name. */
	const char *slices;
};
