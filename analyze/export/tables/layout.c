#include "analyze/export/tables/layout.h"

#include "analyze/base/message.h"
#include "analyze/input/database.h"
#include "analyze/print/json_writer.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

static const char *const usual_views[] = {
	"*_by_minute", "recordings",	   "problems",	  "findings",	 "kernel_events",
	"*_devices",   "pcie_link_states", "pcie_errors", "gpu_clients", "gpu_throttling",
};

/* A client's number means nothing outside its database. These columns of gpu_clients do. */
static const char *const client_columns[] = { "device", "client_id", "container", "pod" };

static const struct layout_column host_column = { "host", COLUMN_TEXT, "",
						  "The host's name; NULL if none was recorded" };
static const struct layout_column run_column = { "run", COLUMN_TEXT, "", "The run's random id" };
static const struct layout_column time_column = {
	"time", COLUMN_TIME, "", "The host's wall time at t_ns, in UTC; NULL if none was recorded"
};
static const struct layout_column span_column = {
	"span", COLUMN_INTEGER, "", "The hour of the run that the row is from, counted from 0"
};

/* These are the columns of the temporary table that ledger.c fills. */
static const struct layout_column ledger_columns[] = {
	{ "t_ns", COLUMN_INTEGER, "ns", "The span's first sample, from the start of the run" },
	{ "dt_ns", COLUMN_INTEGER, "ns", "How much of the span the recordings held" },
	{ "view_name", COLUMN_TEXT, "", "The view that was exported" },
	{ "row_count", COLUMN_INTEGER, "", "How many rows it has in the span" },
	{ "settled", COLUMN_INTEGER, "", "1 if no further piece of the run can change those rows" },
	{ "version", COLUMN_TEXT, "", "The version of pcap-an that wrote them" },
};

static const char *const type_names[] = {
	[COLUMN_INTEGER] = "bigint",
	[COLUMN_REAL] = "double",
	[COLUMN_TEXT] = "string",
	[COLUMN_TIME] = "timestamp",
};

static const struct layout_column *find_column(const struct layout *layout, const char *name)
{
	for (size_t i = 0; i < layout->columns.count; i++)
		if (!strcmp(layout->columns.items[i].name, name))
			return &layout->columns.items[i];
	return NULL;
}

static struct layout *find_layout(const struct layouts *layouts, const char *name)
{
	for (size_t i = 0; i < layouts->count; i++)
		if (!strcasecmp(layouts->items[i].name, name))
			return &layouts->items[i];
	return NULL;
}

/* Gives each view the columns that it has in the database. */
static void read_catalog(struct layouts *views, struct arena *arena, struct db *db)
{
	struct catalog catalog = { 0 };

	while (!db->failed && catalog_next_view(&catalog)) {
		struct layout view = { arena_printf(arena, "%s", catalog.view),
				       arena_printf(arena, "%.*s", SPAN_ARGS(catalog.about)) };
		sqlite3_stmt *all =
			db_query(db, arena_printf(arena, "SELECT * FROM %s", view.name));

		for (int i = 0; all && catalog_next_column(&catalog); i++)
			*APPEND(view.columns) = (struct layout_column){
				arena_printf(arena, "%.*s", SPAN_ARGS(catalog.column)),
				catalog_column_type(&catalog, sqlite3_column_decltype(all, i)),
				arena_printf(arena, "%.*s", SPAN_ARGS(catalog.unit)),
				arena_printf(arena, "%.*s", SPAN_ARGS(catalog.meaning)),
			};
		*APPEND(*views) = view;
	}
	catalog_free(&catalog);
}

static struct layout ledger_view(void)
{
	struct layout view = { "spans",
			       "A row for each span and each view that was exported for it." };

	for (size_t i = 0; i < COUNT_OF(ledger_columns); i++)
		*APPEND(view.columns) = ledger_columns[i];
	return view;
}

struct builder {
	struct layout table;
	struct buffer query;
};

/* The column's value is @source followed by @name. */
static void add_column(struct builder *builder, const struct layout_column *column,
		       const char *source, const char *name)
{
	if (!column || find_column(&builder->table, column->name))
		return;
	buffer_printf(&builder->query, "%s%s%s", builder->query.size ? ", " : "", source, name);
	*APPEND(builder->table.columns) = *column;
}

