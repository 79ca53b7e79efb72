/*
 * Gathering fills in a report from the views. The modules' parts run first, and add facts, sections
 * and timelines. Then come the phases (phases.h), and last the findings (findings.h).
 */
#pragma once

#include "analyze/module.h"
#include "analyze/report/tracks.h"

/* What a report is gathered for. A part may skip the work that its purpose does not need. */
enum gather_purpose {
	GATHER_ALL,
	GATHER_TIMELINES, /* for a close-up: no phases and no findings */
	/* For the view `findings`: no phases. This runs in every import, and must stay small. */
	GATHER_FINDINGS,
};

struct gathering {
	struct report *report;
	struct db *db;
	enum gather_purpose purpose;
	const struct finding_rule *rule; /* the one that is being applied */
	void *states[SOURCE_KNOWN];
};

struct report_part {
	int order; /* see module_rows() */
	void (*gather)(struct gathering *g);
};

/* Starts from a report that is { 0 }. Returns 0, or -EIO after a message. Free it in any case. */
int report_gather(struct report *report, struct db *db, const struct window *window,
		  enum gather_purpose purpose);

/* Where a module's parts leave what they have read, for its later parts and its rules. */
static inline void *gathering_state(const struct gathering *g, enum source_id source)
{
	return g->states[source];
}

/* Copies a column of the current row into memory that lasts as long as the report. */
const char *gather_text(struct gathering *g, sqlite3_stmt *row, int column);
