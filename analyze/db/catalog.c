#include "analyze/db/catalog.h"

#include <fnmatch.h>

/* These columns need no comment in a schema. */
static const struct {
	const char *name, *meaning;
} common_columns[] = {
	{ "recording", "The run, as numbered in the view recordings" },
	{ "t_ns", "Start of the interval, from the start of the run [ns]" },
	{ "dt_ns", "Length of the interval [ns]" },
};

/*
 * The types of the columns that have neither a unit nor a declared type. The first match wins, and
 * a column without one is text, which can hold any value.
 */
static const struct {
	const char *view, *columns; /* a pattern, and names separated by spaces */
	enum column_type type;
} computed_columns[] = {
	{ "sensors", "value", COLUMN_TEXT },
	{ "gpu_keys", "value", COLUMN_TEXT },
	{ "mali_*counters*", "value", COLUMN_INTEGER },
	{ "*", "complete cycles doubtful earlier estimated", COLUMN_INTEGER },
	{ "*",
	  "count denominator instructions_per_cycle least number numerator packets peak per_s value",
	  COLUMN_REAL },
};

/* Appends the lines that hold only a comment, up to the next one that holds more. */
static void read_comment_lines(struct span *rest, struct buffer *text)
{
	struct span ahead = *rest, line;

	while (span_next_line(&ahead, &line)) {
		line = span_trim(line);
		if (line.size && !span_eat(&line, "--"))
			break;
		buffer_add(text, line.data, line.size);
		*rest = ahead;
	}
}

static bool is_public_view(const struct schema_object *object)
{
	struct span name = span_of(object->name);

	return object->type == SCHEMA_VIEW && !span_eat(&name, "stored_");
}

bool catalog_next_view(struct catalog *catalog)
{
	struct span first_line;

	do {
		if (!schema_next(&catalog->object))
			return false;
	} while (!is_public_view(&catalog->object));
	catalog->view = catalog->object.name;
	catalog->rest = catalog->object.sql;
	span_next_line(&catalog->rest, &first_line);
	buffer_clear(&catalog->about_text);
	read_comment_lines(&catalog->rest, &catalog->about_text);
	catalog->about = span_trim(buffer_span(&catalog->about_text));
	return true;
}

static void split_unit(struct catalog *catalog, struct span text)
{
	const char *bracket = memrchr(text.data, '[', text.size);

	catalog->unit = span_of("");
	if (bracket && span_eat_suffix(&text, "]")) {
		catalog->unit = text;
		text.size = bracket - text.data;
		span_skip(&catalog->unit, text.size + 1);
	}
	catalog->meaning = span_trim(text);
}

bool catalog_next_column(struct catalog *catalog)
{
	struct buffer *text = &catalog->column_text;
	struct span line;

	if (!span_next_line(&catalog->rest, &line) || span_eat(&line, ")"))
		return false;
	buffer_clear(text);
	if (span_cut(&line, '-', &catalog->column) && span_eat(&line, "-"))
		buffer_set(text, line);
	read_comment_lines(&catalog->rest, text);
	catalog->column = span_trim(catalog->column);
	span_eat_suffix(&catalog->column, ",");
	for (size_t i = 0; i < COUNT_OF(common_columns); i++)
		if (!text->size && span_is(catalog->column, common_columns[i].name))
			buffer_set(text, span_of(common_columns[i].meaning));
	split_unit(catalog, buffer_span(text));
	return true;
}

static bool has_word(const char *words, struct span wanted)
{
	for (struct span rest = span_of(words), word; span_next_word(&rest, &word);)
		if (span_equal(word, wanted))
			return true;
	return false;
}

enum column_type catalog_column_type(const struct catalog *catalog, const char *declared)
{
	struct span type = span_of(declared ?: "");

	if (span_is(type, "TEXT"))
		return COLUMN_TEXT;
	if (span_is(type, "REAL"))
		return COLUMN_REAL;
	if (span_is(type, "INTEGER") || has_word("ns bytes", catalog->unit))
		return COLUMN_INTEGER;
	if (catalog->unit.size)
		return COLUMN_REAL;
	for (size_t i = 0; i < COUNT_OF(computed_columns); i++)
		if (!fnmatch(computed_columns[i].view, catalog->view, 0) &&
		    has_word(computed_columns[i].columns, catalog->column))
			return computed_columns[i].type;
	return COLUMN_TEXT;
}

struct span catalog_twin(const struct catalog *catalog, struct buffer *room)
{
	static const char advice[] = "Over long times, use ";
	const char *named = strstr(catalog->about.data, advice);

	if (named) {
		named += strlen(advice);
		return (struct span){ named, strcspn(named, ".") };
	}
	buffer_clear(room);
	buffer_printf(room, "%s_by_minute", catalog->view);
	for (struct schema_object object = { 0 }; schema_next(&object);)
		if (!strcmp(object.name, buffer_text(room)))
			return buffer_span(room);
	return span_of("");
}

void catalog_free(struct catalog *catalog)
{
	buffer_free(&catalog->about_text);
	buffer_free(&catalog->column_text);
}
