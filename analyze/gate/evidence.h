/* Whether a recording can show that all is well. Causes are said on stderr. */
#pragma once

#include "analyze/db/query.h"

/* The least share of the time for which a figure must be known. */
#define LEAST_COVERAGE 0.95
/* So that a figure exactly at a limit passes, however the divisions round. */
#define ROUNDING 1e-9
/* Two marks in a row make a phase in which nothing can be measured. */
#define LEAST_PHASE_NS 1e7

/* False if it is empty, damaged or unfinished. @name is for the message. */
bool recording_is_sound(struct db *db, int64_t recording, const char *name);
/* Whether every recording holds, and knows, what the present statement reads. */
bool rule_has_evidence(const struct query *query);
/* Says the chief `problems` rows, which hold the fix for a figure that is not known. */
void recording_say_problems(struct db *db, int64_t recording, const char *name);
