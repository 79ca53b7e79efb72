/* Removing time from a run. */
#include "analyze/spans/editor.h"
#include "analyze/spans/spans.h"

static bool has_rows(struct editor *editor, const struct known_table *table)
{
	return ask(editor, ALL_TIME, "SELECT 1 FROM %s WHERE %s LIMIT 1", table->name,
		   table->scope) == 1;
}

static void delete_starting_in(struct editor *editor, const struct known_table *table,
			       struct time_span span)
{
	edit(editor, span, "DELETE FROM %s WHERE %s AND %s >= ?2 AND %s < ?3", table->name,
	     table->scope, table->start, table->start);
}

static void erase_parts(struct editor *editor, const struct known_table *parent,
			struct time_span span)
{
	each_table(parts, editor) if (parts->is.kind == TABLE_PARTS &&
				      !strcmp(parts->is.parent, parent->name))
		edit(editor, span,
		     "DELETE FROM %s WHERE id IN (SELECT part.id"
		     " FROM (SELECT * FROM %s WHERE %s AND %s >= ?2 AND %s < ?3) p"
		     " CROSS JOIN %s part ON part.id BETWEEN p.%s AND %s)",
		     parts->name, parent->name, parent->scope, parent->start, parent->start,
		     parts->name, parts->is.first, parts->is.last);
}

/* A level that reaches out of the span keeps its part before it, and its part after it. */
static void erase_levels(struct editor *editor, const struct known_table *table,
			 struct time_span span)
{
	struct columns columns = editor_columns(editor, table->name);

	if (span.to_ns < TIME_END)
		edit(editor, span,
		     "INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s AND %s < ?3 AND %s > ?3",
		     table->name, columns.quoted,
		     moved_row(editor, table, columns, "?3", table->end), table->name, table->scope,
		     table->start, table->end);
	delete_starting_in(editor, table, span);
	if (span.from_ns > TIME_START)
		edit(editor, span, "UPDATE %s SET %s = ?2 - %s WHERE %s AND %s < ?2 AND %s > ?2",
		     table->name, table->is.end ?: "dt_ns", table->is.end ? "0" : table->start,
		     table->scope, table->start, table->end);
}

static void erase_changes(struct editor *editor, const struct known_table *table,
			  struct time_span span)
{
	struct columns columns = editor_columns(editor, table->name);

	if (span.to_ns < TIME_END)
		edit(editor, span, "INSERT OR IGNORE INTO %s (%s) %s", table->name, columns.quoted,
		     changes_at(editor, table, columns, table->name, "?3"));
	delete_starting_in(editor, table, span);
}

void erase_span(struct editor *editor, const struct known_table *table, struct time_span span)
{
	/* A minute that is erased in part keeps its sums for now, and they are mended later. */
	struct time_span whole_minutes = { -minute_of(-span.from_ns), minute_of(span.to_ns) };

	if (span_is_empty(span) || table->is.kind > TABLE_MINUTES || !has_rows(editor, table))
		return;
	if (table->is.kind == TABLE_LEVELS) {
		erase_levels(editor, table, span);
	} else if (table->is.kind == TABLE_CHANGES) {
		erase_changes(editor, table, span);
	} else if (table->is.kind == TABLE_MINUTES) {
		delete_starting_in(editor, table, whole_minutes);
	} else {
		erase_parts(editor, table, span);
		delete_starting_in(editor, table, span);
	}
}

/* The names of the columns that a query selects, as a list for INSERT. */
static const char *selected_columns(struct editor *editor, const char *query)
{
	sqlite3_stmt *statement = db_query(editor->db, query);
	const char *list = "";

	for (int i = 0; i < sqlite3_column_count(statement); i++)
		list = sql_text(editor, "%s%s%s", list, i ? ", " : "",
				sqlite3_column_name(statement, i));
	return list;
}

