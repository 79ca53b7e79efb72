/* A file of SQL rules for check. Failures are negative errno, and have been reported. */
#pragma once

#include "analyze/db/query.h"

/* What the comments above a statement say about it. */
struct check_rule {
	struct span title; /* the first line of the last block of them; may be empty */
	bool expects_rows, allows_unknown;
};

/* Reads the file, without its byte order mark and with LF for each line's end. */
int rules_read(const char *path, struct buffer *text);
/* For the query's present statement, or after the last one for the comments that remain. */
int rule_parse(const struct query *query, struct check_rule *rule);
