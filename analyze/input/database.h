/* Our database: making one, and reading any INPUT as one. */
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
/* Creates the database at @path or adds to it, all or nothing. Returns an exit status. */
int database_import(const char *path, const struct arguments *arguments);
