/* Importing: replaying every run of some inputs into a database. */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/db/sqlite.h"
#include "format/container/reader.h"

/* What is to be imported. */
struct import_job {
	struct reader *reader;
	void *settings[SOURCE_KNOWN]; /* what each module's read_settings() made of the options */
	int (*before_commit)(struct db *db); /* optional: adds what is derived from all the runs */
};

/* Failures are negative errno, and have been reported. Close the job also if opening it fails. */
int import_job_open(struct import_job *job, const struct word_list *inputs,
		    const struct arguments *arguments);
/*
 * Migrates @db if it is old or empty, imports the runs, and commits the transaction that the caller
 * began. After a failure, closing the database undoes all of that.
 */
int import_job_run(const struct import_job *job, struct db *db);
/* Says what was damaged, and returns the exit status for a job that ended with @result. */
int import_job_close(struct import_job *job, int result);
