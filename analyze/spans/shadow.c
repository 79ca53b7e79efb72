/*
 * Temporary tables and views that hide a database's own. SQLite looks for a name in the temporary
 * schema first, so all other code works on them unchanged. Only a view of the database itself
 * always reads the database's tables, so each view needs a temporary twin too.
 */
#include "analyze/db/schema.h"
#include "analyze/spans/editor.h"
#include "analyze/spans/spans.h"

#include <inttypes.h>
#include <stdlib.h>

/* If a span is more than one in this many parts of its run, a view filters its intervals in place.
 */
#define COPIED_SHARE 4

/* Creates an empty temporary table like the stored table @name, with its indexes. */
static void create_shadow(struct editor *editor, const char *name)
{
	for (struct schema_object object = { 0 }; schema_next(&object);) {
		struct span rest = object.sql;

		if (strcmp(object.table, name) != 0 || !span_eat(&rest, "CREATE "))
			continue;
		/* An index is created wherever its table is. */
		edit(editor, ALL_TIME, "CREATE %s%.*s", object.type == SCHEMA_TABLE ? "TEMP " : "",
		     SPAN_ARGS(rest));
	}
}

static bool is_staged(const struct known_table *table)
{
	return table->is.kind != TABLE_UNTOUCHED || !strcmp(table->name, "stored_recordings");
}

static bool is_temporary(struct editor *editor, const char *name)
{
	return db_int(editor->db, "SELECT 1 FROM temp.sqlite_master WHERE name = ?", TEXT(name)) ==
	       1;
}

/* Runs the statements that @query selects, after it has ended. */
static void run_selected(struct editor *editor, const char *query)
{
	sqlite3_stmt *row = db_query(editor->db, query);
	struct buffer script = { 0 };

	while (db_next(editor->db, row))
		buffer_printf(&script, "%s\n;", column_text(row, 0));
	db_script(editor->db, buffer_text(&script));
	buffer_free(&script);
}

/* The user's own views get twins too. SQLite stores each view's text with "CREATE VIEW " first. */
static void shadow_views(struct editor *editor)
{
	run_selected(editor, "SELECT 'CREATE TEMP ' || substr(sql, 8) FROM main.sqlite_master"
			     " WHERE type = 'view' AND lower(name) NOT IN"
			     " (SELECT lower(name) FROM temp.sqlite_master)");
}

static const char *list_runs(struct editor *editor, const struct run_span *spans, size_t count)
{
	struct buffer list = { 0 };

	for (size_t i = 0; i < count; i++)
		buffer_printf(&list, "%s%" PRId64, i ? "," : "", spans[i].recording);
	*APPEND(editor->arena.blocks) = list.data;
	return buffer_text(&list);
}

void spans_show_runs(struct db *db, const struct run_span *spans, size_t count)
{
	struct editor editor;
	const char *runs;

	editor_open(&editor, db, 0);
	runs = list_runs(&editor, spans, count);
	/* Each of our views becomes a filter on a view of its own text, named stored_all_VIEW. */
	for (struct schema_object object = { 0 }; schema_next(&object);) {
		struct span rest = object.sql;

		if (!span_eat(&rest, "CREATE VIEW ") || !strncmp(object.name, "stored_", 7))
			continue;
		edit(&editor, ALL_TIME,
		     "DROP VIEW IF EXISTS temp.%s; CREATE TEMP VIEW stored_all_%.*s;"
		     "CREATE TEMP VIEW %s AS SELECT * FROM stored_all_%s WHERE recording IN (%s)",
		     object.name, SPAN_ARGS(rest), object.name, object.name, runs);
	}
	shadow_views(&editor);
	editor_close(&editor);
}

/*
 * The condition for the intervals of @spans, which are in order. It finds a row's run by halving,
 * as there may be thousands. Its + keeps SQLite to a query's own range of time.
 */
static const char *interval_filter(struct editor *editor, const struct known_table *table,
				   const struct run_span *spans, size_t count)
{
	size_t half = count / 2;

	if (count == 1)
		return sql_text(editor,
				"CASE recording WHEN %" PRId64 " THEN +%s BETWEEN %" PRId64
				" AND %" PRId64 " ELSE 0 END",
				spans->recording, table->start, spans->span.from_ns,
				spans->span.to_ns - 1);
	return sql_text(editor, "CASE WHEN recording < %" PRId64 " THEN %s ELSE %s END",
			spans[half].recording, interval_filter(editor, table, spans, half),
			interval_filter(editor, table, spans + half, count - half));
}

