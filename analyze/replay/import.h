/* Importing: replaying every run of some inputs into a database. */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/input/window.h"

/* What is to be imported. */
struct import_job {
	struct reader *reader;
	void *settings[SOURCE_KNOWN]; /* what each module's read_settings() made of the options */
	struct outlines runs;	      /* those that the options chose, with their windows */
	/* The database is there to stay: it may have these runs already, and may get more of them.
	 */
	bool is_lasting;
	bool replays_all; /* what the database has already is replayed again too */
	int64_t keep_ns;  /* --keep, or 0 */
	int (*before_commit)(struct db *db); /* optional: adds what is derived from all the runs */
};

/* Failures are negative errno, and have been reported. Close the job also if opening it fails. */
int import_job_open(struct import_job *job, const struct word_list *inputs,
		    const struct arguments *arguments, enum run_count count);
/*
 * Migrates @db if it is old or empty, imports the runs, and commits the transaction that the caller
 * began. After a failure, closing the database undoes all of that.
 */
int import_job_run(struct import_job *job, struct db *db);
/*
 * Replays one span of one run into rows numbered @recording, of which @db has none yet, and
 * computes their totals. Of @job it needs only the reader, and the settings if there are any.
 * Returns 1, or 0 if the run has no frames.
 */
int import_span(const struct import_job *job, const struct run_info *run, struct time_span span,
		struct db *db, int64_t recording);
/* The same without the totals, for a caller that may still change the run. */
int import_rows(const struct import_job *job, const struct run_info *run, struct time_span span,
		struct db *db, int64_t recording);
/* Says what was damaged, and returns the exit status for a job that ended with @result. */
int import_job_close(struct import_job *job, int result);

/* These parts of opening and closing are for a job whose reader comes from elsewhere. */
int import_job_read_settings(struct import_job *job, const struct arguments *arguments);
void import_job_free_settings(struct import_job *job);
