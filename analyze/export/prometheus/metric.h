/* How a module adds metrics to `export --prometheus`. docs/prometheus.md lists them all. */
#pragma once

#include <stdbool.h>

/*
 * A metric's queries read the public views, which hold the latest minutes of a run. ?1 is that run.
 * The last columns of a query are the metric's labels, which are named after them.
 */
enum prometheus_type {
	/*
	 * @sql selects t_ns, an amount or NULL, and the labels, for rows that start at ?2 or later.
	 * The counter is the sum of all amounts so far. It is shown while it has had one in the
	 * last minute.
	 */
	PROMETHEUS_COUNTER,
	/*
	 * @sql selects a value or NULL, and the labels. A level that ends at ?2 or later is a
	 * present one. The values of rows with the same labels are added up.
	 */
	PROMETHEUS_GAUGE,
	/*
	 * A gauge that is 1 or absent. Some are *held* for ten minutes after they were last
	 * selected. @sql selects NULL for the others, and for those whether they rest on the time
	 * before ?2, and so are beyond revision. The labels follow.
	 */
	PROMETHEUS_FLAG,
};

struct prometheus_metric {
	int order; /* see module_rows() */
	const char *name;
	enum prometheus_type type;
	const char *help, *sql;
	/* The last label can take any number of values, as a program's name does, and is bounded.
	 */
	bool churns;

	/* The rest is for counters, and optional. */
	double per_unit; /* the amount that makes one unit, such as 1e9 for ns */
	/* The same amounts from a view of minutes, to get through hours quickly. */
	const char *minutes_sql;
	/*
	 * Selects 0 and the labels of counters that are measured even if they have no row since ?2,
	 * or NULL and the labels of those that are not. Prometheus sees a counter's first rise only
	 * if it has seen the 0 before.
	 */
	const char *idle_sql;
	/*
	 * Selects 0 and the first few labels, or none. A counter that starts with those labels, and
	 * that no other query mentions, is idle too and is still shown.
	 */
	const char *all_idle_sql;
};

/* The rest of a counter's query. */
#define SINCE " WHERE recording = ?1 AND t_ns >= ?2"
/*
 * The present rows of a view of levels: for each @key, the latest one. A value can change within
 * the moment that counts as the present.
 */
#define PRESENT(view, key)                                                                \
	" (SELECT *, max(t_ns) FROM " view " WHERE recording = ?1 AND t_ns + dt_ns >= ?2" \
	" GROUP BY " key ") "
