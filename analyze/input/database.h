/* Reading any INPUT as a database. */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/db/sqlite.h"

/*
 * Opens one database read-only, or replays recordings into a temporary one, applying --pcie-map.
 * Returns STATUS_OK, STATUS_DAMAGED (what was readable is there) or STATUS_UNUSABLE, having said
 * all there is to say on stderr. Call db_close() in every case. Only temp.* can be written.
 */
int database_load(struct db *db, const struct word_list *inputs, const struct arguments *arguments);
/* A temporary database with the schema and no rows. 0 or a negative errno, reported. */
int database_empty(struct db *db);
/*
 * Opens a new database and begins a transaction without a journal. That is safe for a temporary
 * database (@path is ""), and for a file that nobody else sees until it is whole.
 */
int database_begin_private(struct db *db, const char *path);
