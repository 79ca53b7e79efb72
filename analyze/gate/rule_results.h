/* What check found for each rule, kept for --json, --markdown and --junit. */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/gate/outcome.h"

#define RULE_ROWS_KEPT 100

/* A value of a rule's result. Its text is NULL for NULL. */
struct kept_cell {
	const char *text;
	bool is_number;
};

struct rule_result {
	unsigned line;
	const char *title;
	enum exit_status status;
	const char *reason; /* why it did not pass, unless its rows say so */

	int64_t rows; /* how many rows broke it */
	size_t columns;
	ARRAY(struct kept_cell) cells; /* the columns' names, and then the first rows */
};

struct rule_results {
	ARRAY(struct rule_result);
};

/* "ok", "FAIL" or "unknown". */
const char *rule_result_word(const struct rule_result *result);
/* Takes the rows of a statement that stands at its first. Returns SQLITE_DONE, or SQLite's error.
 */
int rule_result_keep_rows(struct rule_result *result, sqlite3_stmt *statement, struct arena *texts);

void rule_results_print_json(const struct rule_results *results, const struct outcome *outcome);
void rule_results_print_markdown(const struct rule_results *results, const struct outcome *outcome);
void rule_results_add_cases(const struct rule_results *results, struct outcome *outcome);
void rule_results_free(struct rule_results *results);
