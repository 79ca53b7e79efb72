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
	struct outlines runs; /* as they were at its start; only their ids and times stay valid */
	bool is_done;	      /* the journal has the findings of all the input */
};

/* It takes over @runs, and does nothing if one is under way. A failure gets a message. */
void survey_start(struct survey *survey, const struct import_job *job, struct outlines runs);
/* If the child has finished, this puts what it found into @journal, and returns true. */
bool survey_collect(struct survey *survey, struct journal *journal);
void survey_stop(struct survey *survey);