static void mend_minute(struct editor *editor, int64_t minute_ns)
{
	struct time_span minute = { minute_ns, minute_ns + NS_PER_MINUTE };

	each_table(table, editor)
	{
		if (table->is.recut)
			editor_run(editor, minute, table->is.recut);
		if (table->is.kind != TABLE_MINUTES || table->is.recut || !has_rows(editor, table))
			continue;
		delete_starting_in(editor, table, minute);
		if (table->is.sums)
			edit(editor, minute, "INSERT INTO %s (%s) %s", table->name,
			     selected_columns(editor, table->is.sums), table->is.sums);
	}
}

/* Conditions, each after an AND, that no table of @kind refers to a row of @subject. */
static const char *unused_by(struct editor *editor, const struct known_table *subject,
			     enum table_kind kind)
{
	const char *unused = "";

	each_table(table, editor)
	{
		struct columns columns = { 0 };

		if (table->is.kind == kind &&
		    (table->source == subject->source || table->is.refers))
			columns = editor_columns(editor, table->name);
		for (size_t i = 0; i < columns.count; i++)
			if (refers_to(table, columns.items[i], subject))
				unused = sql_text(
					editor,
					"%s AND %s NOT IN (SELECT %s FROM %s WHERE %s AND %s NOT NULL)",
					unused, subject->is.id, columns.items[i], table->name,
					table->scope, columns.items[i]);
	}
	return unused;
}

/* SQLite reads a table only if those before it leave a subject in doubt, and minutes are many. */
static void drop_unused_subjects(struct editor *editor, const struct known_table *subject)
{
	edit(editor, ALL_TIME, "DELETE FROM %s WHERE recording = ?1%s%s", subject->name,
	     unused_by(editor, subject, TABLE_LEVELS), unused_by(editor, subject, TABLE_MINUTES));
	each_table(table, editor) if (table->is.kind == TABLE_DETAILS &&
				      table->source == subject->source &&
				      editor_has_column(editor, table, subject->is.id))
		edit(editor, ALL_TIME,
		     "DELETE FROM %s WHERE %s AND %s NOT IN (SELECT %s FROM %s WHERE recording = ?1)",
		     table->name, table->scope, subject->is.id, subject->is.id, subject->name);
}

void drop_leftovers(struct editor *editor, bool merged)
{
	each_table(table, editor)
	{
		if (table->is.kind == TABLE_TOTALS)
			edit(editor, ALL_TIME, "DELETE FROM %s WHERE %s", table->name,
			     table->scope);
		if (table->is.transient && has_rows(editor, table))
			drop_unused_subjects(editor, table);
	}
	each_table(table, editor)
	{
		if (table->is.after_trim)
			editor_run(editor, ALL_TIME, table->is.after_trim);
		if (table->is.after_merge && merged)
			editor_run(editor, ALL_TIME, table->is.after_merge);
	}
}

void trim_tables(struct editor *editor, struct time_span span, bool with_intervals)
{
	each_table(table, editor)
	{
		if (table->is.kind == TABLE_INTERVALS && !with_intervals)
			continue;
		erase_span(editor, table, (struct time_span){ span.to_ns, TIME_END });
		erase_span(editor, table, (struct time_span){ TIME_START, span.from_ns });
	}
	if (minute_of(span.from_ns) != span.from_ns)
		mend_minute(editor, minute_of(span.from_ns));
	if (minute_of(span.to_ns) != span.to_ns && minute_of(span.to_ns) >= span.from_ns)
		mend_minute(editor, minute_of(span.to_ns));
	drop_leftovers(editor, false);
}

void spans_trim(struct db *db, int64_t recording, struct time_span span)
{
	struct editor editor;

	editor_open(&editor, db, recording);
	trim_tables(&editor, span, true);
	editor_close(&editor);
}

void spans_delete_run(struct db *db, int64_t recording)
{
	struct editor editor;

	editor_open(&editor, db, recording);
	/* Parts go with their parents, which spares a search through all other runs' parts. */
	each_table(table, &editor) erase_parts(&editor, table, ALL_TIME);
	each_table(table, &editor) if (table->is.kind != TABLE_PARTS &&
				       editor_has_column(&editor, table, "recording"))
		edit(&editor, ALL_TIME, "DELETE FROM %s WHERE recording = ?1", table->name);
	editor_close(&editor);
}
