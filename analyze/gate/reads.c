#include "analyze/gate/reads.h"

#include "analyze/db/catalog.h"

#include <stdlib.h>
#include <strings.h>

struct listener {
	struct reads *reads;
	struct map other_views; /* the names of all that was entered and is not public */
	/* If set, this column reads as NULL and nothing is noted. */
	const char *blanked_view, *blanked_column;
};

static struct view_read *find_view(const struct reads *reads, const char *name)
{
	for (size_t i = 0; name && i < reads->views.count; i++)
		if (!strcasecmp(reads->views.items[i].name, name))
			return &reads->views.items[i];
	return NULL;
}

static bool is_ours(const struct reads *reads, const char *view)
{
	return view && (find_view(reads, view) || !strncasecmp(view, "stored_", strlen("stored_")));
}

static void add_column(struct reads *reads, struct view_read *view, const char *column)
{
	for (size_t i = 0; i < view->columns.count; i++)
		if (!strcmp(view->columns.items[i], column))
			return;
	*APPEND(view->columns) = arena_printf(&reads->texts, "%s", column);
}

/* @inside is the innermost view whose definition makes the access, or NULL. */
static int hear(void *context, int action, const char *table, const char *column,
		UNUSED const char *database, const char *inside)
{
	struct listener *listener = context;
	struct reads *reads = listener->reads;
	struct view_read *outer = find_view(reads, inside);
	struct view_read *view = action == SQLITE_READ ? find_view(reads, table) : NULL;

	if (listener->blanked_view) {
		bool is_blanked = view && view->name == listener->blanked_view &&
				  !strcmp(column, listener->blanked_column);

		return is_blanked && !is_ours(reads, inside) ? SQLITE_IGNORE : SQLITE_OK;
	}
	if (outer)
		outer->is_entered = true;
	else if (inside && !is_ours(reads, inside) &&
		 !map_get(&listener->other_views, span_of(inside))) {
		char *name = arena_printf(&reads->texts, "%s", inside);

		map_put(&listener->other_views, span_of(name), name);
	}
	if (view && is_ours(reads, inside)) {
		/* With --run, a temporary view reads the stored one of the same name. */
		view->is_nested |= outer != view;
	} else if (view && *column) {
		view->is_named = true;
		add_column(reads, view, column);
	}
	return SQLITE_OK;
}

/* Compiles @sql, and appends its instructions to @program if it is an EXPLAIN. */
static bool compile(struct listener *listener, struct db *db, const char *sql,
		    struct buffer *program)
{
	sqlite3_stmt *statement;
	int code;

	sqlite3_set_authorizer(db->handle, hear, listener);
	code = sqlite3_prepare_v2(db->handle, sql, -1, &statement, NULL);
	need_memory(code != SQLITE_NOMEM);
	while (program && code == SQLITE_OK && sqlite3_step(statement) == SQLITE_ROW)
		buffer_printf(program, "%s %d %d %d\n", column_text(statement, 1),
			      sqlite3_column_int(statement, 2), sqlite3_column_int(statement, 3),
			      sqlite3_column_int(statement, 4));
	sqlite3_finalize(statement);
	query_restrict(db);
	return code == SQLITE_OK;
}

/*
 * SELECT * reads every column, but a column that is only printed cannot make a rule pass. SQLite
 * knows which ones matter: it compiles EXISTS (RULE) to the same program when the others are NULL.
 */
static void keep_deciding_columns(struct reads *reads, struct db *db, struct span statement)
{
	struct listener listener = { reads, .blanked_view = "" };
	struct buffer plain = { 0 }, blanked = { 0 };
	const char *sql;
	bool is_query;

	span_eat_suffix(&statement, ";");
	sql = arena_printf(&reads->texts, "EXPLAIN SELECT EXISTS (%.*s\n)", SPAN_ARGS(statement));
	is_query = compile(&listener, db, sql, &plain);
	for (size_t i = 0; is_query && i < reads->views.count; i++) {
		struct view_read *view = &reads->views.items[i];
		size_t kept = 0;

		listener.blanked_view = view->name;
		for (size_t c = 0; c < view->columns.count; c++) {
			listener.blanked_column = view->columns.items[c];
			buffer_clear(&blanked);
			compile(&listener, db, sql, &blanked);
			if (!span_equal(buffer_span(&plain), buffer_span(&blanked)))
				view->columns.items[kept++] = listener.blanked_column;
		}
		view->columns.count = kept;
	}
	buffer_free(&plain);
	buffer_free(&blanked);
}

static void add_definitions(struct reads *reads, struct db *db, const struct map *views)
{
	const char *name;

	for (size_t cursor = 0; (name = map_next(views, &cursor));) {
		sqlite3_stmt *row = db_query(
			db,
			"SELECT sql FROM (SELECT * FROM sqlite_temp_master UNION ALL"
			" SELECT * FROM sqlite_master) WHERE type = 'view' AND name = ? COLLATE NOCASE",
			TEXT(name));

		while (db_next(db, row))
			buffer_printf(&reads->sql, "\n%s", column_text(row, 0));
	}
}

/* SELECT count(*) names no column, so such a view is known only by having been entered. */
static void keep_views_read(struct reads *reads)
{
	size_t kept = 0;

	for (size_t i = 0; i < reads->views.count; i++) {
		const struct view_read *view = &reads->views.items[i];

		if (view->is_named || (view->is_entered && !view->is_nested))
			reads->views.items[kept++] = *view;
	}
	reads->views.count = kept;
}

void reads_find(struct reads *reads, const struct query *query)
{
	struct span statement = { query->start, (size_t)(query->rest - query->start) };
	struct listener listener = { reads };
	struct catalog catalog = { 0 };

	while (catalog_next_view(&catalog))
		*APPEND(reads->views) =
			(struct view_read){ arena_printf(&reads->texts, "%s", catalog.view) };
	catalog_free(&catalog);
	buffer_set(&reads->sql, statement);
	compile(&listener, query->db, buffer_text(&reads->sql), NULL);
	add_definitions(reads, query->db, &listener.other_views);
	map_free(&listener.other_views, NULL);
	keep_deciding_columns(reads, query->db, statement);
	keep_views_read(reads);
}

void reads_free(struct reads *reads)
{
	for (size_t i = 0; i < reads->views.count; i++)
		free(reads->views.items[i].columns.items);
	free(reads->views.items);
	buffer_free(&reads->sql);
	arena_free(&reads->texts);
}
