#include "analyze/gate/comparison.h"

#include "analyze/base/message.h"
#include "analyze/module.h"

#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char saturation_sql[] = {
#include "analyze/gate/saturation.sql.inc"
};

/* The queries here start with the columns that name an item, and have two numbers after them. */
enum figure_column {
	PHASE,
	SUBJECT,
	METRIC,
	UNIT,
	VALUE,
	COVERAGE,
	LOAD = VALUE,
	SATURATED_SHARE,
};

static void section_free(void *section)
{
	free(((struct compared_phase *)section)->name);
	free(section);
}

static struct compared_phase *get_section(struct comparison *comparison, const char *name)
{
	struct compared_phase *section = map_get(&comparison->sections, span_of(name));

	if (section)
		return section;
	section = allocate(sizeof(*section) + comparison->run_count * sizeof(section->runs[0]));
	section->order = comparison->sections.count;
	for (size_t run = 0; run < comparison->run_count; run++)
		section->runs[run].work = NAN;
	section->name = copy_text(span_of(name));
	map_put(&comparison->sections, span_of(section->name), section);
	return section;
}

static void item_free(void *item)
{
	buffer_free(&((struct item *)item)->key);
	free(item);
}

/* The unit is a part of the key, since figures in two units cannot be compared. */
static struct item *get_item(struct comparison *comparison, sqlite3_stmt *row)
{
	struct buffer key = { 0 };
	struct known_metric known;
	struct item *item;

	buffer_printf(&key, "%s%c%s%c%s%c%s", column_text(row, SUBJECT), 0,
		      column_text(row, METRIC), 0, column_text(row, UNIT), 0,
		      column_text(row, PHASE));
	item = map_get(&comparison->by_key, buffer_span(&key));
	if (item) {
		buffer_free(&key);
		return item;
	}
	item = allocate(sizeof(*item) + comparison->run_count * sizeof(item->runs[0]));
	item->key = key;
	item->subject = key.data;
	item->name = item->subject + strlen(item->subject) + 1;
	item->unit = item->name + strlen(item->name) + 1;
	item->section = get_section(comparison, column_text(row, PHASE));
	known = metric_find(item->name, item->unit);
	item->metric = known.metric;
	item->source = known.source;
	item->rank = known.rank;
	map_put(&comparison->by_key, buffer_span(&key), item);
	return *APPEND(*comparison) = item;
}

static const struct item *add_figure(struct comparison *comparison, size_t run, sqlite3_stmt *row)
{
	struct phase_of_run *extent = &get_section(comparison, column_text(row, PHASE))->runs[run];
	struct item *item = get_item(comparison, row);
	double value = column_real(row, VALUE);

	item->runs[run] = (struct figure){ true, value, fmax(column_real(row, COVERAGE), 0) };
	extent->present = true;
	if (!strcmp(item->name, "duration_ns"))
		extent->duration_ns = value;
	else if (!strcmp(item->name, "work"))
		extent->work = value;
	else if (item->metric->traits & METRIC_OF_PROCESS && !isnan(value))
		extent->has_processes = true;
	return item;
}

static void add_loads(struct comparison *comparison, size_t run, struct db *db, int64_t recording,
		      const struct comparison_queries *queries)
{
	struct buffer sql = { 0 };
	sqlite3_stmt *row;

	buffer_printf(&sql, "WITH samples AS (%s), %s %s", queries->samples, saturation_sql,
		      queries->loads);
	row = db_query(db, sql.data, INT(recording), REAL(SATURATED));
	while (db_next(db, row)) {
		struct figure *figure = &get_item(comparison, row)->runs[run];

		figure->load = fmax(column_real(row, LOAD), 0);
		figure->saturated_share = fmax(column_real(row, SATURATED_SHARE), 0);
	}
	buffer_free(&sql);
}

