/* Prints aligned columns on stdout, escaped for a terminal. The first row is the header. */
#pragma once

#include "format/base/buffer.h"

struct table_column {
	size_t width;
	bool has_numbers; /* if so, the column is aligned on the right */
};

/*
 * A table of N columns starts as { .count = N }. It holds back about the first 1 MiB of rows to
 * find the columns' widths. Later rows are printed as they come, and a wider cell among them widens
 * its column only from that row on.
 */
struct table {
	size_t count;
	bool markdown; /* print a Markdown table, each row as it comes */
	struct table_column *columns;
	size_t cells;
	struct buffer held; /* cells, each followed by a NUL */
	bool streaming;
};

/* Cells fill rows from left to right. */
void table_add(struct table *table, struct span text, bool is_number);
void table_text(struct table *table, const char *text);
/* Prints the rows that are still held back, and frees the table. */
void table_finish(struct table *table);
