/*
 * The columns of the exported tables. A table is a public view, changed so that its rows stand
 * alone, or `spans`, which says what has been exported.
 */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/base/arguments.h"
#include "analyze/db/catalog.h"
#include "analyze/db/sqlite.h"

#include <stdio.h>

struct layout_column {
	const char *name;
	enum column_type type;
	const char *unit, *meaning;
};

struct layout {
	const char *name, *about;
	ARRAY(struct layout_column) columns;
	/*
	 * Selects the columns for the run numbered ?1 and the span numbered ?2, in order of time.
	 * For the column `time`, if there is one, it selects t_ns.
	 */
	const char *query;
	bool is_chosen; /* for this export */
};

/* Starts as { 0 }. The last item is `spans`. */
struct layouts {
	ARRAY(struct layout);
	struct arena arena;
};

/* Describes every table, and chooses the @views, or else the usual ones. Reports any failure. */
int layouts_read(struct layouts *layouts, const struct word_list *views);
void layouts_free(struct layouts *layouts);

/* A text near the start of what layouts_print() prints. */
#define SCHEMA_SIGNATURE "\"written_by\": \"pcap-an"
/* Prints schema.json. */
void layouts_print(const struct layouts *layouts, FILE *file);