static void add_client_columns(struct builder *builder, const struct layout *view,
			       const struct layout *clients)
{
	for (size_t i = 0; i < COUNT_OF(client_columns); i++)
		if (!find_column(view, client_columns[i]))
			add_column(builder, find_column(clients, client_columns[i]), "c.",
				   client_columns[i]);
}

static struct layout table_of(const struct layout *view, const struct layout *clients,
			      struct arena *arena)
{
	struct builder builder = { { view->name, view->about } };
	bool has_time = find_column(view, "t_ns"), has_client = find_column(view, "client");

	add_column(&builder, &host_column, "nullif(r.host, '')", "");
	add_column(&builder, &run_column, "r.run", "");
	if (has_time)
		add_column(&builder, &time_column, "v.t_ns", "");
	for (size_t i = 0; i < view->columns.count; i++) {
		const struct layout_column *column = &view->columns.items[i];

		if (strcmp(column->name, "recording") && strcmp(column->name, "client"))
			add_column(&builder, column, "v.", column->name);
	}
	if (has_client)
		add_client_columns(&builder, view, clients);
	add_column(&builder, &span_column, "?2", "");
	builder.table.query = arena_printf(
		arena,
		"SELECT %s FROM recordings r CROSS JOIN %s v%s"
		" WHERE r.recording = ?1 AND v.recording = ?1%s",
		builder.query.data, view->name,
		has_client ? " LEFT JOIN gpu_clients c ON c.recording = ?1 AND c.client = v.client"
			   : "",
		has_time ? " ORDER BY v.t_ns" : "");
	buffer_free(&builder.query);
	return builder.table;
}

static int choose(struct layouts *layouts, const struct word_list *views)
{
	for (size_t i = 0; i < views->count; i++) {
		struct layout *layout = find_layout(layouts, views->items[i]);

		if (!layout)
			return fail(-EINVAL, "no such view: %s; `pcap-an views` lists them",
				    views->items[i]);
		layout->is_chosen = true;
	}
	for (size_t i = 0; !views->count && i < layouts->count; i++)
		for (size_t j = 0; j < COUNT_OF(usual_views); j++)
			layouts->items[i].is_chosen |=
				!fnmatch(usual_views[j], layouts->items[i].name, 0);
	return 0;
}

int layouts_read(struct layouts *layouts, const struct word_list *views)
{
	struct layouts plain = { 0 };
	struct layout ledger = ledger_view();
	struct db db;
	int r = database_empty(&db);

	if (r >= 0)
		read_catalog(&plain, &layouts->arena, &db);
	r = db.failed ? -EIO : r;
	db_close(&db);
	for (size_t i = 0; r >= 0 && i < plain.count; i++)
		*APPEND(*layouts) = table_of(&plain.items[i], find_layout(&plain, "gpu_clients"),
					     &layouts->arena);
	if (r >= 0)
		r = choose(layouts, views);
	*APPEND(*layouts) = table_of(&ledger, NULL, &layouts->arena);
	free(ledger.columns.items);
	layouts_free(&plain);
	return r;
}

void layouts_free(struct layouts *layouts)
{
	for (size_t i = 0; i < layouts->count; i++)
		free(layouts->items[i].columns.items);
	free(layouts->items);
	arena_free(&layouts->arena);
}

static void print_layout(struct json_writer *out, const struct layout *layout)
{
	json_begin(out, layout->name, '{', false);
	json_put_string(out, "about", layout->about);
	json_begin(out, "columns", '[', false);
	for (size_t i = 0; i < layout->columns.count; i++) {
		const struct layout_column *column = &layout->columns.items[i];

		json_begin(out, NULL, '{', true);
		json_put_string(out, "name", column->name);
		json_put_string(out, "type", type_names[column->type]);
		json_put_string(out, "unit", column->unit);
		json_put_string(out, "meaning", column->meaning);
		json_end(out, '}');
	}
	json_end(out, ']');
	json_end(out, '}');
}

void layouts_print(const struct layouts *layouts, FILE *file)
{
	struct json_writer out = { .file = file };

	json_begin(&out, NULL, '{', false);
	json_put_string(&out, "written_by", "pcap-an " VERSION);
	json_begin(&out, "views", '{', false);
	for (size_t i = 0; i < layouts->count; i++)
		print_layout(&out, &layouts->items[i]);
	json_end(&out, '}');
	json_end(&out, '}');
}