/* Copies the rows that may matter to @span. A trim then makes the rest of the cut. */
static void copy_rows(struct editor *editor, const struct known_table *table, struct time_span span)
{
	struct columns columns = editor_columns(editor, table->name);
	const char *timely = sql_text(editor, "%s >= ?2 AND %s < ?3", table->start, table->start);

	if (table->is.kind == TABLE_LEVELS)
		timely = sql_text(editor, "%s < ?3 AND %s >= ?2", table->start, table->end);
	else if (table->is.kind == TABLE_MINUTES)
		span = span_in_minutes(span);
	else if (table->is.kind > TABLE_MINUTES)
		timely = "1";
	edit(editor, span, "INSERT INTO temp.%s SELECT %s FROM main.%s WHERE %s AND %s",
	     table->name, columns.quoted, table->name, table->scope, timely);
	if (table->is.kind == TABLE_CHANGES)
		edit(editor, span, "INSERT OR IGNORE INTO temp.%s %s", table->name,
		     changes_at(editor, table, columns, sql_text(editor, "main.%s", table->name),
				"?2"));
}

static void shadow_table(struct editor *editor, const struct known_table *table,
			 const struct run_span *spans, size_t count, bool filter_intervals)
{
	const char *chosen =
		table->is.kind == TABLE_INTERVALS
			? interval_filter(editor, table, spans, count)
			: sql_text(editor, "recording IN (%s)", list_runs(editor, spans, count));

	if (is_temporary(editor, table->name)) { /* a migration has copied it already */
		edit(editor, ALL_TIME, "DELETE FROM %s WHERE NOT (%s)", table->name, chosen);
	} else if (table->is.kind == TABLE_INTERVALS && (filter_intervals || table->is.is_wide)) {
		edit(editor, ALL_TIME, "CREATE TEMP VIEW %s AS SELECT * FROM main.%s WHERE %s",
		     table->name, table->name, chosen);
	} else {
		create_shadow(editor, table->name);
		for (size_t i = 0; table->is.kind != TABLE_TOTALS && i < count; i++) {
			editor_turn_to(editor, spans[i].recording);
			copy_rows(editor, table, spans[i].span);
		}
	}
}

static bool is_much_of_run(struct editor *editor, const struct run_span *span)
{
	editor->recording = span->recording;
	return ask(editor, span->span,
		   "SELECT min(last_ns, ?3) - max(first_ns, ?2) > (last_ns - first_ns) / %d"
		   " FROM stored_recordings WHERE recording = ?1",
		   COPIED_SHARE) == 1;
}

static int compare_runs(const void *left, const void *right)
{
	const struct run_span *a = left, *b = right;

	return (a->recording > b->recording) - (a->recording < b->recording);
}

void spans_show_only(struct db *db, const struct run_span *unsorted, size_t count)
{
	struct run_span *spans = allocate(count * sizeof(*spans));
	struct editor editor;
	bool filter_intervals;

	memcpy(spans, unsorted, count * sizeof(*spans));
	qsort(spans, count, sizeof(*spans), compare_runs);
	editor_open(&editor, db, 0);
	filter_intervals = count == 1 && is_much_of_run(&editor, spans);
	/* Parts are reached only through their parents, so they can stay where they are. */
	each_table(table, &editor) if (is_staged(table) && table->is.kind != TABLE_PARTS)
		shadow_table(&editor, table, spans, count, filter_intervals);
	shadow_views(&editor);
	for (size_t i = 0; i < count; i++) {
		editor_turn_to(&editor, spans[i].recording);
		trim_tables(&editor, spans[i].span, false);
	}
	editor_close(&editor);
	free(spans);
}

void spans_stage(struct db *db)
{
	struct editor editor;

	editor_open(&editor, db, 0);
	each_table(table, &editor) if (is_staged(table)) create_shadow(&editor, table->name);
	shadow_views(&editor);
	editor_close(&editor);
}

void spans_unstage(struct db *db)
{
	struct editor editor;

	editor_open(&editor, db, 0);
	db_reset_statements(db);
	run_selected(&editor, "SELECT printf('DROP VIEW temp.\"%w\"', name) FROM temp.sqlite_master"
			      " WHERE type = 'view'");
	/* A copy is faster than ALTER TABLE, which parses the whole schema again for each table. */
	each_table(table, &editor) if (is_staged(table))
		edit(&editor, ALL_TIME,
		     "CREATE TEMP TABLE new_%s AS SELECT * FROM temp.%s; DROP TABLE temp.%s",
		     table->name, table->name, table->name);
	editor_close(&editor);
}

void spans_drop_staged(struct db *db)
{
	struct editor editor;

	editor_open(&editor, db, 0);
	db_reset_statements(db);
	run_selected(&editor,
		     "SELECT printf('DROP TABLE temp.\"%w\"', name) FROM temp.sqlite_master"
		     " WHERE type = 'table'");
	editor_close(&editor);
}
