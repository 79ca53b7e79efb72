#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/reads.h"
#include "analyze/gate/rule_results.h"
#include "analyze/gate/rules.h"
#include "analyze/input/database.h"
#include "analyze/print/result.h"
#include "analyze/report/stored_findings.h"
#include "format/base/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct check {
	struct outcome outcome;
	struct db db;
	struct query query;
	struct rule_results results;
	size_t rules, failures;
	bool unknown; /* a rule found nothing wrong, but its figures were not all measured */
};

static bool prints_text(const struct check *check)
{
	return !check->outcome.arguments->json && !check->outcome.arguments->markdown;
}

static struct rule_result *add_result(struct check *check, const struct check_rule *rule,
				      enum exit_status status)
{
	struct span title = rule->title, statement = span_of(check->query.start);
	struct rule_result *result = APPEND(check->results);
	struct buffer line = { 0 }, safe = { 0 };

	if (!title.size)
		span_next_line(&statement, &title);
	*result =
		(struct rule_result){ check->query.line,
				      arena_printf(&check->outcome.texts, "%.*s", SPAN_ARGS(title)),
				      status };
	buffer_printf(&line, "%-8s%s:%u: %s", rule_result_word(result), check->query.file,
		      result->line, result->title);
	escape_terminal(&safe, buffer_span(&line));
	if (prints_text(check))
		puts(buffer_text(&safe));
	buffer_free(&line);
	buffer_free(&safe);
	return result;
}

/* The statement stands at its first row, unless the rule expected rows. */
static int fail_rule(struct check *check, const struct check_rule *rule)
{
	struct rule_result *result = add_result(check, rule, STATUS_FAILED);
	sqlite3_stmt *statement = check->query.statement;
	int step = SQLITE_DONE;
	int64_t rows;

	check->failures++;
	if (rule->expects_rows) {
		result->reason = "Rows were expected, and there are none.";
		if (prints_text(check))
			printf("%s\n\n", result->reason);
		return 0;
	}
	if (!prints_text(check) || check->outcome.arguments->junit)
		step = rule_result_keep_rows(result, statement, &check->outcome.texts);
	if (prints_text(check) && step == SQLITE_DONE) {
		/* A step after the last row starts the statement again. */
		step = result->rows ? sqlite3_step(statement) : SQLITE_ROW;
		step = result_print(statement, step, RESULT_TABLE, &rows);
		putchar('\n');
	}
	return step == SQLITE_DONE ? 0 : query_fail(&check->query, step);
}

/* NULL is neither over nor under a limit, so a pass counts only if the data was measured. */
static void pass_if_measured(struct check *check, const struct check_rule *rule,
			     const struct reads *reads, bool is_query)
{
	struct buffer lack = { 0 };

	if (!rule_has_evidence(&check->db, reads, rule->allows_unknown, &lack)) {
		message("%s:%u: %s", check->query.file, check->query.line, buffer_text(&lack));
		add_result(check, rule, STATUS_DAMAGED)->reason =
			arena_printf(&check->outcome.texts, "%s", buffer_text(&lack));
		check->unknown = true;
	} else if (is_query) {
		add_result(check, rule, STATUS_OK);
	}
	buffer_free(&lack);
}

static int run_rule(struct check *check, const struct check_rule *rule)
{
	sqlite3_stmt *statement = check->query.statement;
	bool is_query = sqlite3_column_count(statement);
	struct reads reads = { 0 };
	int step, r = 0;

	reads_find(&reads, &check->query);
	step = sqlite3_step(statement);
	check->rules += is_query;
	if (step != SQLITE_ROW && step != SQLITE_DONE)
		r = query_fail(&check->query, step);
	else if (is_query && (step == SQLITE_ROW) != rule->expects_rows)
		r = fail_rule(check, rule);
	else
		pass_if_measured(check, rule, &reads, is_query);
	reads_free(&reads);
	return r;
}

