/*
 * The schema that this program wants: the statements of every module's schema.sql, in order.
 * Each is CREATE TABLE, CREATE INDEX or CREATE VIEW, in capitals, with an unquoted name.
 * A table of constants may be followed by one statement that fills it.
 * analyze/sources/run/schema.sql explains the naming and the comments.
 */
#pragma once

#include "format/base/span.h"

#define DATABASE_APPLICATION_ID 0x50435245 /* "PCRE" */
/* Raised by the first change to a stored table after a release; see docs/architecture.md. */
#define DATABASE_VERSION 2

enum schema_type {
	SCHEMA_TABLE,
	SCHEMA_INDEX,
	SCHEMA_VIEW,
	SCHEMA_FILLING, /* it has the names of the table before it */
};

/* One statement. It starts as { 0 }, and schema_next() moves it from one to the next. */
struct schema_object {
	enum schema_type type;
	char name[64];
	char table[64];	 /* for an index, the table that it is on; otherwise the same as @name */
	struct span sql; /* up to the semicolon, which is how SQLite keeps it */
	unsigned source;
};

/* Returns false after the last one. */
bool schema_next(struct schema_object *object);
