#include "analyze/gate/outcome.h"

#include "analyze/base/output.h"
#include "analyze/print/markup.h"
#include "format/base/buffer.h"

#include <stdlib.h>

#define JUNIT_SIGNATURE "<testsuites name=\"pcap-an\""

bool outcome_options_fit(const struct arguments *arguments)
{
	if (arguments->json && arguments->markdown)
		return fail(false, "--json does not go with --markdown");
	if (arguments->junit && !strcmp(arguments->junit, "-"))
		return fail(false, "--junit needs a file, since the verdict goes to stdout");
	return true;
}

void outcome_note(struct outcome *outcome, const char *format, ...)
{
	struct buffer text = { 0 };
	va_list args;

	va_start(args, format);
	buffer_vprintf(&text, format, args);
	va_end(args);
	message("%s", buffer_text(&text));
	*APPEND(outcome->notes) = arena_printf(&outcome->texts, "%s", buffer_text(&text));
	buffer_free(&text);
}

const char *outcome_word(enum exit_status status)
{
	if (status == STATUS_OK)
		return "passed";
	return status == STATUS_FAILED ? "failed" : "no_verdict";
}

void outcome_put_json(const struct outcome *outcome, struct json_writer *out)
{
	json_put_string(out, "verdict", outcome->conclusion ? outcome_word(outcome->status) : NULL);
	json_put_int(out, "status", outcome->status);
	json_put_string(out, "conclusion", outcome->conclusion);
	json_begin(out, "notes", '[', false);
	for (size_t i = 0; i < outcome->notes.count; i++)
		json_put_string(out, NULL, outcome->notes.items[i]);
	json_end(out, ']');
}

void outcome_put_markdown(const struct outcome *outcome)
{
	printf("## pcap-an %s\n\n", outcome->command);
	if (outcome->conclusion)
		printf("**%s**\n\n", outcome->conclusion);
	for (size_t i = 0; i < outcome->notes.count; i++) {
		fputs("- ", stdout);
		markdown_text(stdout, outcome->notes.items[i]);
		fputs(i + 1 < outcome->notes.count ? "\n" : "\n\n", stdout);
	}
}

static void put_attribute(FILE *file, const char *name, const char *text)
{
	fprintf(file, " %s=\"", name);
	markup_text(file, text);
	fputc('"', file);
}

/* A case without a verdict is an error. As a skipped one, it would leave the test tab green. */
static void put_case(FILE *file, const struct test_case *test)
{
	const char *element = test->status == STATUS_FAILED ? "failure" : "error";
	struct span rest = span_of(test->details ?: test->message), line;

	fputs("    <testcase", file);
	put_attribute(file, "classname", test->group);
	put_attribute(file, "name", test->name);
	if (test->status == STATUS_OK) {
		fputs("/>\n", file);
		return;
	}
	fprintf(file, ">\n      <%s", element);
	put_attribute(file, "message", test->message);
	fputc('>', file);
	while (span_next_line(&rest, &line)) {
		char *text = copy_text(line);

		markup_text(file, text);
		fputc('\n', file);
		free(text);
	}
	fprintf(file, "</%s>\n    </testcase>\n", element);
}

static void put_junit(FILE *file, const struct outcome *outcome)
{
	size_t counts[STATUS_DAMAGED + 1] = { 0 };

	for (size_t i = 0; i < outcome->cases.count; i++)
		counts[outcome->cases.items[i].status]++;
	fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n" JUNIT_SIGNATURE ">\n", file);
	fprintf(file,
		"  <testsuite name=\"pcap-an %s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n",
		outcome->command, outcome->cases.count, counts[STATUS_FAILED],
		counts[STATUS_DAMAGED]);
	for (size_t i = 0; i < outcome->cases.count; i++)
		put_case(file, &outcome->cases.items[i]);
	fputs("  </testsuite>\n</testsuites>\n", file);
}

/* Every cost can be within its limit in a damaged recording, so the verdict is a case too. */
static void add_verdict_case(struct outcome *outcome)
{
	struct buffer details = { 0 };

	buffer_printf(&details, "%s\n", outcome->conclusion);
	for (size_t i = 0; i < outcome->notes.count; i++)
		buffer_printf(&details, "%s\n", outcome->notes.items[i]);
	*APPEND(outcome->cases) =
		(struct test_case){ arena_printf(&outcome->texts, "pcap-an %s", outcome->command),
				    "verdict", outcome->status, outcome->conclusion,
				    arena_printf(&outcome->texts, "%s", buffer_text(&details)) };
	buffer_free(&details);
}

int outcome_finish(struct outcome *outcome)
{
	const struct arguments *arguments = outcome->arguments;
	struct output output = { 0 };

	if (!arguments->junit)
		return outcome->status;
	if (output_open(&output, arguments->junit, JUNIT_SIGNATURE, arguments) < 0)
		return STATUS_UNUSABLE;
	add_verdict_case(outcome);
	put_junit(output.file, outcome);
	return output_close(&output, true) < 0 ? STATUS_UNUSABLE : outcome->status;
}

void outcome_free(struct outcome *outcome)
{
	arena_free(&outcome->texts);
	free(outcome->notes.items);
	free(outcome->cases.items);
}
