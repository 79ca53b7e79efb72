#include "analyze/db/migrate.h"

#include "analyze/base/arena.h"
#include "analyze/base/message.h"
#include "analyze/db/query.h"
#include "analyze/db/schema.h"
#include "analyze/module.h"

#include <ctype.h>
#include <inttypes.h>

struct migrator {
	struct db *db;
	bool in_place;
	int64_t version;
	struct map existing; /* the SQL of each object in the file, by name */
	struct map outdated; /* the names of the tables to create */
	struct arena arena;
};

/* Runs statements that are given as for printf. */
#define run(migrator, ...) db_script((migrator)->db, arena_printf(&(migrator)->arena, __VA_ARGS__))

static struct span skip_layout(struct span sql)
{
	while (sql.size && (isspace((unsigned char)*sql.data) || sql_is_comment(sql.data)))
		span_skip(&sql, MIN(sql_token_size(sql.data), sql.size));
	return sql;
}

/* Rewording a table's comments must not cost a copy of its rows. */
static bool differ_only_in_layout(struct span a, struct span b)
{
	for (;;) {
		a = skip_layout(a);
		b = skip_layout(b);
		if (!a.size || !b.size)
			return a.size == b.size;
		if (*a.data != *b.data)
			return false;
		span_skip(&a, 1);
		span_skip(&b, 1);
	}
}

static const char *existing_sql(const struct migrator *migrator, const char *name)
{
	return map_get(&migrator->existing, span_of(name));
}

static void keep_text(struct migrator *migrator, struct map *map, const char *key,
		      const char *value)
{
	map_put(map, span_of(arena_printf(&migrator->arena, "%s", key)),
		arena_printf(&migrator->arena, "%s", value));
}

/*
 * Whether a table or view of the user's has the name of one of our views. Ours have been
 * recognisable in every version: they are named stored_*, or start with a comment.
 */
static bool is_taken_by_user(const struct migrator *migrator, const struct schema_object *view)
{
	const char *sql = existing_sql(migrator, view->name);
	struct span rest = span_of(sql ?: "");

	return sql && !(span_eat(&rest, "CREATE VIEW ") &&
			(span_eat(&rest, "stored_") ||
			 (span_eat(&rest, view->name) && span_eat(&rest, " (\n\t--"))));
}

/* In a database of this version, such an object has replaced our view on purpose, and stays. */
static bool is_replaced_by_user(const struct migrator *migrator, const struct schema_object *view)
{
	return migrator->version == DATABASE_VERSION && is_taken_by_user(migrator, view);
}

/*
 * In a database of an older version, the user's object was there before our view of that name
 * existed. Reading only hides it. Migrating in place would have to drop it, and so is refused.
 */
static int check_names_are_free(const struct migrator *migrator)
{
	if (!migrator->in_place || migrator->version == DATABASE_VERSION)
		return 0;
	for (struct schema_object object = { 0 }; schema_next(&object);)
		if (object.type == SCHEMA_VIEW && is_taken_by_user(migrator, &object))
			return fail(
				-EEXIST,
				"%s has its own %s, and this version needs that name for a view; "
				"rename it or import into another database",
				migrator->db->name, object.name);
	return 0;
}

/* Fills in @migrator's maps, and returns whether anything has to be done. */
static bool compare_schemas(struct migrator *migrator)
{
	sqlite3_stmt *row =
		db_query(migrator->db, "SELECT lower(name), sql FROM main.sqlite_master");
	bool differs = migrator->version != DATABASE_VERSION;

	while (db_next(migrator->db, row))
		keep_text(migrator, &migrator->existing, column_text(row, 0), column_text(row, 1));
	for (struct schema_object object = { 0 }; schema_next(&object);) {
		struct span sql = span_of(existing_sql(migrator, object.name) ?: "");

		if (object.type == SCHEMA_FILLING || span_equal(sql, object.sql))
			continue;
		/* A view's comments are its documentation, so they count as a difference. */
		if (object.type == SCHEMA_VIEW) {
			differs |= !is_replaced_by_user(migrator, &object);
		} else if (!differ_only_in_layout(sql, object.sql)) {
			keep_text(migrator, &migrator->outdated, object.table, object.table);
			differs = true;
		}
	}
	return differs;
}

static bool is_to_be_created(const struct migrator *migrator, const struct schema_object *object)
{
	if (object->type == SCHEMA_VIEW)
		return !is_replaced_by_user(migrator, object);
	return map_get(&migrator->outdated, span_of(object->table));
}

/* Frees the name of an existing object. A table's rows stay readable as old_TABLE. */
static void move_aside(struct migrator *migrator, const struct schema_object *object)
{
	const char *name = object->name;

	if (object->type == SCHEMA_TABLE && migrator->in_place)
		run(migrator, "ALTER TABLE %s RENAME TO old_%s", name, name);
	else if (object->type == SCHEMA_TABLE)
		run(migrator, "CREATE TEMP VIEW old_%s AS SELECT * FROM main.%s", name, name);
	else if (migrator->in_place)
		run(migrator, "DROP %s %s", object->type == SCHEMA_VIEW ? "VIEW" : "INDEX", name);
}

static void create(struct migrator *migrator, const struct schema_object *object)
{
	/* An index is created wherever its table is. */
	bool temporary = !migrator->in_place && object->type != SCHEMA_INDEX;
	struct span rest = object->sql;

	span_eat(&rest, "CREATE ");
	run(migrator, "CREATE %s%.*s", temporary ? "TEMP " : "", SPAN_ARGS(rest));
}

