#include "analyze/db/query.h"

#include "analyze/base/memory.h"
#include "analyze/base/message.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

bool sql_is_comment(const char *sql)
{
	return !strncmp(sql, "--", 2) || !strncmp(sql, "/*", 2);
}

static size_t size_through(const char *sql, size_t opening, const char *closing)
{
	const char *end = strstr(sql + opening, closing);

	return end ? end - sql + strlen(closing) : strlen(sql);
}

size_t sql_token_size(const char *sql)
{
	if (sql_is_comment(sql))
		return *sql == '-' ? strcspn(sql, "\n") : size_through(sql, 2, "*/");
	if (*sql == '\'' || *sql == '"' || *sql == '`')
		return size_through(sql, 1, (char[]){ *sql, 0 });
	return *sql == '[' ? size_through(sql, 1, "]") : 1;
}

const char *sql_skip_blanks(const char *sql)
{
	while (*sql && (strchr(" \t\r\n\f;", *sql) || sql_is_comment(sql)))
		sql += sql_token_size(sql);
	return sql;
}

/* Whether a pragma's argument only names a table to describe. Any other changes a setting. */
static bool pragma_describes(const char *name)
{
	return strcasestr(name, "info") || strcasestr(name, "_list") ||
	       !strcasecmp(name, "integrity_check");
}

static int authorize(UNUSED void *context, int action, const char *name, const char *argument,
		     const char *database, UNUSED const char *view)
{
	switch (action) {
	case SQLITE_SELECT:
	case SQLITE_READ:
	case SQLITE_FUNCTION:
	case SQLITE_RECURSIVE:
		return SQLITE_OK;
	case SQLITE_PRAGMA:
		return !argument || pragma_describes(name) ? SQLITE_OK : SQLITE_DENY;
	case SQLITE_UPDATE:
		/*
		 * SQLite asks for this when json_each() or a similar function is first used.
		 * Allowing it is safe, because SQLite itself refuses writes to this table.
		 */
		if (!strcmp(name, "sqlite_master"))
			return SQLITE_OK;
		break;
	default:
		break;
	}
	/*
	 * This also denies ATTACH and VACUUM INTO, which could create files: their @database is
	 * NULL.
	 */
	return database && !strcmp(database, "temp") ? SQLITE_OK : SQLITE_DENY;
}

void query_restrict(struct db *db)
{
	sqlite3_set_authorizer(db->handle, authorize, NULL);
}

void query_start(struct query *query, struct db *db, const char *text, const char *file)
{
	*query = (struct query){ db, text, text, file, .start = text, .line = 1 };
	/*
	 * By default SQLite takes a misspelt "column" in double quotes for a string, and a rule
	 * about that column would always pass.
	 */
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DQS_DDL, 0, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
	sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	query_restrict(db);
}

static int refuse(const struct query *query, const char *cause, const char *advice)
{
	if (query->file)
		return fail(-EINVAL, "%s:%u: %s%s", query->file, query->line, cause, advice);
	return fail(-EINVAL, "%s%s", cause, advice);
}

static const char *advice_for(const struct query *query, struct span cause)
{
	char quoted[256];

	/* SQLite takes a no-break space or a curly quote for part of a name. */
	if (strstr(cause.data, "\u00a0") || strstr(cause.data, "\u2018") ||
	    strstr(cause.data, "\u201c"))
		return "; retype the no-break space or curly quote that a paste has left there";
	if (span_eat(&cause, "no such table: "))
		return "; `pcap-an views` lists the views";
	if (!span_eat(&cause, "no such column: "))
		return "";
	snprintf(quoted, sizeof(quoted), "\"%.*s\"", SPAN_ARGS(cause));
	if (strstr(query->start, quoted))
		return "; text takes 'single quotes', and `pcap-an views VIEW` lists the columns";
	return "; `pcap-an views VIEW` lists the columns";
}

int query_fail(struct query *query, int code)
{
	const char *cause = sqlite3_errmsg(query->db->handle);

	need_memory(code != SQLITE_NOMEM);
	if (code == SQLITE_AUTH || code == SQLITE_READONLY)
		return refuse(query, "a query can only read, or create TEMP tables and views", "");
	return refuse(query, cause, advice_for(query, span_of(cause)));
}

int query_next(struct query *query)
{
	const char *start = sql_skip_blanks(query->rest);
	int code;

	query_end(query);
	query->lead = query->rest;
	for (; query->start < start; query->start++)
		query->line += *query->start == '\n';
	if (!*start)
		return 0;
	code = sqlite3_prepare_v2(query->db->handle, start, -1, &query->statement, &query->rest);
	if (code != SQLITE_OK)
		return query_fail(query, code);
	/* A parameter such as :limit would be NULL, and so would match no row. */
	if (sqlite3_bind_parameter_count(query->statement))
		return refuse(query, sqlite3_bind_parameter_name(query->statement, 1) ?: "?",
			      " has no value: write one in its place");
	return query->statement != NULL;
}

void query_end(struct query *query)
{
	sqlite3_finalize(query->statement);
	query->statement = NULL;
}
