#include "analyze/db/catalog.h"

/* These columns need no comment in a schema. */
static const struct {
	const char *name, *meaning;
} common_columns[] = {
	{ "recording", "The run, as numbered in the view recordings" },
	{ "t_ns", "Start of the interval, from the start of the run [ns]" },
	{ "dt_ns", "Length of the interval [ns]" },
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
