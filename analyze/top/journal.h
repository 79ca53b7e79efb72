/* The journal is top's list of findings and events. It outlasts the spans that they were found in.
 */
#pragma once

#include "analyze/report/report.h"

/* Past this, the oldest entry of the lowest severity goes. */
#define JOURNAL_MOST 500

/* It holds no pointer, so that another process can hand it over as bytes. */
struct journal_entry {
	struct run_name run;
	int64_t t_ns, dt_ns;
	enum severity severity;
	bool is_event;
	bool may_be_older; /* it starts where the span that was judged does */
	bool is_partial;   /* it outlasted the span that was judged, so its texts tell of a part */
	uint64_t kind; /* equal for the findings of one rule and subject, and for equal events */
	struct label time; /* by the device's clock; empty if it has none */
	char title[240], detail[800];
};

/* What the rules could and could not check, in the span of a run that was judged last. */
struct journal_checkup {
	struct run_name run;
	int64_t to_ns; /* where that span ends */
	char checked[400], unchecked[400];
};

/* Starts as { 0 }. */
struct journal {
	ARRAY(struct journal_entry) entries;
	ARRAY(struct journal_checkup) checkups;
};

/* Adds the modules' events in @span. Returns whether any is new, or has a new text. */
bool journal_read_events(struct journal *journal, struct db *db, int64_t recording,
			 struct time_span span);
/*
 * Applies the rules to all that the database holds of a run, whose totals have been computed. A
 * finding of an earlier call that ended after @recent_ns, and that no longer holds, is taken back.
 * One that reaches past the database's end rests on more than that holds, and stays as it is.
 */
void journal_judge(struct journal *journal, struct db *db, int64_t recording,
		   const struct run_info *run, int64_t recent_ns);
/* Adds @entry, unless one tells of the same already. */
void journal_add_if_new(struct journal *journal, const struct journal_entry *entry);
/* NULL if that run has not been judged. */
struct journal_checkup *journal_checkup_of(const struct journal *journal, const char *run);
void journal_free(struct journal *journal);

/* The device's date and time at @t_ns, or an empty label if it has no clock. */
struct label journal_wall_time(struct db *db, int64_t recording, int64_t t_ns);
