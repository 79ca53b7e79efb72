/*
 * A survey makes the findings of a whole input, as a report would. That takes seconds for each day
 * of it, so a child process does the work while the screen stays alive.
 */
#pragma once

#include "analyze/replay/import.h"
#include "analyze/top/journal.h"

#include <sys/types.h>

/* Starts as { 0 }. */
struct survey {
	pid_t pid; /* 0 unless it is under way */
	FILE *result;
	bool is_done;
};

/* Does nothing if one is under way. A failure gets a message. */
void survey_start(struct survey *survey, const struct import_job *job);
/* If the child has finished, this replaces @journal with what it found, and returns true. */
bool survey_collect(struct survey *survey, struct journal *journal);
void survey_stop(struct survey *survey);