static bool is_converted(const struct migrator *migrator, const char *old_table)
{
	for (unsigned source = 0; source < SOURCE_KNOWN; source++)
		for (const struct migration *step = modules[source]->migrations; step && step->sql;
		     step++)
			if (step->version >= migrator->version && strstr(step->sql, old_table))
				return true;
	return false;
}

/* A column that we have no place for, and that no migration converts, was added by a user. */
static int check_no_column_is_lost(struct migrator *migrator, const char *table)
{
	const char *old_table = arena_printf(&migrator->arena, "old_%s", table);
	sqlite3_stmt *lost;

	if (!migrator->in_place || is_converted(migrator, old_table))
		return 0;
	lost = db_query(
		migrator->db,
		"SELECT name FROM pragma_table_info(?) EXCEPT SELECT name FROM pragma_table_info(?)",
		TEXT(old_table), TEXT(table));
	if (!db_next(migrator->db, lost))
		return 0;
	return fail(-EEXIST,
		    "%s has a column %s.%s that pcap-an did not make, and importing would lose it; "
		    "move it to a table of your own",
		    migrator->db->name, table, column_text(lost, 0));
}

/* Dropping a table drops the indexes and triggers that a user put on it, so they are made again. */
static void drop_old_table(struct migrator *migrator, const char *table)
{
	sqlite3_stmt *row = db_query(
		migrator->db,
		"SELECT lower(name) FROM main.sqlite_master WHERE tbl_name = 'old_' || ?"
		" AND type IN ('index', 'trigger') AND sql IS NOT NULL AND name NOT GLOB 'stored_*'",
		TEXT(table));
	struct buffer script = { 0 };

	buffer_printf(&script, "DROP %s old_%s;", migrator->in_place ? "TABLE" : "VIEW", table);
	while (db_next(migrator->db, row))
		buffer_printf(&script, "%s\n;", existing_sql(migrator, column_text(row, 0)));
	db_script(migrator->db, script.data);
	buffer_free(&script);
}

static void copy_shared_columns(struct migrator *migrator, const char *table)
{
	sqlite3_stmt *row =
		db_query(migrator->db,
			 "SELECT group_concat(printf('\"%w\"', name)) FROM pragma_table_info(?1)"
			 " WHERE name IN (SELECT name FROM pragma_table_info('old_' || ?1))",
			 TEXT(table));
	const char *columns = "";

	while (db_next(migrator->db, row))
		columns = arena_printf(&migrator->arena, "%s", column_text(row, 0));
	run(migrator, "INSERT INTO %s (%s) SELECT %s FROM old_%s", table, columns, columns, table);
}

static void run_module_migrations(struct migrator *migrator)
{
	/* Version 0 is an empty database, which has nothing to convert. */
	for (int64_t version = migrator->version; version && version < DATABASE_VERSION; version++)
		for (unsigned source = 0; source < SOURCE_KNOWN; source++)
			for (const struct migration *step = modules[source]->migrations;
			     step && step->sql; step++)
				if (step->version == version)
					db_script(migrator->db, step->sql);
}

static int rebuild(struct migrator *migrator)
{
	const char *table;

	/* Or else renaming a table would rewrite the views, the user's too, to read the old rows.
	 */
	db_script(migrator->db, "PRAGMA legacy_alter_table = ON");
	for (struct schema_object object = { 0 }; schema_next(&object);) {
		bool exists = existing_sql(migrator, object.name);

		if (object.type == SCHEMA_FILLING) {
			if (!exists)
				run(migrator, "%.*s", SPAN_ARGS(object.sql));
		} else if (is_to_be_created(migrator, &object)) {
			if (exists)
				move_aside(migrator, &object);
			create(migrator, &object);
		}
	}
	db_script(migrator->db, "PRAGMA legacy_alter_table = OFF");
	for (size_t cursor = 0; (table = map_next(&migrator->outdated, &cursor));) {
		if (!existing_sql(migrator, table))
			continue;
		if (check_no_column_is_lost(migrator, table) < 0)
			return -EEXIST;
		copy_shared_columns(migrator, table);
	}
	run_module_migrations(migrator);
	for (size_t cursor = 0; (table = map_next(&migrator->outdated, &cursor));)
		if (existing_sql(migrator, table))
			drop_old_table(migrator, table);
	if (migrator->in_place)
		run(migrator, "PRAGMA application_id = %d; PRAGMA user_version = %d",
		    DATABASE_APPLICATION_ID, DATABASE_VERSION);
	return 0;
}

static int migrate(struct db *db, bool in_place)
{
	struct migrator migrator = { db, in_place, db_int(db, "PRAGMA user_version") };
	int r = 0;

	if (db->failed)
		return -EIO;
	if (migrator.version < 0 || migrator.version > DATABASE_VERSION)
		return fail(-EINVAL,
			    "%s has database version %" PRId64 ", and this program reads "
			    "versions up to %d; use a newer pcap-an",
			    db->name, migrator.version, DATABASE_VERSION);
	if (compare_schemas(&migrator)) {
		r = check_names_are_free(&migrator);
		if (r >= 0)
			r = rebuild(&migrator);
	}
	map_free(&migrator.existing, NULL);
	map_free(&migrator.outdated, NULL);
	arena_free(&migrator.arena);
	return db->failed ? -EIO : r;
}

int migrate_in_place(struct db *db)
{
	return migrate(db, true);
}

int migrate_for_reading(struct db *db)
{
	return migrate(db, false);
}
