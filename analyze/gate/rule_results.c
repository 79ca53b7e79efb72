#include "analyze/gate/rule_results.h"

#include "analyze/print/json.h"
#include "analyze/print/markup.h"
#include "analyze/print/result.h"
#include "analyze/print/table.h"

#include <inttypes.h>
#include <stdlib.h>

const char *rule_result_word(const struct rule_result *result)
{
	if (result->status == STATUS_OK)
		return "ok";
	return result->status == STATUS_FAILED ? "FAIL" : "unknown";
}

static struct kept_cell keep_cell(sqlite3_stmt *statement, int column, struct arena *texts)
{
	struct buffer text = { 0 };
	struct result_cell cell = result_cell(statement, column, &text);
	struct kept_cell kept = { NULL, cell.is_number };

	if (!cell.is_null)
		kept.text = arena_printf(texts, "%.*s", SPAN_ARGS(cell.text));
	buffer_free(&text);
	return kept;
}

int rule_result_keep_rows(struct rule_result *result, sqlite3_stmt *statement, struct arena *texts)
{
	int columns = sqlite3_column_count(statement), step = SQLITE_ROW;

	result->columns = (size_t)columns;
	for (int i = 0; i < columns; i++)
		*APPEND(result->cells) = (struct kept_cell){ arena_printf(
			texts, "%s", sqlite3_column_name(statement, i) ?: "") };
	for (; step == SQLITE_ROW; step = sqlite3_step(statement), result->rows++)
		for (int i = 0; i < columns && result->rows < RULE_ROWS_KEPT; i++)
			*APPEND(result->cells) = keep_cell(statement, i, texts);
	return step;
}

static void put_json_row(struct json_writer *out, const char *key, const struct rule_result *result,
			 size_t first_cell)
{
	json_begin(out, key, '[', true);
	for (size_t i = first_cell; i < first_cell + result->columns; i++) {
		const struct kept_cell *cell = &result->cells.items[i];

		json_member(out, NULL);
		if (cell->is_number)
			fputs(cell->text, stdout);
		else
			json_string(stdout, cell->text);
	}
	json_end(out, ']');
}

void rule_results_print_json(const struct rule_results *results, const struct outcome *outcome)
{
	struct json_writer out = { 0 };

	json_begin(&out, NULL, '{', false);
	outcome_put_json(outcome, &out);
	json_begin(&out, "rules", '[', false);
	for (size_t i = 0; i < results->count; i++) {
		const struct rule_result *result = &results->items[i];

		json_begin(&out, NULL, '{', false);
		json_put_int(&out, "line", result->line);
		json_put_string(&out, "title", result->title);
		json_put_string(&out, "verdict", outcome_word(result->status));
		json_put_string(&out, "reason", result->reason);
		json_put_int(&out, "row_count", result->rows);
		put_json_row(&out, "columns", result, 0);
		json_begin(&out, "rows", '[', false);
		for (size_t at = result->columns; at < result->cells.count; at += result->columns)
			put_json_row(&out, NULL, result, at);
		json_end(&out, ']');
		json_end(&out, '}');
	}
	json_end(&out, ']');
	json_end(&out, '}');
}

static void print_markdown_rows(const struct rule_result *result)
{
	struct table table = { result->columns, .markdown = true };

	printf("\n### Line %u: ", result->line);
	markdown_text(stdout, result->title);
	fputs("\n\n", stdout);
	for (size_t i = 0; i < result->cells.count; i++)
		table_text(&table, result->cells.items[i].text ?: "NULL");
	table_finish(&table);
	if (result->rows > RULE_ROWS_KEPT)
		printf("\nAnd %" PRId64 " more.\n", result->rows - RULE_ROWS_KEPT);
}

void rule_results_print_markdown(const struct rule_results *results, const struct outcome *outcome)
{
	struct table table = { 4, .markdown = true };
	static const char *const headers[] = { "verdict", "line", "rule", "reason" };

	outcome_put_markdown(outcome);
	for (size_t i = 0; i < COUNT_OF(headers); i++)
		table_text(&table, headers[i]);
	for (size_t i = 0; i < results->count; i++) {
		const struct rule_result *result = &results->items[i];
		char line[16];

		snprintf(line, sizeof(line), "%u", result->line);
		table_text(&table, rule_result_word(result));
		table_text(&table, line);
		table_text(&table, result->title);
		table_text(&table, result->reason ?: "");
	}
	table_finish(&table);
	for (size_t i = 0; i < results->count; i++)
		if (results->items[i].rows)
			print_markdown_rows(&results->items[i]);
	putchar('\n');
}

void rule_results_add_cases(const struct rule_results *results, struct outcome *outcome)
{
	struct arena *texts = &outcome->texts;

	for (size_t i = 0; i < results->count; i++) {
		const struct rule_result *result = &results->items[i];
		struct buffer rows = { 0 };

		for (size_t at = 0; at < result->cells.count; at++)
			buffer_printf(&rows, "%s%s", result->cells.items[at].text ?: "NULL",
				      (at + 1) % result->columns ? " | " : "\n");
		/* Servers merge cases of one name, and two rules can have one title. */
		*APPEND(outcome->cases) = (struct test_case){
			outcome->arguments->operand,
			arena_printf(texts, "%s (line %u)", result->title, result->line),
			result->status,
			result->reason
				?: arena_printf(texts, "Rows that break it: %" PRId64,
						result->rows),
			rows.size ? arena_printf(texts, "%s", buffer_text(&rows)) : NULL
		};
		buffer_free(&rows);
	}
}

void rule_results_free(struct rule_results *results)
{
	for (size_t i = 0; i < results->count; i++)
		free(results->items[i].cells.items);
	free(results->items);
}
