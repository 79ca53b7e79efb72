/* Findings: what a report points out. docs/report.md states each rule, with its thresholds. */
#pragma once

#include "analyze/report/gather.h"

struct finding_rule {
	int order; /* see module_rows() */
	const char *name;
	enum severity severity; /* of its findings, unless it changes that in one of them */
	/* Calls finding_add() for each thing that it finds. All report parts have run by then. */
	void (*apply)(struct gathering *g);
	size_t brief; /* how many of its findings a terminal shows, the longest first */
	/*
	 * The names of the rules, separated by blanks, whose findings can lead to one of its own.
	 * With "own:" before a name, the two findings must have the same subject, or this
	 * one a part of the other's, as "DEVICE/ENGINE" is of "DEVICE".
	 */
	const char *causes;
};

/*
 * The title of the finding that tells of `problems` rows of one kind. The last row of a module's
 * list may leave out the kind, and then serves for all its other kinds.
 */
struct problem_kind {
	const char *kind, *title;
	bool fault;    /* the machine failed; otherwise something could not be measured */
	bool has_rule; /* a rule of the module tells of it, so it needs no finding of its own */
	/* Healthy runs have a few ms of it, so it is a finding only if it adds up to more. */
	bool often_brief;
};

/*
 * Something that the rules judge, such as "GPU load". A report lists what was checked and what
 * could not be, so that silence about something unmeasured is never taken for an all-clear.
 */
struct checkup {
	int order; /* see module_rows() */
	const char *topic;
	/*
	 * Selects 1 if it was measured in the window, 0 if not, and NULL if the machine has nothing
	 * of the kind. ?1 is the run, and ?2 and ?3 are the window's ends.
	 */
	const char *sql;
};

/* What its query selects for @window: 1, 0 or UNKNOWN. */
int64_t checkup_measured(struct db *db, const struct checkup *checkup, const struct window *window);

void gather_findings(struct gathering *g);
/* Fills in the report's topics. gather_findings() does that only for GATHER_ALL. */
void gather_checkups(struct gathering *g);

/* Returns a new finding. The rule fills in its title and detail before it adds another. */
struct finding *finding_add(struct gathering *g, const char *subject, int64_t t_ns, int64_t dt_ns);
/* Names the timeline that shows a finding. It is then drawn, even if others are busier. */
void finding_show(struct finding *finding, const char *name, enum quantity quantity,
		  const struct series *series);
