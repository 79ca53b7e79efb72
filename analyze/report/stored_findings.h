/*
 * The view `findings` holds what a report on each whole run finds. The rules are C code that reads
 * the other views, so the view's rows have to be stored, and renewed when their run changes.
 */
#pragma once

#include "analyze/db/sqlite.h"

/*
 * Finds and stores the findings of every run that has none yet, or has changed since, or was judged
 * by another release. If @db is read-only they go to temporary tables. Returns 0 or -EIO.
 */
int stored_findings_update(struct db *db);
/* The same, but only if a user's @sql may read the view. Most queries need not wait for it. */
int stored_findings_update_for(struct db *db, const char *sql);
