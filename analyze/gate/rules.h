/*
 * Reads the file of SQL rules for `check`. A rule is one statement. The comments above it may give
 * it a title, and the directives "expect rows" and "allow unknown"; see docs/gates.md. On failure,
 * the functions print a message and return a negative errno.
 */
#pragma once

#include "analyze/db/query.h"

/* What the comments above a statement say about it. */
struct check_rule {
	struct span title; /* the first line of the last block of comments; may be empty */
	bool expects_rows, allows_unknown;
};

/* Reads the file into @text. It drops byte order marks, and turns each line's end into LF. */
int rules_read(const char *path, struct buffer *text);
/*
 * Fills @rule from the comments of the query's current statement. Call it once more after the last
 * statement, so that a stray directive at the end of the file is refused.
 */
int rule_parse(const struct query *query, struct check_rule *rule);
