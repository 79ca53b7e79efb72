#include "analyze/base/message.h"
#include "analyze/db/query.h"
#include "analyze/input/database.h"
#include "analyze/print/result.h"
#include "analyze/report/stored_findings.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static int run_statement(struct query *query, enum result_style style, int *results)
{
	bool selects = sqlite3_column_count(query->statement);
	int64_t rows;
	int step;

	if (selects && style == RESULT_JSON && *sql_skip_blanks(query->rest))
		return fail(-EINVAL, "with --json, only the last statement may return rows");
	step = sqlite3_step(query->statement);
	if (selects && (step == SQLITE_ROW || step == SQLITE_DONE)) {
		if ((*results)++)
			putchar('\n');
		step = result_print(query->statement, step, style, &rows);
	}
	return step == SQLITE_DONE ? 0 : query_fail(query, step);
}

static int run_query(struct db *db, const char *text, enum result_style style)
{
	struct query query;
	int r, results = 0;

	if (stored_findings_update_for(db, text) < 0)
		return -EIO;
	query_start(&query, db, text, NULL);
	while ((r = query_next(&query)) > 0) {
		r = run_statement(&query, style, &results);
		if (r < 0)
			break;
	}
	query_end(&query);
	return r;
}

int command_sql(const struct arguments *arguments)
{
	enum result_style style = arguments->json ? RESULT_JSON : RESULT_TABLE;
	struct db db = { 0 };
	int status;

	if (access(arguments->operand, F_OK) == 0)
		return fail(STATUS_UNUSABLE,
			    "%s is a file; the query's text comes first, then the inputs",
			    arguments->operand);
	if (!*sql_skip_blanks(arguments->operand))
		return fail(STATUS_UNUSABLE, "the query is empty; try 'SELECT * FROM summary'");
	status = database_select(&db, arguments, ANY_RUNS, NULL);
	if (status != STATUS_UNUSABLE &&
	    run_query(&db, arguments->operand, arguments->csv ? RESULT_CSV : style) < 0)
		status = STATUS_UNUSABLE;
	db_close(&db);
	return status;
}
