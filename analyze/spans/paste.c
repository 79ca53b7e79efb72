/*
 * Replaces a span of a run with newly replayed rows. In all SQL here, ?2 and ?3 are the span's
 * ends.
 *
 * The new replay numbered its subjects afresh. So each subject is first matched with a stored one,
 * or added, and temp.id_map notes which stored id each new id stands for.
 */
#include "analyze/spans/editor.h"
#include "analyze/spans/spans.h"

#include <inttypes.h>

struct paster {
	struct editor editor;
	struct time_span span;
	bool is_latest;
};

#define run(paster, ...) edit(&(paster)->editor, (paster)->span, __VA_ARGS__)
#define number(paster, ...) ask(&(paster)->editor, (paster)->span, __VA_ARGS__)
#define text(paster, ...) sql_text(&(paster)->editor, __VA_ARGS__)

static struct columns new_columns(struct paster *paster, const struct known_table *table)
{
	return editor_columns(&paster->editor, text(paster, "new_%s", table->name));
}

/*
 * A subquery for the new rows of @table, with stored ids in place of new ones, except in @raw. An
 * id of 0 that no subject has stays 0.
 */
static const char *mapped_rows(struct paster *paster, const struct known_table *table,
			       const char *raw)
{
	struct columns columns = new_columns(paster, table);
	const char *list = "";

	for (size_t i = 0; i < columns.count; i++) {
		const char *column = columns.items[i], *lookups = "";

		each_table(subject, &paster->editor) if (refers_to(table, column, subject) &&
							 !list_has(raw, column)) lookups =
			text(paster,
			     "%s(SELECT stored FROM id_map WHERE subject = '%s' AND new = n.%s), ",
			     lookups, subject->name, column);
		if (*lookups)
			column = text(paster, "coalesce(%siif(n.%s = 0, 0, NULL)) AS %s", lookups,
				      column, column);
		list = text(paster, "%s%s%s", list, i ? ", " : "", column);
	}
	return text(paster, "(SELECT %s FROM new_%s n)", list, table->name);
}

static bool is_time_column(const struct known_table *table, const char *column)
{
	return !strcmp(column, table->start) || !strcmp(column, table->is.end ?: "dt_ns");
}

static bool is_in_key(const struct known_table *table, const char *column)
{
	return table->is.key ? list_has(table->is.key, column) : !is_time_column(table, column);
}

/* The condition that the rows named `a` and `b` have the same key. */
static const char *same_key(struct paster *paster, const struct known_table *table,
			    struct columns columns)
{
	const char *same = "a.recording = b.recording";

	for (size_t i = 0; i < columns.count; i++)
		if (is_in_key(table, columns.items[i]))
			same = text(paster, "%s AND a.%s IS b.%s", same, columns.items[i],
				    columns.items[i]);
	return same;
}

/* The id after which new subjects are numbered. A run's ids go on where they end, if those are
 * free. */
static int64_t last_taken_id(struct paster *paster, const struct known_table *table)
{
	const char *id = table->is.id;
	const char *ids = text(paster, "SELECT recording, %s AS id FROM %s", id, table->name);
	int64_t count = number(paster, "SELECT count(*) FROM new_%s", table->name), last;

	if (table->is.shares_ids)
		ids = text(paster, "%s UNION ALL SELECT recording, %s FROM %s", ids,
			   editor_find(&paster->editor, table->is.shares_ids)->is.id,
			   table->is.shares_ids);
	last = number(
		paster,
		"SELECT coalesce(max(id), (SELECT min(%s) - 1 FROM new_%s)) FROM (%s) WHERE recording = ?1",
		id, table->name, ids);
	if (number(paster, "SELECT 1 FROM (%s) WHERE id - %" PRId64 " BETWEEN 1 AND %" PRId64, ids,
		   last, count) == 1)
		return number(paster, "SELECT max(id) FROM (%s)", ids);
	return last;
}

/* What is known of a subject from a later time replaces what is known from an earlier one. */
static void update_subjects(struct paster *paster, const struct known_table *table,
			    struct columns columns)
{
	const char *settings = "recording = ?1", *id = table->is.id;

	for (size_t i = 0; i < columns.count; i++)
		if (strcmp(columns.items[i], id) != 0)
			settings = text(paster, "%s, %s = coalesce(%s.%s, %s.%s)", settings,
					columns.items[i], paster->is_latest ? "b" : "a",
					columns.items[i], paster->is_latest ? "a" : "b",
					columns.items[i]);
	run(paster, "UPDATE %s AS a SET %s FROM %s b WHERE a.recording = ?1 AND a.%s = b.%s",
	    table->name, settings, mapped_rows(paster, table, NULL), id, id);
}

