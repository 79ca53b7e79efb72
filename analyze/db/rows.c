#include "analyze/db/sqlite.h"

#include <stdlib.h>

#define ROWS_PER_STATEMENT 64

struct rows {
	struct db *db;
	sqlite3_stmt *many, *one;
	size_t columns, count;
	int64_t values[];
};

/* OR FAIL spares SQLite a journal for each statement; a failure undoes the whole import anyway. */
static sqlite3_stmt *prepare_insert(struct rows *rows, const char *table, size_t count)
{
	sqlite3_stmt *statement = NULL;
	struct buffer sql = { 0 };
	int code = SQLITE_ERROR;

	buffer_printf(&sql, "INSERT OR FAIL INTO %s VALUES (?", table);
	for (size_t i = 1; i < count * rows->columns; i++)
		buffer_printf(&sql, i % rows->columns ? ",?" : "),(?");
	buffer_printf(&sql, ")");
	if (!rows->db->failed)
		code = sqlite3_prepare_v2(rows->db->handle, sql.data, -1, &statement, NULL);
	if (code != SQLITE_OK)
		db_fail(rows->db, code);
	buffer_free(&sql);
	return statement;
}

struct rows *rows_new(struct db *db, const char *table)
{
	int64_t found = db_int(db, "SELECT count(*) FROM pragma_table_info(?)", TEXT(table));
	size_t columns = MAX(found, 0);
	struct rows *rows =
		allocate(sizeof(*rows) + ROWS_PER_STATEMENT * columns * sizeof(*rows->values));

	rows->db = db;
	rows->columns = columns;
	rows->one = prepare_insert(rows, table, 1);
	rows->many = prepare_insert(rows, table, ROWS_PER_STATEMENT);
	return rows;
}

static void insert(struct rows *rows, sqlite3_stmt *statement, const int64_t *values, size_t count)
{
	if (!statement)
		return;
	for (size_t i = 0; i < count * rows->columns; i++) {
		if (values[i] == UNKNOWN)
			sqlite3_bind_null(statement, (int)i + 1);
		else
			sqlite3_bind_int64(statement, (int)i + 1, values[i]);
	}
	db_finish(rows->db, statement);
	sqlite3_reset(statement);
}

void rows_add(struct rows *rows, const int64_t *values)
{
	memcpy(rows->values + rows->count * rows->columns, values, rows->columns * sizeof(*values));
	if (++rows->count < ROWS_PER_STATEMENT)
		return;
	insert(rows, rows->many, rows->values, rows->count);
	rows->count = 0;
}

void rows_flush(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		insert(rows, rows->one, rows->values + i * rows->columns, 1);
	rows->count = 0;
}

void rows_free(struct rows *rows)
{
	if (!rows)
		return;
	sqlite3_finalize(rows->many);
	sqlite3_finalize(rows->one);
	free(rows);
}
