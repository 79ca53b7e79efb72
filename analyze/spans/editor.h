/* What the files of this folder share: the list of all tables, and help with writing SQL on them.
 */
#pragma once

#include "analyze/base/arena.h"
#include "analyze/base/arguments.h"
#include "analyze/db/sqlite.h"
#include "analyze/spans/table.h"
#include "analyze/spans/time_set.h"

/* A table's description, with the defaults filled in. */
struct known_table {
	struct table is;
	unsigned source;
	const char *name, *start;
	const char *end;   /* an expression */
	const char *scope; /* the condition for the run's rows */
};

struct editor {
	struct db *db;
	int64_t recording;
	ARRAY(struct known_table) tables; /* in the order of the modules' lists */
	struct map statements, columns;	  /* kept, as many runs may need the same */
	struct arena lasting, arena;	  /* the second only until editor_turn_to() */
};

#define each_table(table, editor)                                        \
	for (const struct known_table *(table) = (editor)->tables.items; \
	     (table) < (editor)->tables.items + (editor)->tables.count; (table)++)

void editor_open(struct editor *editor, struct db *db, int64_t recording);
void editor_close(struct editor *editor);
/* Goes on with another run, and frees the texts that were made so far. */
void editor_turn_to(struct editor *editor, int64_t recording);
const struct known_table *editor_find(const struct editor *editor, const char *name);

/* A text that lasts until the editor turns to another run. */
#define sql_text(editor, ...) arena_printf(&(editor)->arena, __VA_ARGS__)
/* Runs statements that are given as for printf. ?1 is the run, and ?2 and ?3 the ends of @span. */
#define edit(editor, span, ...) editor_run(editor, span, sql_text(editor, __VA_ARGS__))
void editor_run(struct editor *editor, struct time_span span, const char *sql);
/* The first value that a query gives, or UNKNOWN. Its parameters are the same. */
#define ask(editor, span, ...) editor_ask(editor, span, sql_text(editor, __VA_ARGS__))
int64_t editor_ask(struct editor *editor, struct time_span span, const char *sql);

/* Whether @word is in a list that is separated by spaces. The list may be NULL. */
bool list_has(const char *list, const char *word);
/* The quoted names of a table's columns are in .quoted, and the bare ones in .items. */
struct columns {
	const char **items, *quoted;
	size_t count;
};

struct columns editor_columns(struct editor *editor, const char *table);
bool editor_has_column(struct editor *editor, const struct known_table *table, const char *column);
/* Whether @column of @table holds ids of @subject. */
bool refers_to(const struct known_table *table, const char *column,
	       const struct known_table *subject);
/* A list that selects a row of @table as it would be from @start to @end, two expressions. */
const char *moved_row(struct editor *editor, const struct known_table *table,
		      struct columns columns, const char *start, const char *end);
/* A query for the row of each key that is in force at the time @at, moved to that time. */
const char *changes_at(struct editor *editor, const struct known_table *table,
		       struct columns columns, const char *rows, const char *at);

/* These are in trim.c. The first removes the time of @span from one table. */
void erase_span(struct editor *editor, const struct known_table *table, struct time_span span);
/* Deletes what no longer has a use after rows have come or gone: totals, and unused subjects. */
void drop_leftovers(struct editor *editor, bool merged);
/* The work of spans_trim(). Without @with_intervals, the caller has seen to those tables. */
void trim_tables(struct editor *editor, struct time_span span, bool with_intervals);