static void paste_subjects(struct paster *paster, const struct known_table *table)
{
	struct columns columns = new_columns(paster, table);
	const char *name = table->name, *id = table->is.id, *match = table->is.match;
	int64_t last = last_taken_id(paster, table);

	if (table->is.key)
		match = text(paster,
			     "SELECT b.%s, a.%s FROM %s b JOIN %s a ON %s ORDER BY 1, 2 DESC", id,
			     id, mapped_rows(paster, table, id), name,
			     same_key(paster, table, columns));
	if (match) {
		run(paster, "INSERT OR IGNORE INTO id_map SELECT '%s', * FROM (%s\n)", name, match);
		update_subjects(paster, table, columns);
	}
	run(paster,
	    "INSERT INTO id_map SELECT '%s', %s, %" PRId64 " + row_number() OVER (ORDER BY %s)"
	    " FROM new_%s WHERE %s NOT IN (SELECT new FROM id_map WHERE subject = '%s') GROUP BY %s",
	    name, id, last, id, name, id, name, id);
	run(paster,
	    "INSERT INTO %s (%s) SELECT * FROM %s WHERE %s NOT IN (SELECT %s FROM %s WHERE recording = ?1)",
	    name, columns.quoted, mapped_rows(paster, table, NULL), id, id, name);
}

/*
 * Copies the parts of the new rows of @parent, under ids that are free. Returns how far their ids
 * have moved. A replay numbers them in order of time, so those of a span have consecutive ids.
 */
static int64_t paste_parts(struct paster *paster, const struct known_table *parent,
			   const struct known_table *parts, int64_t free_id)
{
	const char *first_from =
		text(paster, "SELECT min(%s) FROM new_%s WHERE %s >=", parts->is.first,
		     parent->name, parent->start);
	int64_t first = number(paster, "%s ?2", first_from),
		end = number(paster, "%s ?3", first_from);
	struct columns columns = new_columns(paster, parts);

	if (first == UNKNOWN)
		return 0;
	/* `id` is the first column. */
	run(paster,
	    "INSERT INTO %s (%s) SELECT %" PRId64 " + %s FROM new_%s WHERE id >= %" PRId64
	    " AND id < %" PRId64,
	    parts->name, columns.quoted, free_id - first, columns.quoted, parts->name, first,
	    end == UNKNOWN ? INT64_MAX : end);
	return free_id - first;
}

static void paste_intervals(struct paster *paster, const struct known_table *table)
{
	struct columns columns = new_columns(paster, table);
	const char *list = columns.quoted;

	each_table(parts, &paster->editor)
	{
		int64_t last, shift;

		if (parts->is.kind != TABLE_PARTS || strcmp(parts->is.parent, table->name) != 0)
			continue;
		last = number(paster, "SELECT %s FROM (SELECT *, max(%s) FROM %s) p",
			      parts->is.last, parts->is.first, table->name);
		shift = paste_parts(paster, table, parts, MAX(last, 0) + 1);
		list = moved_row(&paster->editor, &(struct known_table){ .start = parts->is.first },
				 columns, text(paster, "%s + %" PRId64, parts->is.first, shift),
				 NULL);
	}
	run(paster, "INSERT INTO %s (%s) SELECT %s FROM %s WHERE %s >= ?2 AND %s < ?3", table->name,
	    columns.quoted, list, mapped_rows(paster, table, NULL), table->start, table->start);
}

/* Adds a row without values at the time @at for each key of @rows, unless it has a row there. */
static void end_changes(struct paster *paster, const struct known_table *table, const char *rows,
			const char *at)
{
	char *key = text(paster, "%s", table->is.key);

	for (char *space = key; (space = strchr(space, ' '));)
		*space = ',';
	run(paster,
	    "INSERT OR IGNORE INTO %s (recording, %s, %s) SELECT DISTINCT ?1, %s, %s FROM %s WHERE recording = ?1",
	    table->name, table->start, key, at, key, rows);
}

/* A value that only one side knows of must not reach into the other side's time. */
static void paste_changes(struct paster *paster, const struct known_table *table)
{
	struct columns columns = new_columns(paster, table);
	const char *rows = mapped_rows(paster, table, NULL);

	paste_intervals(paster, table);
	if (paster->span.from_ns > TIME_START) {
		run(paster, "INSERT OR IGNORE INTO %s (%s) %s", table->name, columns.quoted,
		    changes_at(&paster->editor, table, columns, rows, "?2"));
		end_changes(paster, table, table->name, "?2");
	}
	if (paster->span.to_ns < TIME_END)
		end_changes(paster, table, rows, "?3");
}

/*
 * A new level that crosses an end of the span goes on in the stored row with the same key on the
 * other side. This takes that row out of the table, and extends the new one in temp.incoming.
 */
