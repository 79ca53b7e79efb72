/*
 * A panel is one table on the screen of `pcap-an top`. A module describes its panels as queries on
 * the public views, so a live figure is the one that a query of the recording gives later.
 *
 * The screen shows one *moment*: the second that ends at some time, or one sampling interval if
 * that is longer. In a panel's queries, ?1 is the run, and ?2 and ?3 are the moment's start and
 * end. ?4 is the start of the first sample of the module's source that reaches into the moment.
 */
#pragma once

#include "analyze/report/report.h"

/* The rows that reach into the moment. */
#define DURING " recording = ?1 AND t_ns < ?3 AND t_ns + dt_ns > ?2 "
/* The same, and faster, for a view that has a row for each sample of the module's source. */
#define SAMPLED DURING "AND t_ns >= ?4 "
/* The levels in force at the moment's end. Where one changes just then, max(t_ns) picks the new. */
#define AT_END " recording = ?1 AND t_ns <= ?3 AND t_ns + dt_ns >= ?3 "
/* The same for levels that are read only about once a second. */
#define LATEST " recording = ?1 AND t_ns <= ?3 AND t_ns + dt_ns >= ?2 "
/* The time that a row shares with the moment. */
#define OVERLAP "(min(t_ns + dt_ns, ?3) - max(t_ns, ?2))"
/* The mean over the part of the moment in which @value is known. */
#define MEAN(value) \
	"(total(" value " * " OVERLAP ") / sum(iif(" value " IS NULL, NULL, " OVERLAP ")))"

#define PANEL_COLUMNS_MOST 14

/* The query gives a value for each column in turn. NULL is unknown, and is shown as "?". */
struct panel_column {
	const char *title;
	enum quantity quantity;
	/* On a narrow screen, the column with the highest number goes first. One with 0 stays. */
	int spare;
	char sort_key;	  /* the key that sorts by it, as in htop */
	bool is_optional; /* it is left out while no row has a value */
	bool is_alert;	  /* any text in it is bad news */
	/* These are further values of the query, which follow the column's own in this order. */
	bool has_unit; /* the unit as the views name it, which decides the quantity */
	bool has_mark; /* "~" for an estimate, "≥" for a lower bound, or NULL */
	/*
	 * The last column may stand for many, such as one for each engine. The query then has a row
	 * for each of them, in which the column's title comes before its value. The rows of one
	 * line must follow each other.
	 */
	bool is_many;
};

struct panel {
	int order; /* see module_rows() */
	/* Its first value is a text that tells its lines apart, and the columns follow. */
	const char *sql;
	struct panel_column columns[PANEL_COLUMNS_MOST]; /* ends with { 0 } */
	/*
	 * Optional: selects a line's text, t_ns, dt_ns and a value, which is drawn as its history.
	 * Here ?2 and ?3 span many moments. Shares are drawn up to 100 %.
	 */
	const char *history_sql;
	const char *sorted_by; /* a column's title; without one, the query's order stays */
	size_t brief;	       /* how many lines it gets before any other panel gets more */
	bool is_main;	       /* it has the cursor at the start */
	/* This key shows it in place of the panel before it, and back. */
	char toggle_key;
};

/*
 * A module's events_sql lists what happened between ?2 and ?3, as t_ns, dt_ns, whether it is a
 * fault, a title and a detail. Events appear at once, and have the findings made again.
 */
struct top_offer {
	const struct panel *panels;
	const char *events_sql;
};
