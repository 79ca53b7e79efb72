#include "analyze/spans/editor.h"

#include "analyze/db/schema.h"
#include "analyze/module.h"

#include <assert.h>
#include <stdlib.h>

static void add_table(struct editor *editor, const struct table *table, unsigned source)
{
	const char *start = table->start ?: "t_ns";

	*APPEND(editor->tables) = (struct known_table){
		*table,
		source,
		table->name,
		start,
		table->end ?: arena_printf(&editor->lasting, "%s + dt_ns", start),
		arena_printf(&editor->lasting, "recording = ?1 AND (%s)", table->seek ?: "1"),
	};
}

/* A table without a description is taken for intervals if it can be, and else left alone. */
static void add_undescribed(struct editor *editor, const struct schema_object *object)
{
	bool has_time = memmem(object->sql.data, object->sql.size, " t_ns ", 6);
	struct table table = { arena_printf(&editor->lasting, "%s", object->name),
			       has_time ? TABLE_INTERVALS : TABLE_UNTOUCHED };

	add_table(editor, &table, object->source);
}

void editor_open(struct editor *editor, struct db *db, int64_t recording)
{
	*editor = (struct editor){ db, recording };
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		for (const struct table *table = modules[source]->tables; table && table->name;
		     table++)
			add_table(editor, table, source);
	for (struct schema_object object = { 0 }; schema_next(&object);)
		if (object.type == SCHEMA_TABLE && !editor_find(editor, object.name))
			add_undescribed(editor, &object);
}

void editor_close(struct editor *editor)
{
	db_free_statements(editor->db, &editor->statements);
	map_free(&editor->columns, NULL);
	free(editor->tables.items);
	arena_free(&editor->lasting);
	arena_free(&editor->arena);
}

void editor_turn_to(struct editor *editor, int64_t recording)
{
	editor->recording = recording;
	arena_free(&editor->arena);
}

const struct known_table *editor_find(const struct editor *editor, const char *name)
{
	each_table(table, editor) if (!strcmp(table->name, name)) return table;
	return NULL;
}

int64_t editor_ask(struct editor *editor, struct time_span span, const char *sql)
{
	return db_script_keeping(editor->db, &editor->statements,
				 DB_ARGUMENTS(sql, INT(editor->recording), INT(span.from_ns),
					      INT(span.to_ns), { 0 }));
}

void editor_run(struct editor *editor, struct time_span span, const char *sql)
{
	editor_ask(editor, span, sql);
}

bool list_has(const char *list, const char *word)
{
	struct span rest = span_of(list ?: ""), item;

	while (span_next_word(&rest, &item))
		if (span_is(item, word))
			return true;
	return false;
}

static struct columns read_columns(struct editor *editor, const char *table)
{
	sqlite3_stmt *row = db_query(
		editor->db, "SELECT name, printf('\"%w\"', name) FROM pragma_table_info(?)",
		TEXT(table));
	struct word_list names = { 0 };
	const char *quoted = "";

	while (db_next(editor->db, row)) {
		quoted = sql_text(editor, "%s%s%s", quoted, names.count ? ", " : "",
				  column_text(row, 1));
		*APPEND(names) = arena_printf(&editor->lasting, "%s", column_text(row, 0));
	}
	*APPEND(editor->lasting.blocks) = names.items;
	return (struct columns){ names.items, arena_printf(&editor->lasting, "%s", quoted),
				 names.count };
}

struct columns editor_columns(struct editor *editor, const char *table)
{
	struct columns *columns = map_get(&editor->columns, span_of(table));

	if (!columns) {
		columns = arena_alloc(&editor->lasting, sizeof(*columns));
		*columns = read_columns(editor, table);
		map_put(&editor->columns, span_of(arena_printf(&editor->lasting, "%s", table)),
			columns);
	}
	return *columns;
}

bool editor_has_column(struct editor *editor, const struct known_table *table, const char *column)
{
	int code;

	db_catch_up(editor->db);
	code = sqlite3_table_column_metadata(editor->db->handle, NULL, table->name, column, NULL,
					     NULL, NULL, NULL, NULL);
	if (code != SQLITE_OK && code != SQLITE_ERROR)
		db_fail(editor->db, code);
	return code == SQLITE_OK;
}

bool refers_to(const struct known_table *table, const char *column,
	       const struct known_table *subject)
{
	struct span rest = span_of(table->is.refers ?: ""), item;

	if (subject->is.kind != TABLE_SUBJECTS)
		return false;
	while (span_next_word(&rest, &item))
		if (span_eat(&item, column) && span_eat(&item, ":") && span_is(item, subject->name))
			return true;
	return table->source == subject->source && !strcmp(column, subject->is.id) &&
	       (table == subject || strcmp(column, "id") != 0);
}

const char *moved_row(struct editor *editor, const struct known_table *table,
		      struct columns columns, const char *start, const char *end)
{
	const char *list = "";

	for (size_t i = 0; i < columns.count; i++) {
		const char *column = columns.items[i], *value;

		if (!strcmp(column, table->start))
			value = start;
		else if (end && !strcmp(column, table->is.end ?: "dt_ns"))
			value = table->is.end ? end : sql_text(editor, "%s - %s", end, start);
		else if (list_has(table->is.advancing, column))
			value = sql_text(editor, "%s + %s - %s", column, start, table->start);
		else
			value = sql_text(editor, "\"%s\"", column);
		list = sql_text(editor, "%s%s%s", list, i ? ", " : "", value);
	}
	return list;
}

const char *changes_at(struct editor *editor, const struct known_table *table,
		       struct columns columns, const char *rows, const char *at)
{
	char *key = sql_text(editor, "%s", table->is.key);

	assert(table->is.kind == TABLE_CHANGES);
	for (char *space = key; (space = strchr(space, ' '));)
		*space = ',';
	return sql_text(
		editor,
		"SELECT %s FROM (SELECT *, max(%s) FROM %s WHERE recording = ?1 AND %s <= %s"
		" GROUP BY %s)",
		moved_row(editor, table, columns, at, NULL), table->start, rows, table->start, at,
		key);
}