static void add_unlisted(struct comparison *comparison, size_t run, struct db *db,
			 int64_t recording, const char *query)
{
	struct buffer sql = { 0 };
	sqlite3_stmt *row;

	buffer_printf(&sql, "SELECT '', *, NULL, 0 FROM (%s)", query);
	row = db_query(db, sql.data, INT(recording));
	while (db_next(db, row))
		add_figure(comparison, run, row);
	buffer_free(&sql);
}

void comparison_load(struct comparison *comparison, size_t run, struct db *db, int64_t recording)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT phase FROM phases WHERE recording = ? ORDER BY t_ns", INT(recording));
	bool has_figures[SOURCE_KNOWN + 1] = { false };

	get_section(comparison, "");
	while (db_next(db, row))
		get_section(comparison, column_text(row, 0));
	row = db_query(db,
		       "SELECT phase, subject, metric, unit, value, iif(value IS NULL, 0, coverage)"
		       " FROM summary WHERE recording = ?",
		       INT(recording));
	while (db_next(db, row))
		has_figures[add_figure(comparison, run, row)->source] = true;
	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const struct comparison_queries *queries = modules[source]->comparing;

		if (queries && queries->loads && has_figures[source])
			add_loads(comparison, run, db, recording, queries);
		if (queries && queries->unlisted)
			add_unlisted(comparison, run, db, recording, queries->unlisted);
	}
}

/* By section, then as the modules list the metrics, then by name. */
static int compare_items(const void *left, const void *right)
{
	const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;

	if (a->section != b->section)
		return a->section->order < b->section->order ? -1 : 1;
	if (a->rank != b->rank)
		return a->rank < b->rank ? -1 : 1;
	return strcmp(a->subject, b->subject) ?: strcmp(a->name, b->name) ?: strcmp(a->unit, b->unit);
}

void comparison_finish(struct comparison *comparison)
{
	if (comparison->count)
		qsort(comparison->items, comparison->count, sizeof(struct item *), compare_items);
	for (size_t i = 0; i < comparison->count; i++) {
		struct item *item = comparison->items[i], *whole;
		struct span key = buffer_span(&item->key);

		span_eat_suffix(&key, item->section->name);
		whole = map_get(&comparison->by_key, key);
		if (whole && whole != item) {
			item->next_phase = whole->next_phase;
			whole->next_phase = item;
		}
	}
}

static bool item_matches(const struct item *item, const char *glob)
{
	char both[1024];

	snprintf(both, sizeof(both), "%s:%s", item->subject, item->name);
	return !fnmatch(glob, item->name, 0) || !fnmatch(glob, item->subject, 0) ||
	       !fnmatch(glob, both, 0);
}

/*
 * A glob gates the costs that it matches. Only if there are none does it gate the rest: the same
 * work in less time raises a rate, which must not fail `--metric 'game/render'`.
 */
static bool select_glob(struct comparison *comparison, const char *glob, bool explicit)
{
	bool matches = false, costs_only = !explicit;

	for (size_t i = 0; i < comparison->count; i++)
		if (comparison->items[i]->metric->traits & METRIC_COST)
			costs_only |= item_matches(comparison->items[i], glob);
	for (size_t i = 0; i < comparison->count; i++) {
		struct item *item = comparison->items[i];
		unsigned traits = item->metric->traits;

		if (!item_matches(item, glob))
			continue;
		item->selected = matches = true;
		item->gated |= costs_only ? traits & METRIC_COST : !(traits & METRIC_NEVER_GATED);
	}
	return matches;
}

bool comparison_select(struct comparison *comparison, const struct word_list *globs)
{
	bool all_match = true;

	if (!globs->count)
		select_glob(comparison, "*", false);
	for (size_t i = 0; i < globs->count; i++) {
		const char *glob = globs->items[i];

		if (!select_glob(comparison, glob, strcmp(glob, "*")))
			all_match = fail(false,
					 "--metric %s matches no metric, subject or "
					 "SUBJECT:METRIC in the view summary",
					 glob);
	}
	return all_match;
}

void comparison_free(struct comparison *comparison)
{
	map_free(&comparison->sections, section_free);
	map_free(&comparison->by_key, item_free);
	free(comparison->items);
}
