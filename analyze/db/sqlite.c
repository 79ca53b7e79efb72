#include "analyze/db/sqlite.h"

#include "analyze/base/message.h"
#include "analyze/db/backlog.h"
#include "format/base/escape.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#define BUSY_WAIT_MS 30000
#define SORTER_LEAST_PAGES 64
#define LATER_VALUES_MOST 16

struct cached_statement {
	sqlite3_stmt *statement;
	size_t length; /* of the first statement in @sql, which this is */
	char sql[];
};

int db_fail(struct db *db, int code)
{
	bool detailed = db->handle && sqlite3_errcode(db->handle) == code;
	/* SQLite does not say which of its files it means. */
	bool of_any_file = code == SQLITE_FULL || code == SQLITE_CANTOPEN;

	need_memory(code != SQLITE_NOMEM);
	if (!db->failed)
		message("%s: %s%s", db->name,
			detailed ? sqlite3_errmsg(db->handle) : sqlite3_errstr(code),
			of_any_file
				? " (or a temporary file, in $SQLITE_TMPDIR, $TMPDIR or /var/tmp)"
				: "");
	db->failed = true;
	return -EIO;
}

void db_configure(void)
{
	sqlite3_config(SQLITE_CONFIG_SINGLETHREAD); /* or each allocation takes a lock */
	sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 1); /* which a heap limit needs */
	sqlite3_config(SQLITE_CONFIG_PMASZ, SORTER_LEAST_PAGES);
	/* Or each temporary table of a query starts by allocating and touching 20 pages. */
	sqlite3_config(SQLITE_CONFIG_PAGECACHE, NULL, 0, 0);
}

