#include "analyze/db/backlog.h"
#include "analyze/db/sqlite.h"

#include <stdlib.h>

#define ROWS_PER_STATEMENT 64

/* A statement that inserts a fixed number of rows. */
struct inserter {
	sqlite3_stmt *statement;
	size_t columns, rows;
	int64_t *bound; /* the values that it was last given, which SQLite keeps */
};

struct rows {
	struct db *db;
	char *table;
	struct rows *next_spare;
	struct inserter many, one;
	size_t columns, count;
	int64_t values[];
};

struct insertion {
	const struct inserter *inserter;
	int64_t values[];
};

/* OR FAIL spares SQLite a journal for each statement; a failure undoes the whole import anyway. */
static struct inserter prepare_insert(struct rows *rows, const char *table, size_t count)
{
	struct inserter inserter = { NULL, rows->columns, count };
	struct buffer sql = { 0 };
	int code = SQLITE_ERROR;

	buffer_printf(&sql, "INSERT OR FAIL INTO %s VALUES (?", table);
	for (size_t i = 1; i < count * rows->columns; i++)
		buffer_printf(&sql, i % rows->columns ? ",?" : "),(?");
	buffer_printf(&sql, ")");
	if (!rows->db->failed)
		code = sqlite3_prepare_v2(rows->db->handle, sql.data, -1, &inserter.statement,
					  NULL);
	if (code != SQLITE_OK)
		db_fail(rows->db, code);
	buffer_free(&sql);
	inserter.bound = allocate((count * rows->columns + 1) * sizeof(*inserter.bound));
	for (size_t i = 0; i < count * rows->columns; i++)
		inserter.bound[i] = UNKNOWN;
	return inserter;
}

static struct rows *make_rows(struct db *db, const char *table)
{
	int64_t found = db_int(db, "SELECT count(*) FROM pragma_table_info(?)", TEXT(table));
	size_t columns = MAX(found, 0);
	struct rows *rows =
		allocate(sizeof(*rows) + ROWS_PER_STATEMENT * columns * sizeof(*rows->values));

	rows->db = db;
	rows->table = copy_text(span_of(table));
	rows->columns = columns;
	rows->one = prepare_insert(rows, table, 1);
	rows->many = prepare_insert(rows, table, ROWS_PER_STATEMENT);
	return rows;
}

struct rows *rows_new(struct db *db, const char *table)
{
	struct rows **link = &db->spare_rows, *rows;

	while (*link && strcmp((*link)->table, table))
		link = &(*link)->next_spare;
	rows = *link;
	if (!rows)
		return make_rows(db, table);
	*link = rows->next_spare;
	return rows;
}

static int write_insertion(void *data)
{
	const struct insertion *insertion = data;
	const struct inserter *inserter = insertion->inserter;
	size_t count = inserter->rows * inserter->columns;
	int64_t *bound = inserter->bound;

	for (size_t i = 0; i < count; i++) {
		if (insertion->values[i] == bound[i])
			continue;
		bound[i] = insertion->values[i];
		if (bound[i] == UNKNOWN)
			sqlite3_bind_null(inserter->statement, (int)i + 1);
		else
			sqlite3_bind_int64(inserter->statement, (int)i + 1, bound[i]);
	}
	sqlite3_step(inserter->statement);
	return sqlite3_reset(inserter->statement);
}

static void insert(struct db *db, const struct inserter *inserter, const int64_t *values)
{
	size_t size = inserter->rows * inserter->columns * sizeof(*values);
	struct insertion *insertion;

	if (db->failed)
		return;
	insertion = backlog_add(db->backlog, write_insertion, sizeof(*insertion) + size);
	insertion->inserter = inserter;
	memcpy(insertion->values, values, size);
}

void rows_add(struct rows *rows, const int64_t *values)
{
	memcpy(rows->values + rows->count * rows->columns, values, rows->columns * sizeof(*values));
	if (++rows->count < ROWS_PER_STATEMENT)
		return;
	insert(rows->db, &rows->many, rows->values);
	rows->count = 0;
}

void rows_flush(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		insert(rows->db, &rows->one, rows->values + i * rows->columns);
	rows->count = 0;
}

/* Preparing the statements costs more than a short replay's inserts, so the database keeps them. */
void rows_free(struct rows *rows)
{
	if (!rows)
		return;
	db_catch_up(rows->db);
	rows->count = 0;
	rows->next_spare = rows->db->spare_rows;
	rows->db->spare_rows = rows;
}

void rows_free_spares(struct db *db)
{
	for (struct rows *rows; (rows = db->spare_rows); free(rows)) {
		db->spare_rows = rows->next_spare;
		sqlite3_finalize(rows->many.statement);
		sqlite3_finalize(rows->one.statement);
		free(rows->many.bound);
		free(rows->one.bound);
		free(rows->table);
	}
}
