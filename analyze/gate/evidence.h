/* Whether a recording can show that all is well. */
#pragma once

#include "analyze/db/query.h"

/* The least share of the time for which a figure must be known. */
#define LEAST_COVERAGE 0.95
/* So that a figure exactly at a limit passes, however the divisions round. */
#define ROUNDING 1e-9
/* Nothing can be measured in a shorter phase, such as the one between two marks in a row. */
#define LEAST_PHASE_NS 1e7

/*
 * A rule of `check` passes only if what it reads was measured. Any view that it reads must have a
 * row for each run, and any column that decides it must have a value. That needs no row here. A
 * module's list adds to it in three ways:
 *
 *   { 100, "gpu_usage*", "gpu_busy_ns" }
 *           This metric of `summary` tells for how much of the time the view was known.
 *   { 100, "gpu_clients", .measured_if = SOURCE_WAS_RECORDED }
 *           The view is rightly empty on an idle or healthy machine.
 *   { 200, "findings", .about = "link_errors", .measured_if = ERRORS_WERE_COUNTED }
 *           The view can have rows, and still lack those that a rule with this word asks for.
 */
struct evidence {
	int order;	  /* see module_rows() */
	const char *word; /* a glob for a view, or for a metric that a rule about `summary` names */
	const char *metric; /* or NULL */
	const char *unless; /* a glob for a word beside which @word means something else, or NULL */
	/*
	 * A query that selects a row if run ?1 would have had rows in the view, had there been
	 * anything to tell. ?2 is the number of the module's source, and need not be used. If
	 * several modules have such a row for one view, one of the queries has to select a row.
	 */
	const char *measured_if;
	/* A glob for a word, or NULL. Only a rule with that word needs @measured_if, but always
	 * does. */
	const char *about;
};

/* Two values for @measured_if. */
#define SOURCE_WAS_RECORDED "SELECT 1 FROM stored_stretches WHERE recording = ?1 AND source = ?2"
#define ALWAYS_MEASURED "SELECT 1"

struct outcome;
struct reads;

/*
 * Refuses a run that is empty, damaged or unfinished. Notes its longest problems, which say how to
 * measure a figure that is not known. @name is for the messages.
 */
void recording_examine(struct db *db, int64_t recording, const char *name, struct outcome *outcome);
/* Whether every run has measured what a statement reads. If not, @lack gets the cause. */
bool rule_has_evidence(struct db *db, const struct reads *reads, bool allows_unknown,
		       struct buffer *lack);
