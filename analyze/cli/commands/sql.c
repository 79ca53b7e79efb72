#include "analyze/base/message.h"
#include "analyze/db/catalog.h"
#include "analyze/db/query.h"
#include "analyze/input/database.h"
#include "analyze/print/result.h"
#include "analyze/report/stored_findings.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define LONG_QUERY_NS NS_PER_S
#define STEPS_BETWEEN_LOOKS 100000

struct stopwatch {
	const char *sql; /* NULL once the advice has been given */
	int64_t due_ns;
};

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static bool is_in_name(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static bool mentions(const char *sql, const char *name)
{
	for (const char *at = sql; (at = strcasestr(at, name)); at++)
		if ((at == sql || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
			return true;
	return false;
}

/* SQLite calls this now and then. It returns 0, which lets the query go on. */
static int point_to_twins(void *arg)
{
	struct stopwatch *stopwatch = arg;
	struct catalog catalog = { 0 };
	struct buffer room = { 0 };

	if (!stopwatch->sql || now_ns() < stopwatch->due_ns)
		return 0;
	while (catalog_next_view(&catalog)) {
		struct span twin = mentions(stopwatch->sql, catalog.view)
					   ? catalog_twin(&catalog, &room)
					   : span_of("");

		if (twin.size)
			message("%s has rows for each sample; over long times, %.*s is much faster",
				catalog.view, SPAN_ARGS(twin));
	}
	stopwatch->sql = NULL;
	catalog_free(&catalog);
	buffer_free(&room);
	return 0;
}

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
	struct stopwatch stopwatch = { text };
	struct query query;
	int r, results = 0;

	if (stored_findings_update_for(db, text) < 0)
		return -EIO;
	stopwatch.due_ns = now_ns() + LONG_QUERY_NS;
	if (isatty(STDERR_FILENO))
		sqlite3_progress_handler(db->handle, STEPS_BETWEEN_LOOKS, point_to_twins,
					 &stopwatch);
	query_start(&query, db, text, NULL);
	while ((r = query_next(&query)) > 0) {
		r = run_statement(&query, style, &results);
		if (r < 0)
			break;
	}
	query_end(&query);
	sqlite3_progress_handler(db->handle, 0, NULL, NULL);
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
