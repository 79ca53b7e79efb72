#include "analyze/gate/rules.h"

#include "analyze/base/message.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#define RULES_MAX_SIZE (1 << 20)

static int read_whole(const char *path, struct buffer *bytes)
{
	char *room = buffer_reserve(bytes, RULES_MAX_SIZE + 1);
	FILE *file = fopen(path, "re");
	int error;

	if (!file)
		return fail(-EIO, "%s: %s", path, strerror(errno));
	buffer_resize(bytes, fread(room, 1, RULES_MAX_SIZE + 1, file));
	error = ferror(file) ? errno : 0;
	fclose(file);
	if (error)
		return fail(-EIO, "%s: %s", path, strerror(error));
	/* SQLite would stop at a NUL, and the rules after it would never fail. */
	if (memchr(room, 0, bytes->size))
		return fail(-EINVAL, "%s is not UTF-8 text; the rules come first, then the inputs",
			    path);
	if (bytes->size > RULES_MAX_SIZE)
		return fail(-E2BIG, "%s: a file of rules may have at most 1 MiB", path);
	return 0;
}

int rules_read(const char *path, struct buffer *text)
{
	struct buffer bytes = { 0 };
	int r = read_whole(path, &bytes);
	struct span rest = buffer_span(&bytes), line;

	while (r == 0 && span_next_line(&rest, &line)) {
		/* Drop a byte order mark. Joining files with cat can put one on any line. */
		span_eat(&line, "\xef\xbb\xbf");
		buffer_printf(text, "%.*s\n", SPAN_ARGS(line));
	}
	buffer_free(&bytes);
	return r;
}

/* Takes the next run of letters, whatever stands before it. */
static struct span take_word(struct span *text)
{
	struct span word;

	while (text->size && !isalpha((unsigned char)text->data[0]))
		span_skip(text, 1);
	word = (struct span){ text->data, 0 };
	while (word.size < text->size && isalpha((unsigned char)word.data[word.size]))
		word.size++;
	span_skip(text, word.size);
	return word;
}

static bool starts_with(struct span word, const char *start)
{
	word.size = MIN(word.size, strlen(start));
	return span_is_nocase(word, start);
}

static struct span strip(struct span text)
{
	while (text.size && strchr(" \t-/*:.,;", text.data[0]))
		span_skip(&text, 1);
	return span_trim(text);
}

/*
 * If @line starts with a directive, this applies it to @rule, removes it from @line and returns 1.
 * It returns 0 for other text, and -EINVAL for a misspelt directive such as "expect row".
 */
static int parse_directive(struct span *line, struct check_rule *rule)
{
	struct span rest = *line;
	struct span verb = take_word(&rest), object = take_word(&rest), after = span_trim(rest);

	if (span_is_nocase(verb, "expect") && span_is_nocase(object, "rows"))
		rule->expects_rows = true;
	/* "Allow unknown programs 5 %" is a title. */
	else if (span_is_nocase(verb, "allow") && span_is_nocase(object, "unknown") &&
		 !(after.size && isalnum((unsigned char)after.data[0])))
		rule->allows_unknown = true;
	else if (starts_with(verb, "expectrow"))
		return -EINVAL;
	else
		return starts_with(verb, "exp") && starts_with(object, "row") ? -EINVAL : 0;
	*line = rest;
	return 1;
}

/*
 * Ignoring an "expect rows" would invert its rule, so a directive that is misspelt or misplaced is
 * an error. @is_above says that the comment has its own line above a statement.
 */
static int parse_comment(const struct query *query, struct span comment, bool is_above,
			 struct check_rule *rule)
{
	struct span line;

	/* SQLite lets an unclosed comment run to the end of the file, hiding every later rule. */
	if (span_eat(&comment, "/*") && !span_eat_suffix(&comment, "*/"))
		return fail(-EINVAL, "%s: a comment starts with /* and is never closed",
			    query->file);
	while (span_next_line(&comment, &line)) {
		struct span whole = span_trim(line);
		int r = parse_directive(&line, rule);

		if (r > 0)
			r = parse_directive(&line, rule) ?: r;
		if (r < 0)
			return fail(r, "%s:%u: '%.*s': write '-- expect rows', or other words",
				    query->file, query->line, SPAN_ARGS(whole));
		if (r > 0 && !is_above)
			return fail(-EINVAL, "%s:%u: '%.*s' needs a line of its own, above a query",
				    query->file, query->line, SPAN_ARGS(whole));
		if (is_above && !rule->title.size)
			rule->title = strip(line);
	}
	return 0;
}

int rule_parse(const struct query *query, struct check_rule *rule)
{
	const char *end = query->statement ? query->rest : query->start;
	bool own_line = query->lead == query->text;
	unsigned newlines = 0;

	*rule = (struct check_rule){ .title = span_of("") };
	for (const char *at = query->lead; at < end; at += sql_token_size(at)) {
		bool is_above = own_line && query->statement && at < query->start;

		own_line |= *at == '\n';
		newlines += *at == '\n';
		if (!sql_is_comment(at))
			continue;
		if (is_above && newlines > 1)
			rule->title.size = 0;
		newlines = 0;
		if (parse_comment(query, (struct span){ at, sql_token_size(at) }, is_above, rule))
			return -EINVAL;
	}
	if (rule->expects_rows && !sqlite3_column_count(query->statement))
		return fail(-EINVAL, "%s:%u: '-- expect rows' stands above what is not a query",
			    query->file, query->line);
	return 0;
}
