/* The steps that gather an overview, and what they share. */
#pragma once

#include "analyze/report/overview/overview.h"

/* The rows of a table that a terminal shows. */
#define OVERVIEW_BRIEF 5

/* Every table about hosts starts with these. Scripts get the name as it is, and a run's number. */
#define HOST_COLUMNS                  \
	{ NULL, "Host" }, { "host" }, \
	{                             \
		"recording"           \
	}
#define HOST_COLUMN_COUNT 3
#define HOST_CELLS(host)                                   \
	CELL_TEXT((host)->title), CELL_TEXT((host)->name), \
		CELL_NUMBER(AS_COUNT, (double)(host)->last_run)

/* How far a walk through a host's runs has come. Starts as { 0 }. */
struct covered {
	const char *boot_id;
	double until_ns;
};

/*
 * Two recorders may run at once. This returns the share of @run that no run before it has covered,
 * and adds it to @covered. Runs must come in the order of host->runs.
 */
double covered_add(struct covered *covered, const struct host_run *run);
/* "2026-03-01T14:03:07Z" for scripts, or "2026-03-01 14:03:07" for people. Empty for NaN. */
const char *overview_time(struct overview *overview, double unix_s, bool for_scripts);

struct silent_count {
	size_t silent,
		doubtful; /* of the doubtful, a clock or a name hides whether they are silent */
};

void overview_count_findings(struct overview *overview, struct db *db);
struct silent_count overview_find_silent(struct overview *overview);
void overview_list_checkups(struct overview *overview, struct db *db);
void overview_rank(struct overview *overview, struct db *db);
