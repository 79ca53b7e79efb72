/* Describes the views from the comments in their CREATE VIEW, which SQLite keeps as written. */
#include "analyze/base/message.h"
#include "analyze/input/database.h"
#include "analyze/print/table.h"

#include <errno.h>
#include <stdio.h>

static const char introduction[] = {
#include "analyze/cli/commands/views.txt.inc"
};

/* For columns that need no comment in the schema. */
static const struct {
	const char *name, *meaning;
} common_columns[] = {
	{ "recording", "The run, as numbered in the view recordings" },
	{ "t_ns", "Start of the interval, from the start of the run [ns]" },
	{ "dt_ns", "Length of the interval [ns]" },
};

struct view {
	const char *name;
	struct span rest; /* of its column list */
	struct buffer about;
};

struct column {
	struct span name, meaning, unit;
};

/* Appends the lines that hold only a comment, up to the next one that holds more. */
static void take_comments(struct span *rest, struct buffer *text)
{
	struct span ahead = *rest, line;

	while (span_next_line(&ahead, &line)) {
		line = span_trim(line);
		if (line.size && !span_eat(&line, "--"))
			break;
		buffer_printf(text, "%.*s", SPAN_ARGS(line));
		*rest = ahead;
	}
}

static void view_start(struct view *view, sqlite3_stmt *row)
{
	struct span first_line;

	view->name = column_text(row, 0);
	view->rest = span_of(column_text(row, 1));
	span_next_line(&view->rest, &first_line);
	buffer_set(&view->about, span_of(""));
	take_comments(&view->rest, &view->about);
}

static void split_unit(struct span text, struct column *column)
{
	const char *bracket = memrchr(text.data, '[', text.size);

	column->unit = span_of("");
	if (bracket && span_eat_suffix(&text, "]")) {
		column->unit = text;
		text.size = bracket - text.data;
		span_skip(&column->unit, text.size + 1);
	}
	column->meaning = span_trim(text);
}

/* @column points into @text. */
static bool view_next_column(struct view *view, struct column *column, struct buffer *text)
{
	struct span line;

	if (!span_next_line(&view->rest, &line) || span_eat(&line, ")"))
		return false;
	buffer_set(text, span_of(""));
	if (span_cut(&line, '-', &column->name) && span_eat(&line, "-"))
		buffer_set(text, line);
	take_comments(&view->rest, text);
	column->name = span_trim(column->name);
	span_eat_suffix(&column->name, ",");
	for (size_t i = 0; i < COUNT_OF(common_columns); i++)
		if (!text->size && span_is(column->name, common_columns[i].name))
			buffer_set(text, span_of(common_columns[i].meaning));
	split_unit(buffer_span(text), column);
	return true;
}

static struct span view_about(const struct view *view)
{
	return span_trim(buffer_span(&view->about));
}

static struct span first_sentence(struct span text)
{
	const char *stop = memmem(text.data, text.size, ". ", 2);

	if (stop)
		text.size = stop - text.data;
	span_eat_suffix(&text, ".");
	return text;
}

static void print_markdown(struct span text)
{
	for (size_t i = 0; i < text.size; i++) {
		if (strchr("|*<\\", text.data[i]))
			putchar('\\');
		putchar(text.data[i]);
	}
}

static int describe_in_markdown(struct view *view)
{
	struct buffer text = { 0 };
	struct column column;

	printf("\n## %s\n\n", view->name);
	print_markdown(view_about(view));
	puts("\n\n| Column | Unit | Meaning |\n|---|---|---|");
	while (view_next_column(view, &column, &text)) {
		printf("| `%.*s` | %.*s | ", SPAN_ARGS(column.name), SPAN_ARGS(column.unit));
		print_markdown(column.meaning);
		puts(" |");
	}
	buffer_free(&text);
	return 0;
}

static int describe(struct view *view)
{
	struct table table = { .count = 3 };
	struct buffer text = { 0 };
	struct column column;

	printf("%s: %.*s\n\n", view->name, SPAN_ARGS(view_about(view)));
	table_text(&table, "column");
	table_text(&table, "unit");
	table_text(&table, "meaning");
	while (view_next_column(view, &column, &text)) {
		table_add(&table, column.name, false);
		table_add(&table, column.unit, false);
		table_add(&table, column.meaning, false);
	}
	buffer_free(&text);
	table_finish(&table);
	return 0;
}

static sqlite3_stmt *select_views(struct db *db, const char *name)
{
	return db_query(db,
			"SELECT name, sql FROM sqlite_master WHERE type = 'view'"
			" AND name NOT GLOB 'stored_*' AND name = coalesce(lower(?), name)"
			" ORDER BY rowid",
			TEXT(name));
}

static int list_views(struct db *db, struct view *view)
{
	sqlite3_stmt *row = select_views(db, NULL);
	struct table table = { .count = 2 };

	table_text(&table, "view");
	table_text(&table, "holds");
	while (db_next(db, row)) {
		view_start(view, row);
		table_text(&table, view->name);
		table_add(&table, first_sentence(view_about(view)), false);
	}
	table_finish(&table);
	puts("\n`pcap-an views VIEW` gives each column's meaning and unit.");
	return 0;
}

static int describe_views(struct db *db, struct view *view, const struct arguments *arguments)
{
	sqlite3_stmt *row = select_views(db, arguments->operand);
	int r = -ENOENT;

	if (!arguments->operand)
		fputs(introduction, stdout);
	while (db_next(db, row)) {
		view_start(view, row);
		r = arguments->markdown ? describe_in_markdown(view) : describe(view);
	}
	return r;
}

int command_views(const struct arguments *arguments)
{
	struct view view = { 0 };
	struct db db = { 0 };
	int r = database_empty(&db);

	if (r == 0) {
		if (arguments->operand || arguments->markdown)
			r = describe_views(&db, &view, arguments);
		else
			r = list_views(&db, &view);
		if (r == -ENOENT && !db.failed)
			message("no such view: %s; `pcap-an views` lists them", arguments->operand);
		if (r == -ENOMEM)
			message("out of memory");
	}
	r = r < 0 || db.failed ? STATUS_UNUSABLE : STATUS_OK;
	buffer_free(&view.about);
	db_close(&db);
	return r;
}