int db_open(struct db *db, const char *path, int flags)
{
	int code;

	*db = (struct db){ .name = *path ? path : "the temporary database" };
	db->backlog = backlog_new();
	/* Otherwise "file:x" and ":memory:" would not be the files of those names. */
	buffer_printf(&db->scratch, "%s%s", *path && *path != '/' ? "./" : "", path);
	code = sqlite3_open_v2(db->scratch.data, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
	if (code != SQLITE_OK)
		return db_fail(db, code);
	sqlite3_busy_timeout(db->handle, BUSY_WAIT_MS);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
	return 0;
}

static void free_cached(void *pointer)
{
	struct cached_statement *cached = pointer;

	sqlite3_finalize(cached->statement);
	free(cached);
}

void db_free_statements(struct db *db, struct map *kept)
{
	db_catch_up(db);
	map_free(kept, free_cached);
}

void db_close(struct db *db)
{
	backlog_free(db->backlog);
	db->backlog = NULL;
	rows_free_spares(db);
	map_free(&db->statements, free_cached);
	buffer_free(&db->scratch);
	sqlite3_close_v2(db->handle);
	db->handle = NULL;
}

void db_abandon(struct db *db)
{
	backlog_free(db->backlog);
	db->backlog = NULL;
	sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
}

void db_catch_up(struct db *db)
{
	int code = db->backlog ? backlog_finish(db->backlog) : SQLITE_OK;

	if (code != SQLITE_OK)
		db_fail(db, code);
}

void db_hand_over(struct db *db)
{
	int code = backlog_hand_over(db->backlog);

	if (code != SQLITE_OK)
		db_fail(db, code);
}

/* Whether the connection can be used. This must come before each use. */
static bool is_ready(struct db *db)
{
	db_catch_up(db);
	return !db->failed;
}

int db_script(struct db *db, const char *sql)
{
	int code = is_ready(db) ? sqlite3_exec(db->handle, sql, NULL, NULL, NULL) : SQLITE_ERROR;

	return code == SQLITE_OK ? 0 : db_fail(db, code);
}

/* In a database with a journal, each time that the cache overflows may cost an fsync(). */
void db_tune_for_inserts(struct db *db)
{
	db_script(db, "PRAGMA cache_size = -8192");
	sqlite3_soft_heap_limit64(0);
}

static bool has_outgrown_cache(struct db *db)
{
	int written, most;

	sqlite3_db_status(db->handle, SQLITE_DBSTATUS_CACHE_WRITE, &written, &most, false);
	return written > 0;
}

/*
 * Each ORDER BY, GROUP BY and window of a statement may take as much as the page cache. Each of its
 * temporary tables has a cache of its own, which only the heap limit restrains.
 */
void db_tune_for_queries(struct db *db)
{
	int code;

	/* A short replay needs no temporary file, so it works on a device whose disk is full. */
	if (!is_ready(db) || !has_outgrown_cache(db))
		return;
	/* The cache can only give up pages that are written. */
	code = sqlite3_db_cacheflush(db->handle);
	if (code != SQLITE_OK)
		db_fail(db, code);
	db_script(db, "PRAGMA cache_size = -256");
	sqlite3_soft_heap_limit64(4 << 20);
}

/* Gives the first statement of *@sql, and moves *@sql past it. */
static int prepare(struct db *db, struct map *kept, const char **sql, sqlite3_stmt **statement)
{
	struct span text = span_of(*sql);
	struct cached_statement *cached = map_get(kept, text);
	const char *rest;
	int code;

	if (!cached) {
		cached = allocate(sizeof(*cached) + text.size + 1);
		memcpy(cached->sql, *sql, text.size);
		code = sqlite3_prepare_v2(db->handle, *sql, -1, &cached->statement, &rest);
		if (code != SQLITE_OK) {
			free_cached(cached);
			return code;
		}
		cached->length = rest - *sql;
		map_put(kept, span_of(cached->sql), cached);
	}
	*sql += cached->length;
	*statement = cached->statement;
	sqlite3_reset(*statement);
	return *statement ? sqlite3_clear_bindings(*statement) : SQLITE_OK;
}

static int bind_value(struct db *db, sqlite3_stmt *statement, int place, const struct value *value)
{
	if (value->type == SQLITE_INTEGER && value->integer != UNKNOWN)
		return sqlite3_bind_int64(statement, place, value->integer);
	if (value->type == SQLITE_FLOAT)
		return sqlite3_bind_double(statement, place, value->real);
	if (!value->bytes.data)
		return sqlite3_bind_null(statement, place);
	if (value->type == SQLITE_BLOB)
		return sqlite3_bind_blob64(statement, place, value->bytes.data, value->bytes.size,
					   SQLITE_TRANSIENT);
	buffer_clear(&db->scratch);
	escape_invalid(&db->scratch, value->bytes);
	return sqlite3_bind_text(statement, place, buffer_text(&db->scratch), (int)db->scratch.size,
				 SQLITE_TRANSIENT);
}

sqlite3_stmt *db_query_values(struct db *db, const char *sql, const struct value *values)
{
	sqlite3_stmt *statement = NULL;
	int code = is_ready(db) ? prepare(db, &db->statements, &sql, &statement) : SQLITE_ERROR;

	for (int i = 0; code == SQLITE_OK && values[i].type; i++)
		code = bind_value(db, statement, i + 1, &values[i]);
	if (code == SQLITE_OK)
		return statement;
	db_fail(db, code);
	return NULL;
}

/* A statement in the backlog. The bytes of its texts and blobs follow its values. */
struct later_run {
	sqlite3_stmt *statement;
	size_t count;
	struct later_value {
		int type;
		union {
			int64_t integer;
			double real;
			size_t size;
		};
	} values[];
};

static int write_later_run(void *data)
{
	const struct later_run *run = data;
	const char *bytes = (const char *)&run->values[run->count];
	sqlite3_stmt *statement = run->statement;
	int code = SQLITE_OK;

	sqlite3_reset(statement);
	for (int place = 1; place <= (int)run->count && code == SQLITE_OK; place++) {
		const struct later_value *value = &run->values[place - 1];

		if (value->type == SQLITE_INTEGER)
			code = sqlite3_bind_int64(statement, place, value->integer);
		else if (value->type == SQLITE_FLOAT)
			code = sqlite3_bind_double(statement, place, value->real);
		else if (value->type == SQLITE_TEXT)
			code = sqlite3_bind_text(statement, place, bytes, (int)value->size,
						 SQLITE_STATIC);
		else if (value->type == SQLITE_BLOB)
			code = sqlite3_bind_blob64(statement, place, bytes, value->size,
						   SQLITE_STATIC);
		else
			code = sqlite3_bind_null(statement, place);
		if (value->type == SQLITE_TEXT || value->type == SQLITE_BLOB)
			bytes += value->size;
	}
	if (code != SQLITE_OK)
		return code;
	sqlite3_step(statement);
	return sqlite3_reset(statement);
}

/* Appends the bytes of a text or a blob to @bytes. */
static struct later_value keep_value(const struct value *value, struct buffer *bytes)
{
	size_t before = bytes->size;

	if (value->type == SQLITE_INTEGER && value->integer != UNKNOWN)
		return (struct later_value){ SQLITE_INTEGER, .integer = value->integer };
	if (value->type == SQLITE_FLOAT)
		return (struct later_value){ SQLITE_FLOAT, .real = value->real };
	if (!value->bytes.data)
		return (struct later_value){ SQLITE_NULL };
	if (value->type == SQLITE_BLOB)
		buffer_add(bytes, value->bytes.data, value->bytes.size);
	else
		escape_invalid(bytes, value->bytes);
	return (struct later_value){ value->type, .size = bytes->size - before };
}

void db_run_values_later(struct db *db, const char *sql, const struct value *values)
{
	struct cached_statement *cached = map_get(&db->statements, span_of(sql));
	struct later_value kept[LATER_VALUES_MOST];
	struct later_run *run;
	size_t count = 0;

	buffer_clear(&db->scratch);
	for (; values[count].type && count < COUNT_OF(kept); count++)
		kept[count] = keep_value(&values[count], &db->scratch);
	/* Preparing a statement needs the connection. */
	if (!cached || values[count].type || db->failed) {
		db_finish(db, db_query_values(db, sql, values));
		return;
	}
	run = backlog_add(db->backlog, write_later_run,
			  sizeof(*run) + count * sizeof(*kept) + db->scratch.size);
	*run = (struct later_run){ cached->statement, count };
	memcpy(run->values, kept, count * sizeof(*kept));
	memcpy(&run->values[count], buffer_text(&db->scratch), db->scratch.size);
}

int64_t db_script_keeping(struct db *db, struct map *kept, const char *sql,
			  const struct value *values)
{
	int64_t first = UNKNOWN;

	while (is_ready(db) && *sql) {
		sqlite3_stmt *statement = NULL;
		int code = prepare(db, kept, &sql, &statement);
		int count = sqlite3_bind_parameter_count(statement);

		for (int i = 0; code == SQLITE_OK && i < count && values[i].type; i++)
			code = bind_value(db, statement, i + 1, &values[i]);
		if (code != SQLITE_OK)
			db_fail(db, code);
		if (db_next(db, statement) && first == UNKNOWN)
			first = column_int(statement, 0);
		sqlite3_reset(statement);
	}
	return first;
}

int64_t db_script_values(struct db *db, const char *sql, const struct value *values)
{
	struct map kept = { 0 };
	int64_t first = db_script_keeping(db, &kept, sql, values);

	db_free_statements(db, &kept);
	return first;
}

void db_reset_statements(struct db *db)
{
	struct cached_statement *cached;

	db_catch_up(db);
	for (size_t cursor = 0; (cached = map_next(&db->statements, &cursor));)
		sqlite3_reset(cached->statement);
}

bool db_next(struct db *db, sqlite3_stmt *statement)
{
	int code = statement && is_ready(db) ? sqlite3_step(statement) : SQLITE_DONE;

	if (code != SQLITE_ROW && code != SQLITE_DONE)
		db_fail(db, code);
	return code == SQLITE_ROW;
}

int db_finish(struct db *db, sqlite3_stmt *statement)
{
	while (db_next(db, statement))
		;
	return db->failed ? -EIO : 0;
}

int64_t db_first_int(struct db *db, sqlite3_stmt *statement)
{
	int64_t value = db_next(db, statement) ? column_int(statement, 0) : UNKNOWN;

	sqlite3_reset(statement);
	return value;
}

double db_first_real(struct db *db, sqlite3_stmt *statement)
{
	double value = db_next(db, statement) ? column_real(statement, 0) : NAN;

	sqlite3_reset(statement);
	return value;
}

int64_t column_int(sqlite3_stmt *statement, int column)
{
	if (sqlite3_column_type(statement, column) == SQLITE_NULL)
		return UNKNOWN;
	return sqlite3_column_int64(statement, column);
}

double column_real(sqlite3_stmt *statement, int column)
{
	if (sqlite3_column_type(statement, column) == SQLITE_NULL)
		return NAN;
	return sqlite3_column_double(statement, column);
}

const char *column_text(sqlite3_stmt *statement, int column)
{
	const char *text = (const char *)sqlite3_column_text(statement, column);

	return text ? text : "";
}
