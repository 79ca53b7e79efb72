/* Running a user's SQL. Failures are negative errno, and have been reported. */
#pragma once

#include "analyze/db/sqlite.h"

struct query {
	struct db *db;
	const char *text, *rest; /* all of it, and what is still to run */
	const char *file;	 /* for messages, or NULL */

	/* The present statement, and where it starts. The comments above it start at @lead. */
	sqlite3_stmt *statement;
	const char *lead, *start;
	unsigned line;
};

/* From here on @db reads, and writes nothing but temporary tables and views. */
void query_start(struct query *query, struct db *db, const char *text, const char *file);
/* Prepares the next statement: 1, or 0 if there is none. */
int query_next(struct query *query);
/* Reports SQLite's @code for the present statement. */
int query_fail(struct query *query, int code);
void query_end(struct query *query);

/* Skips blanks, comments and empty statements. */
const char *sql_skip_blanks(const char *sql);
/* The length of the comment, quoted text or else single byte that @sql starts with. */
size_t sql_token_size(const char *sql);
bool sql_is_comment(const char *sql);
