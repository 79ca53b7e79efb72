/* Aligned columns on stdout, safe for a terminal. The first row is the header. */
#pragma once

#include "format/base/buffer.h"

struct table_column {
	size_t width;
	bool has_numbers; /* so it is aligned on the right */
};

/*
 * Starts as { .count = N }. Widths come from the first rows, which are held back; later rows are
 * printed as they come, and widen a column only from there on.
 */
struct table {
	size_t count;
	struct table_column *columns;
	size_t cells;
	struct buffer held; /* cells, each followed by a NUL */
	bool streaming;
};

/* Cells fill rows from left to right. */
void table_add(struct table *table, struct span text, bool is_number);
void table_text(struct table *table, const char *text);
/* Prints the rest and frees the table. */
void table_finish(struct table *table);
