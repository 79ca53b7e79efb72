/* Writes the rows that one table has in one span, as a compressed file for each date. */
#pragma once

#include "analyze/export/tables/layout.h"
#include "analyze/export/tables/reading.h"

/* Lists, in @arena, the files that a span has in a table. The caller frees paths->items. */
int rows_find_files(const char *folder, const char *table, const struct span_id *id,
		    struct arena *arena, struct word_list *paths);
/*
 * Replaces the span's files in that table. Returns the number of rows, or a negative errno after a
 * message. Whenever it is stopped, no row is there twice.
 */
int64_t rows_export(const char *folder, const struct layout *table, struct span_reading *span);
