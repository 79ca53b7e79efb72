/* Which public views and columns a statement reads, as SQLite tells its authorizer. */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/db/query.h"

struct view_read {
	const char *name;
	bool is_entered; /* SQLite expanded its definition */
	bool is_named;	 /* the statement, or a view of the user's, names one of its columns */
	bool is_nested;	 /* another of our views does */
	ARRAY(const char *) columns; /* those on which it depends whether there is any row */
};

/* Starts as { 0 }. */
struct reads {
	ARRAY(struct view_read) views;
	struct buffer sql; /* the statement, and the definitions of the user's views that it uses */
	struct arena texts;
};

/* Fills @reads for the query's current statement, which must not have been run yet. */
void reads_find(struct reads *reads, const struct query *query);
void reads_free(struct reads *reads);
