#include "analyze/base/memory.h"
#include "analyze/base/message.h"
#include "analyze/gate/evidence.h"
#include "analyze/gate/rules.h"
#include "analyze/input/database.h"
#include "analyze/input/window.h"
#include "analyze/print/result.h"
#include "analyze/report/stored_findings.h"
#include "format/base/escape.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct check {
	struct db db;
	struct query query;
	size_t rules, failures;
	bool unsound; /* the input is damaged, unfinished or empty, so it cannot pass */
	bool unknown; /* a rule found nothing wrong, but its figures were not all measured */
};

static void print_verdict(const struct check *check, const struct check_rule *rule,
			  const char *verdict)
{
	struct span title = rule->title, statement = span_of(check->query.start);
	struct buffer line = { 0 }, safe = { 0 };

	if (!title.size)
		span_next_line(&statement, &title);
	buffer_printf(&line, "%-8s%s:%u: %.*s", verdict, check->query.file, check->query.line,
		      SPAN_ARGS(title));
	escape_terminal(&safe, buffer_span(&line));
	puts(buffer_text(&safe));
	buffer_free(&line);
	buffer_free(&safe);
}

static int run_rule(struct check *check, const struct check_rule *rule)
{
	sqlite3_stmt *statement = check->query.statement;
	int step = sqlite3_step(statement);
	bool is_query = sqlite3_column_count(statement), known;
	int64_t rows;

	if (step != SQLITE_ROW && step != SQLITE_DONE)
		return query_fail(&check->query, step);
	check->rules += is_query;
	if (is_query && (step == SQLITE_ROW) != rule->expects_rows) {
		check->failures++;
		print_verdict(check, rule, "FAIL");
		if (rule->expects_rows)
			puts("Rows were expected, and there are none.");
		else
			step = result_print(statement, step, RESULT_TABLE, &rows);
		putchar('\n');
		return step == SQLITE_DONE ? 0 : query_fail(&check->query, step);
	}
	/*
	 * NULL is neither over nor under a limit, so a pass counts only if the data was measured.
	 */
	known = rule->allows_unknown || rule_has_evidence(&check->query);
	check->unknown |= !known;
	if (is_query || !known)
		print_verdict(check, rule, known ? "ok" : "unknown");
	return 0;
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

/*
 * Hides all runs but the one that --run names. Each view gets a temporary view of the same name
 * that selects that run, and SQLite looks up temporary names first.
 */
static int narrow_to_run(struct db *db, const struct arguments *arguments)
{
	sqlite3_stmt *script;
	int64_t recording;
	char *text;
	int r;

	if (window_recording(db, arguments, &recording) < 0)
		return -EINVAL;
	script = db_query(db,
			  "SELECT group_concat(printf('CREATE TEMP VIEW \"%w\" AS SELECT * FROM "
			  "main.\"%w\" WHERE recording = %d;', name, name, ?), '') "
			  "FROM sqlite_master WHERE type = 'view' AND name NOT GLOB 'stored_*'",
			  INT(recording));
	if (!db_next(db, script))
		return -EIO;
	text = copy_text(span_of(column_text(script, 0)));
	db_finish(db, script);
	r = db_script(db, text);
	free(text);
	return r;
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
		check->unsound = fail(true, "%s is empty, so it cannot pass", inputs->items[0]);
	while (db_next(&check->db, row)) {
		char number[32];
		const char *name = count == 1 ? inputs->items[0] : number;

		snprintf(number, sizeof(number), "run %" PRId64, column_int(row, 0));
		check->unsound |= !recording_is_sound(&check->db, column_int(row, 0), name);
		recording_say_problems(&check->db, column_int(row, 0), name);
	}
}

static int conclude(const struct check *check)
{
	const char *plural = check->rules == 1 ? "" : "s";

	if (check->unsound || (check->unknown && !check->failures)) {
		printf("NO VERDICT: too little is known; %zu of %zu rule%s failed\n",
		       check->failures, check->rules, plural);
		return STATUS_DAMAGED;
	}
	if (check->failures) {
		printf("FAILED: %zu of %zu rule%s\n", check->failures, check->rules, plural);
		return STATUS_FAILED;
	}
	printf("Passed: %zu rule%s\n", check->rules, plural);
	return STATUS_OK;
}

int command_check(const struct arguments *arguments)
{
	struct buffer text = { 0 };
	struct check check = { 0 };
	int status = STATUS_UNUSABLE;

	if (rules_read(arguments->operand, &text) == 0)
		status = database_load(&check.db, &arguments->inputs, arguments);
	if (status != STATUS_UNUSABLE &&
	    stored_findings_update_for(&check.db, buffer_text(&text)) < 0)
		status = STATUS_UNUSABLE;
	if (status != STATUS_UNUSABLE && arguments->run && narrow_to_run(&check.db, arguments) < 0)
		status = STATUS_UNUSABLE;
	if (status != STATUS_UNUSABLE && add_idle_programs(&check.db) < 0)
		status = STATUS_UNUSABLE;
	if (status != STATUS_UNUSABLE) {
		check.unsound = status == STATUS_DAMAGED;
		examine_recordings(&check, &arguments->inputs);
		if (run_rules(&check, buffer_text(&text), arguments->operand) < 0)
			status = STATUS_UNUSABLE;
		else
			status = conclude(&check);
	}
	db_close(&check.db);
	buffer_free(&text);
	return status;
}
