/* What a redacted recording keeps of the events given with -e. */
#include "analyze/sources/pmu/redact.h"

#include "analyze/sources/pmu/perf_redaction.h"

/* The length of an event's term, within which a quoted label may hold commas. */
static size_t term_size(struct span terms)
{
	bool quoted = false;
	size_t size = 0;

	for (; size < terms.size && (quoted || terms.data[size] != ','); size++)
		quoted ^= terms.data[size] == '\'';
	return size;
}

/* In an event PMU/TERMS/, only a name=LABEL is free text. The other terms come from sysfs. */
static void add_event(struct rewriter *rewriter, struct span line)
{
	const char *first = memchr(line.data, '/', line.size);
	const char *last = memrchr(line.data, '/', line.size);
	struct span terms = { 0 }, key;

	if (first != last)
		terms = (struct span){ first + 1, last - first - 1 };
	while (terms.size) {
		struct span term = { terms.data, term_size(terms) };

		span_skip(&terms, MIN(term.size + 1, terms.size));
		if (span_cut(&term, '=', &key) && span_is_nocase(span_trim(key), "name")) {
			rewrite_up_to(rewriter, &line, term);
			rewrite_alias(rewriter, "event", term);
		}
	}
	rewrite_unchanged(rewriter, line);
	rewrite_add(rewriter, "\n");
}

void rewrite_perf_group(struct rewriter *rewriter, struct span text)
{
	struct span line;

	rewrite_lines(rewriter, text, (const char *[]){ "cpu:", "serial:", NULL });
	while (span_next_line(&text, &line))
		if (line.size > strlen("event:") && !memcmp(line.data, "event:", strlen("event:")))
			add_event(rewriter, line);
}

const struct redact_rule pmu_redact_rules[] = {
	PERF_REDACT_RULES,
	{ 0 },
};
