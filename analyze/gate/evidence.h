/* Whether a recording can show that all is well. Causes are said on stderr. */
#pragma once

#include "analyze/db/query.h"

/* The least share of the time for which a figure must be known. */
#define LEAST_COVERAGE 0.95
/* So that a figure exactly at a limit passes, however the divisions round. */
#define ROUNDING 1e-9
/* Nothing can be measured in a shorter phase, such as the one between two marks in a row. */
#define LEAST_PHASE_NS 1e7

/*
 * A rule of `check` passes only if what it reads was measured. A module's list says which words in
 * a rule mean that it reads the source, and which metric of `summary` tells how well that is known.
 */
struct evidence {
	int order;	  /* see module_rows() */
	const char *word; /* a glob for the name of a view or a metric */
	const char *metric;
	const char *unless; /* a glob for a word beside which @word means something else, or NULL */
};

/* False if it is empty, damaged or unfinished. @name is for the message. */
bool recording_is_sound(struct db *db, int64_t recording, const char *name);
/* Whether every run has measured, for enough of its time, what the present statement reads. */
bool rule_has_evidence(const struct query *query);
/* Prints the longest problems of a run. They say how to measure a figure that is not known. */
void recording_say_problems(struct db *db, int64_t recording, const char *name);
