/* What diff and check have in common: notes, test cases, a conclusion, and their formats. */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/base/arguments.h"
#include "analyze/base/message.h"
#include "analyze/print/json_writer.h"

/* One cost or rule, for --junit. */
struct test_case {
	const char *group, *name;
	enum exit_status status;
	const char *message, *details; /* @details may have several lines, or be NULL */
};

/* Starts with only @command and @arguments set. */
struct outcome {
	const char *command;
	const struct arguments *arguments;
	struct arena texts;
	ARRAY(const char *) notes; /* what was said on stderr, for the formats that stand alone */
	ARRAY(struct test_case) cases;
	bool unsound; /* an input or an option rules out any verdict */

	enum exit_status status;
	const char *conclusion; /* one line that holds no text from outside */
};

/* False, reported, if the options that choose a format contradict each other. */
bool outcome_options_fit(const struct arguments *arguments);
/* Prints a message and keeps it. outcome_refuse() also sets @unsound. */
void outcome_note(struct outcome *outcome, const char *format, ...) PRINTF(2);
#define outcome_refuse(outcome, ...) (outcome_note(outcome, __VA_ARGS__), (outcome)->unsound = true)

/* "passed", "failed" or "no_verdict". */
const char *outcome_word(enum exit_status status);
/* These print the conclusion and the notes, as members of an open object or as a page's start. */
void outcome_put_json(const struct outcome *outcome, struct json_writer *out);
void outcome_put_markdown(const struct outcome *outcome);
/* Writes the file of --junit, if any. Returns the status to exit with. */
int outcome_finish(struct outcome *outcome);
void outcome_free(struct outcome *outcome);
