/* A sheet is a panel's lines at one moment, and how the user has arranged them. */
#pragma once

#include "analyze/report/humanize.h"
#include "analyze/top/history.h"
#include "analyze/top/panel.h"

#define SHEET_COLUMNS_MOST 32
#define TYPED_MOST 80

struct sheet_cell {
	struct cell value;
	const char *mark; /* or NULL */
};

struct sheet_line {
	const char *key;
	size_t place;		  /* in the query's order */
	struct sheet_cell *cells; /* one for each of the sheet's columns */
};

struct sheet {
	const struct panel *panel;
	enum source_id source;
	bool is_hidden; /* another panel is shown in its place */
	struct history history;

	/* These are made anew for each moment, and live in @arena. */
	struct arena arena;
	struct panel_column columns[SHEET_COLUMNS_MOST];
	size_t column_count;
	ARRAY(struct sheet_line) lines;
	size_t shown; /* the lines that pass the filter, which come first */

	/* These outlast the moment. */
	char sorted_by[TYPED_MOST], filter[TYPED_MOST];
	bool is_inverted;
	size_t cursor, first_drawn;
};

void sheet_start(struct sheet *sheet, const struct panel *panel, enum source_id source);
void sheet_free(struct sheet *sheet);
/* Leaves it without lines. */
void sheet_clear(struct sheet *sheet);
/* Adds a line, whose cells are blank. */
struct sheet_line *sheet_add_line(struct sheet *sheet, const char *key);
/* Reads the lines from the panel's query, which is bound already. */
void sheet_read(struct sheet *sheet, struct db *db, sqlite3_stmt *query);

/* Sorts and filters the lines. It must follow any change to them, or to those settings. */
void sheet_arrange(struct sheet *sheet);
/* Text and process numbers go upwards, and figures downwards, unless that is inverted. */
bool sheet_sorts_upwards(const struct sheet *sheet, const struct panel_column *column);
/* Whether the line holds @pattern in any letter case, or one of its parts between "|". */
bool sheet_line_matches(const struct sheet *sheet, const struct sheet_line *line,
			const char *pattern);
/* Whether some line has a value in the column. */
bool sheet_column_has_values(const struct sheet *sheet, size_t column);
/* A cell as a person reads it, but not yet safe for a terminal. It may be written into @space. */
const char *sheet_cell_text(const struct sheet_cell *cell, struct phrase *space);
