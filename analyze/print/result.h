/* Prints a query's rows on stdout. Its use of memory does not grow with the number of rows. */
#pragma once

#include "format/base/buffer.h"

#include <sqlite3.h>
#include <stdint.h>

enum result_style {
	RESULT_TABLE,
	RESULT_CSV,
	RESULT_JSON,
};

struct result_cell {
	struct span text;
	bool is_null, is_number;
};

/* Gives a value of the present row as text, which lies in @text. A blob is written as x'00ff'. */
struct result_cell result_cell(sqlite3_stmt *statement, int column, struct buffer *text);

/*
 * Prints all rows of @statement, and counts them in @rows. The caller has already called
 * sqlite3_step() once, and passes the result, SQLITE_ROW or SQLITE_DONE, as @step. Returns
 * SQLITE_DONE, or an SQLite error that the caller has to report.
 */
int result_print(sqlite3_stmt *statement, int step, enum result_style style, int64_t *rows);
