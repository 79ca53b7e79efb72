/*
 * A story is a chain of findings in which each follows from the one before: a leak, then memory
 * running out, then a kill. A finding that is related to no other is a story by itself.
 */
#pragma once

#include "analyze/report/report.h"

/*
 * Puts the findings in the order in which they are told, and sets their @follows. Stories with a
 * fault come first, then those with a limit, then notes, then what was not measured. Stories of one
 * severity, and the findings within a story, are in order of time.
 */
void stories_arrange(struct report *report);
