/*
 * The ledger is all that the exporter remembers: each series, and how far each run has been
 * counted. file.h keeps it in the output file, so it outlasts the exporter.
 *
 * A model may revise a row until a minute later. Older rows are *settled*. They are added to a
 * counter once. The newer ones are its *tail*, which each update sums afresh. A counter shows the
 * highest that settled + tail has been, so it is up to date and yet never steps back:
 *
 *   update   settled   tail   shown
 *   1        10        4      14
 *   2        11        2      14      a row was revised downwards
 *   3        12        5      17
 */
#pragma once

#include "analyze/base/memory.h"
#include "analyze/export/prometheus/metric.h"
#include "format/base/map.h"
#include "format/record.h"

struct time_series {
	char *labels; /* as they are written between the braces */
	double value; /* what is shown */
	double settled;
	int64_t seen_ns; /* the ledger's clock when it last had a row, or was held */
	/* Of a flag. It is held only once it is settled, since a tail can be taken back. */
	bool is_held;

	/* What the present update has found. */
	double tail;
	double retold; /* what the value of the last update should have been, as is known now */
	bool has_row, is_known, is_unknown, may_be_idle;
};

/* A metric and its series. */
struct family {
	const struct prometheus_metric *metric;
	ARRAY(struct time_series *) series;
	struct map by_labels;
	/*
	 * In the newest run, the rows that start before @shown_ns are part of the values shown.
	 * Those before @floor_ns were settled early, because their part of the input was gone.
	 */
	int64_t floor_ns, shown_ns;

	/* What the present update has found. */
	int64_t next_shown_ns;
};

struct counted_run {
	struct run_name id;
	int64_t settled_ns; /* the rows that start before this are settled */
	int64_t last_ns;    /* how far it had got */
};

struct ledger {
	ARRAY(struct family) families;
	ARRAY(struct counted_run) runs;
	struct run_name newest; /* the run that the tails are from; empty if there was no update */
	uint64_t host_hash;
	int64_t clock_ns; /* the time recorded in all runs so far; unlike a wall clock, it never
			     steps */
};

/* Starts an empty ledger, with a family for each metric of each module. */
void ledger_init(struct ledger *ledger);
void ledger_free(struct ledger *ledger);
/* Both return NULL if there is none. */
struct family *ledger_family(struct ledger *ledger, struct span name);
struct counted_run *ledger_run(struct ledger *ledger, const struct run_name *id);

/* Finds a series, or adds it whatever the bound. */
struct time_series *family_add(struct family *family, struct span labels);
/*
 * Finds or adds the series for a row. If a metric that churns is full, that is one whose last label
 * is "(other)". A row that @is_idle leaves room for those that are not, and may get NULL.
 */
struct time_series *family_series_for(struct family *family, struct span labels, bool is_idle);

/* Takes the tails of the last update as settled, since their rows cannot be read again. */
void ledger_settle_tails(struct ledger *ledger);
/* Each update lies between these two. */
void ledger_begin_update(struct ledger *ledger);
void ledger_end_update(struct ledger *ledger);
/* After an update, this tells a series that has a value from one that is only remembered. */
bool family_shows(const struct family *family, const struct time_series *series);
