/* Adding to a run that the database already has some of. */
#pragma once

#include "analyze/replay/import.h"

/*
 * Adds the @wanted span of @run to the run numbered @recording, and replays only what that changes.
 * A run that changes is left without totals. Returns 1, or a negative errno after a message.
 */
int merge_run(const struct import_job *job, const struct run_info *run, struct time_span wanted,
	      struct db *db, int64_t recording);
/* After an import of a run: keeps what a later merge_run() will need. */
void merge_prepare(const struct import_job *job, const struct run_info *run, struct db *db,
		   int64_t recording);
