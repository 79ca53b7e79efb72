/*
 * The catalog describes the public views. It is read from the comments in the modules' schemas:
 *
 *   CREATE VIEW name (
 *           -- What the view holds.
 *           column,  -- What the column means [unit]
 *           ...
 *   ) AS SELECT ...
 */
#pragma once

#include "analyze/db/schema.h"
#include "format/base/buffer.h"

/* A place in the catalog. It starts as { 0 }. Its texts last until the call that replaces them. */
struct catalog {
	/* Set by catalog_next_view(). */
	const char *view;
	struct span about;
	/* Set by catalog_next_column(). The unit may be empty. */
	struct span column, meaning, unit;

	/* Private. */
	struct schema_object object;
	struct span rest; /* of the view's column list */
	struct buffer about_text, column_text;
};

/* Each returns false after the last one. */
bool catalog_next_view(struct catalog *catalog);
bool catalog_next_column(struct catalog *catalog);

enum column_type {
	COLUMN_INTEGER, /* of 64 bits */
	COLUMN_REAL,
	COLUMN_TEXT,
	COLUMN_TIME, /* no view has one, but exported tables do */
};

/*
 * The type that holds every value of the present column. @declared is what
 * sqlite3_column_decltype() says of it, which is NULL for a column that the view computes.
 */
enum column_type catalog_column_type(const struct catalog *catalog, const char *declared);
/*
 * Returns the name of the present view's *twin*, which has the same figures for each minute, or an
 * empty span. That is VIEW_by_minute, or else the view whose name follows "Over long times, use" in
 * the view's comment.
 */
struct span catalog_twin(const struct catalog *catalog, struct buffer *room);
void catalog_free(struct catalog *catalog);
