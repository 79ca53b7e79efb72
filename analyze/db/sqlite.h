/*
 * A thin layer over SQLite. The first failure is reported and remembered, and later calls do
 * nothing, so a caller may run many statements and look at @failed once.
 */
#pragma once

#include "analyze/base/memory.h"
#include "format/base/buffer.h"
#include "format/base/map.h"

#include <sqlite3.h>

struct db {
	sqlite3 *handle;
	const char *name; /* for messages */
	bool failed;
	struct map statements;
	struct buffer scratch;
	struct backlog *backlog;
	struct rows *spare_rows;
};

struct value {
	int type; /* SQLITE_INTEGER and so on */
	int64_t integer;
	double real;
	struct span bytes;
};

/* Stands for NULL wherever an integer is stored or read. A NaN does the same for a real. */
#define UNKNOWN INT64_MIN

#define INT(number) ((struct value){ SQLITE_INTEGER, .integer = (number) })
#define REAL(number) ((struct value){ SQLITE_FLOAT, .real = (number) })
/* A NULL pointer is NULL. Bytes that are not UTF-8 are stored as \xNN. */
#define TEXT(text) db_text_value(text)
#define SPAN(span) ((struct value){ SQLITE_TEXT, .bytes = (span) })
#define BLOB(span) ((struct value){ SQLITE_BLOB, .bytes = (span) })

static inline struct value db_text_value(const char *text)
{
	return (struct value){ SQLITE_TEXT, .bytes = { text, text ? strlen(text) : 0 } };
}

/* Sets up the library, before its first use. */
void db_configure(void);
/* Opens with sqlite3_open_v2()'s @flags; "" is a temporary file. Close it even on failure. */
int db_open(struct db *db, const char *path, int flags);
void db_close(struct db *db);
/* Marks it as failed with a result code of SQLite, and returns -EIO. */
int db_fail(struct db *db, int code);
/* Runs any number of statements without parameters. 0 or -EIO. */
int db_script(struct db *db, const char *sql);

/*
 * An import switches between these. The first has a large page cache. The second saves memory, by
 * having SQLite sort and group in temporary files.
 */
void db_tune_for_inserts(struct db *db);
void db_tune_for_queries(struct db *db);

/*
 * db_run(db, "INSERT INTO t VALUES (?, ?)", INT(1), TEXT(name)) runs a statement: 0 or -EIO.
 * db_query() returns it, bound, for db_next(), and NULL on failure. Statements are cached by their
 * text and never finalized by the caller, so one text serves one loop at a time.
 * db_int() and db_real() give the first column of the first row, or UNKNOWN and NaN.
 */
#define db_query(db, ...) db_query_values(db, DB_ARGUMENTS(__VA_ARGS__, { 0 }))
#define db_run(db, ...) db_finish(db, db_query(db, __VA_ARGS__))
#define db_int(db, ...) db_first_int(db, db_query(db, __VA_ARGS__))
#define db_real(db, ...) db_first_real(db, db_query(db, __VA_ARGS__))
#define DB_ARGUMENTS(sql, ...) (sql), ((const struct value[]){ __VA_ARGS__ })

/*
 * Runs any number of statements that are used only once. Each may use any of the values, by number.
 * Returns the first value that one of them selects, or UNKNOWN.
 */
#define db_script_with(db, ...) db_script_values(db, DB_ARGUMENTS(__VA_ARGS__, { 0 }))
int64_t db_script_values(struct db *db, const char *sql, const struct value *values);
/* The same for statements that may come again. They stay prepared in @kept, which starts as { 0 }.
 */
int64_t db_script_keeping(struct db *db, struct map *kept, const char *sql,
			  const struct value *values);
void db_free_statements(struct db *db, struct map *kept);
/* Ends every loop over a query's rows. SQLite drops no table while one is open. */
void db_reset_statements(struct db *db);

/*
 * As db_run(), for statements that a model runs often. The statement waits in a backlog
 * (backlog.h), and a failure shows in @failed later. Its values are copied.
 */
#define db_run_later(db, ...) db_run_values_later(db, DB_ARGUMENTS(__VA_ARGS__, { 0 }))
void db_run_values_later(struct db *db, const char *sql, const struct value *values);
/*
 * Lets a second thread work on the backlog until the next call that needs the connection. Until
 * then, the caller must not use @handle itself, nor read a column of a query.
 */
void db_hand_over(struct db *db);
/* Does the whole backlog. The other functions here do that by themselves. */
void db_catch_up(struct db *db);
/* For an exit: stops the second thread, drops the backlog, and undoes the transaction. */
void db_abandon(struct db *db);

/* @values ends with one of type 0. */
sqlite3_stmt *db_query_values(struct db *db, const char *sql, const struct value *values);
/* Steps to the next row. False at the end, on failure and for NULL. */
bool db_next(struct db *db, sqlite3_stmt *statement);
int db_finish(struct db *db, sqlite3_stmt *statement);
int64_t db_first_int(struct db *db, sqlite3_stmt *statement);
double db_first_real(struct db *db, sqlite3_stmt *statement);

/* NULL reads as UNKNOWN, NaN and "". */
int64_t column_int(sqlite3_stmt *statement, int column);
double column_real(sqlite3_stmt *statement, int column);
const char *column_text(sqlite3_stmt *statement, int column);

/* Inserts rows of integers many to a statement, which is four times as fast as one by one. */
struct rows;

/* Each row has a value for every column of @table, in order. */
struct rows *rows_new(struct db *db, const char *table);
void rows_add(struct rows *rows, const int64_t *values);
/* A query sees all the rows only after this. */
void rows_flush(struct rows *rows);
void rows_free(struct rows *rows);
/* For db_close(). */
void rows_free_spares(struct db *db);