static int run_rules(struct check *check, const char *text, const char *path)
{
	struct check_rule rule;
	int more, r;

	query_start(&check->query, &check->db, text, path);
	do {
		more = query_next(&check->query);
		r = more < 0 ? more : rule_parse(&check->query, &rule);
		if (r == 0 && more)
			r = run_rule(check, &rule);
	} while (r == 0 && more);
	query_end(&check->query);
	if (r == 0 && !check->rules)
		return fail(-EINVAL, "%s has no rule: a rule is a SELECT of what is wrong", path);
	return check->db.failed ? -EIO : r;
}

/* A rule such as "at least 1 s of work in this phase" must see a program that was not there. */
static int add_idle_programs(struct db *db)
{
	return db_script(db, "DROP VIEW IF EXISTS temp.summary; CREATE TEMP VIEW summary AS"
			     " SELECT * FROM stored_summary_with_idle"
			     " WHERE recording IN (SELECT recording FROM recordings)");
}

static void examine_recordings(struct check *check, const struct word_list *inputs)
{
	int64_t count = db_int(&check->db, "SELECT count(*) FROM recordings");
	sqlite3_stmt *row = db_query(&check->db, "SELECT recording FROM recordings ORDER BY 1");

	if (count < 1)
		outcome_refuse(&check->outcome, "%s is empty, so it cannot pass", inputs->items[0]);
	while (db_next(&check->db, row)) {
		char number[32];
		const char *name = count == 1 ? inputs->items[0] : number;

		snprintf(number, sizeof(number), "run %" PRId64, column_int(row, 0));
		recording_examine(&check->db, column_int(row, 0), name, &check->outcome);
	}
}

static int conclude(struct check *check)
{
	const char *plural = check->rules == 1 ? "" : "s";
	struct outcome *outcome = &check->outcome;

	if (outcome->unsound || (check->unknown && !check->failures)) {
		outcome->status = STATUS_DAMAGED;
		outcome->conclusion =
			arena_printf(&outcome->texts,
				     "NO VERDICT: too little is known; %zu of %zu rule%s failed",
				     check->failures, check->rules, plural);
	} else if (check->failures) {
		outcome->status = STATUS_FAILED;
		outcome->conclusion = arena_printf(&outcome->texts, "FAILED: %zu of %zu rule%s",
						   check->failures, check->rules, plural);
	} else {
		outcome->conclusion =
			arena_printf(&outcome->texts, "Passed: %zu rule%s", check->rules, plural);
	}
	if (outcome->arguments->json)
		rule_results_print_json(&check->results, outcome);
	else if (outcome->arguments->markdown)
		rule_results_print_markdown(&check->results, outcome);
	else
		puts(outcome->conclusion);
	rule_results_add_cases(&check->results, outcome);
	return outcome_finish(outcome);
}

int command_check(const struct arguments *arguments)
{
	struct buffer text = { 0 };
	struct check check = { { "check", arguments } };
	int status = STATUS_UNUSABLE;

	if (outcome_options_fit(arguments) && rules_read(arguments->operand, &text) == 0)
		status = database_select(&check.db, arguments, ANY_RUNS, NULL);
	if (status != STATUS_UNUSABLE &&
	    stored_findings_update_for(&check.db, buffer_text(&text)) < 0)
		status = STATUS_UNUSABLE;
	if (status != STATUS_UNUSABLE && add_idle_programs(&check.db) < 0)
		status = STATUS_UNUSABLE;
	if (status != STATUS_UNUSABLE) {
		examine_recordings(&check, &arguments->inputs);
		if (status == STATUS_DAMAGED && !check.outcome.unsound)
			outcome_refuse(&check.outcome, "the input is damaged, so it cannot pass");
		if (run_rules(&check, buffer_text(&text), arguments->operand) < 0)
			status = STATUS_UNUSABLE;
		else
			status = conclude(&check);
	}
	db_close(&check.db);
	rule_results_free(&check.results);
	outcome_free(&check.outcome);
	buffer_free(&text);
	return status;
}
