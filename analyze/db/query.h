/*
 * Runs SQL that a user wrote, one statement at a time. On failure, the functions print a message
 * and return a negative errno.
 */
#pragma once

#include "analyze/db/sqlite.h"

struct query {
	struct db *db;
	const char *text, *rest; /* the whole SQL text, and the part that has not run yet */
	const char *file;	 /* for messages, or NULL */

	/* The current statement. Its text starts at @start, and the comments above it at @lead. */
	sqlite3_stmt *statement;
	const char *lead, *start;
	unsigned line;
};

/* Also restricts @db: from here on, it can write only temporary tables and views. */
void query_start(struct query *query, struct db *db, const char *text, const char *file);
/* Restores that restriction, after another authorizer was set. */
void query_restrict(struct db *db);
/* Prepares the next statement. Returns 1, or 0 if there is none left. */
int query_next(struct query *query);
/* Prints the message for SQLite's error @code in the current statement, with advice. */
int query_fail(struct query *query, int code);
void query_end(struct query *query);

/* Skips blanks, comments and empty statements. */
const char *sql_skip_blanks(const char *sql);
/* The length of the comment, quoted text or else single byte that @sql starts with. */
size_t sql_token_size(const char *sql);
bool sql_is_comment(const char *sql);
