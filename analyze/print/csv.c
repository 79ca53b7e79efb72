#include "analyze/print/csv.h"

#include "format/base/escape.h"

static bool is_one_of(char c, const char *set)
{
	return c && strchr(set, c);
}

/* Like strcspn(): the number of bytes before the first one that is in @set. */
static size_t length_before(struct span text, const char *set)
{
	size_t size = 0;

	while (size < text.size && !is_one_of(text.data[size], set))
		size++;
	return size;
}

/* Whether a spreadsheet would run @text as a formula. */
static bool is_formula(struct span text)
{
	while (text.size && is_one_of(text.data[0], " \""))
		span_skip(&text, 1);
	if (!span_eat(&text, "-"))
		return text.size && is_one_of(text.data[0], "=+@");
	/* A '-' starts a formula too, unless the text is just a negative number such as "-2.5". */
	while (text.size && is_one_of(text.data[0], "0123456789."))
		span_skip(&text, 1);
	return text.size;
}

static void add_cell(struct buffer *line, struct span text)
{
	struct span part;
	bool quote;

	if (is_formula(text))
		buffer_add(line, "'", 1);
	do {
		quote = span_cut(&text, '"', &part);
		escape_terminal(line, part);
		buffer_add(line, "\"\"", quote ? 2 : 0);
	} while (quote);
}

void csv_add_text(struct buffer *line, struct span text)
{
	/* An empty text is quoted to tell it from NULL. */
	bool quoted = !text.size || length_before(text, ",;\"\n") < text.size;

	buffer_add(line, "\"", quoted);
	/*
	 * A spreadsheet that expects semicolons as separators ignores our quotes, and starts a new
	 * cell after each ';' or newline. So each such part is checked for a formula on its own.
	 */
	while (text.size) {
		size_t size = length_before(text, ";\n");
		size_t separator = size < text.size;

		add_cell(line, (struct span){ text.data, size });
		buffer_add(line, text.data + size, separator);
		span_skip(&text, size + separator);
	}
	buffer_add(line, "\"", quoted);
}
