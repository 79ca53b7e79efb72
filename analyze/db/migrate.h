/*
 * Migration gives a database the schema that this program wants, so that one set of queries serves
 * every version. It compares the database with the modules' schemas:
 *
 *   - A missing table is created.
 *   - A table whose definition or indexes differ is created again. The columns that the old and the
 *     new table share by name are copied; new columns start as NULL, or as their default.
 *   - Every view is created again.
 *
 * So a new table, column, index or view needs no code here or anywhere else. Only where old data
 * has to be converted does a module list a `struct migration`.
 *
 * Tables, views, indexes and triggers that a user added are kept. Where that is impossible, as for
 * a column added to one of our tables, migrating in place is refused.
 */
#pragma once

#include "analyze/db/sqlite.h"

/*
 * Statements that fill new tables or columns from what an old database holds. They run when the new
 * schema is complete, and may write only to tables that are new or changed since @version. They can
 * read a changed table, as it was, under the name old_TABLE.
 */
struct migration {
	int version; /* the last released version that needs them */
	const char *sql;
};

/*
 * Both return 0, or a negative errno after a message. Both refuse a database of a later version,
 * and do nothing to one that is up to date.
 */

/* Changes the database itself, which may be empty. The caller has begun a transaction. */
int migrate_in_place(struct db *db);
/*
 * Leaves the file as it is. What is missing or different is created in the connection's temporary
 * schema, where it hides whatever has the same name in the file. Unchanged tables are not copied.
 */
int migrate_for_reading(struct db *db);