static void join_levels(struct paster *paster, const struct known_table *table, bool at_start)
{
	struct columns columns = new_columns(paster, table);
	const char *same = same_key(paster, table, columns);
	const char *crosses = at_start ? "b.true_start < ?2" : "b.true_end > ?3";
	const char *adjoins =
		at_start ? text(paster, "%s < ?2 AND %s = ?2", table->start, table->end)
			 : text(paster, "%s = ?3", table->start);
	const char *neighbours = text(
		paster,
		"%s AS a WHERE %s AND %s AND EXISTS (SELECT 1 FROM incoming b WHERE %s AND %s)",
		table->name, table->scope, adjoins, crosses, same);
	const char *stored_wins = at_start ? "a.rank >= b.rank" : "a.rank > b.rank";
	const char *settings = at_start ? text(paster, "new_start = a.%s, %s = a.%s", table->start,
					       table->start, table->start)
					: "new_end = a.true_end";

	for (size_t i = 0; i < columns.count; i++) {
		const char *column = columns.items[i];

		if (list_has(table->is.from_earlier, column))
			settings = text(paster, "%s, %s = iif(%s, a.%s, b.%s)", settings, column,
					stored_wins, column, column);
		else if (!is_time_column(table, column) &&
			 list_has(table->is.advancing, column) == at_start)
			settings = text(paster, "%s, %s = a.%s", settings, column, column);
	}
	run(paster,
	    "CREATE TEMP TABLE neighbours AS SELECT *, %s AS true_end, %s AS rank FROM %s;"
	    "DELETE FROM %s;"
	    "UPDATE incoming AS b SET rank = max(a.rank, b.rank), %s FROM neighbours a WHERE %s AND %s;"
	    "DROP TABLE neighbours",
	    table->end, table->is.rank ?: "0", neighbours, neighbours, settings, crosses, same);
}

static void paste_levels(struct paster *paster, const struct known_table *table)
{
	struct columns columns = new_columns(paster, table);
	const char *start = table->start, *end = table->end;

	run(paster,
	    "CREATE TEMP TABLE incoming AS SELECT *, %s AS true_start, %s AS true_end, %s AS rank,"
	    " max(%s, ?2) AS new_start, min(%s, ?3) AS new_end"
	    " FROM %s WHERE %s < ?3 AND (%s >= ?2 OR %s > ?2);"
	    "CREATE INDEX incoming_starts ON incoming (true_start);"
	    "CREATE INDEX incoming_ends ON incoming (true_end)",
	    start, end, table->is.rank ?: "0", start, end, mapped_rows(paster, table, NULL), start,
	    start, end);
	if (paster->span.from_ns > TIME_START)
		join_levels(paster, table, true);
	if (paster->span.to_ns < TIME_END)
		join_levels(paster, table, false);
	run(paster, "INSERT INTO %s (%s) SELECT %s FROM incoming; DROP TABLE incoming", table->name,
	    columns.quoted, moved_row(&paster->editor, table, columns, "new_start", "new_end"));
}

static void paste_table(struct paster *paster, const struct known_table *table)
{
	enum table_kind kind = table->is.kind;

	if (kind == TABLE_CHANGES)
		paste_changes(paster, table);
	else if (kind > TABLE_DETAILS ||
		 number(paster, "SELECT 1 FROM new_%s LIMIT 1", table->name) != 1)
		return;
	else if (kind == TABLE_SUBJECTS)
		paste_subjects(paster, table);
	else if (kind == TABLE_LEVELS)
		paste_levels(paster, table);
	else if (kind == TABLE_DETAILS)
		run(paster, "INSERT OR %s INTO %s (%s) SELECT * FROM %s",
		    paster->is_latest ? "REPLACE" : "IGNORE", table->name,
		    new_columns(paster, table).quoted, mapped_rows(paster, table, NULL));
	else
		paste_intervals(paster, table);
}

void spans_paste(struct db *db, int64_t recording, struct time_span minutes, bool is_latest)
{
	struct paster paster = { .span = minutes, .is_latest = is_latest };

	editor_open(&paster.editor, db, recording);
	db_reset_statements(db);
	db_script(db, "CREATE TEMP TABLE id_map (subject TEXT, new INTEGER, stored INTEGER,"
		      " PRIMARY KEY (new, subject), UNIQUE (subject, stored)) WITHOUT ROWID");
	/* Subjects come first, since matching them may need the rows that are about to go. */
	each_table(table, &paster.editor) if (table->is.kind == TABLE_SUBJECTS)
		paste_table(&paster, table);
	each_table(table, &paster.editor) erase_span(&paster.editor, table, minutes);
	each_table(table, &paster.editor) if (table->is.kind != TABLE_SUBJECTS)
		paste_table(&paster, table);
	drop_leftovers(&paster.editor, true);
	editor_close(&paster.editor);
}
