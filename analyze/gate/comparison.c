#include "analyze/gate/comparison.h"

#include "analyze/base/message.h"

#include <errno.h>
#include <fnmatch.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char figures_sql[] = {
#include "analyze/gate/figures.sql.inc"
};

enum figure_column {
	PHASE,
	SUBJECT,
	METRIC,
	UNIT,
	VALUE,
	COVERAGE,
	LOAD,
	FLAT_OUT,
};

static void section_free(void *section)
{
	free(((struct section *)section)->name);
	free(section);
}

static struct section *get_section(struct comparison *comparison, const char *name)
{
	struct section *section = map_get(&comparison->sections, span_of(name));

	if (section)
		return section;
	section = calloc(1, sizeof(*section) + comparison->run_count * sizeof(section->runs[0]));
	if (!section)
		return NULL;
	section->order = comparison->sections.count;
	for (size_t run = 0; run < comparison->run_count; run++)
		section->runs[run].work = NAN;
	section->name = strdup(name);
	if (!section->name || map_put(&comparison->sections, span_of(section->name), section) < 0) {
		section_free(section);
		return NULL;
	}
	return section;
}

static void item_free(void *item)
{
	buffer_free(&((struct item *)item)->key);
	free(item);
}

/* Keys differ in the unit too, since figures in two units cannot be compared. */
static struct item *get_item(struct comparison *comparison, sqlite3_stmt *row)
{
	struct item *item =
		calloc(1, sizeof(*item) + comparison->run_count * sizeof(item->runs[0]));
	struct item *known;

	if (!item)
		return NULL;
	buffer_printf(&item->key, "%s%c%s%c%s%c%s", column_text(row, SUBJECT), 0,
		      column_text(row, METRIC), 0, column_text(row, UNIT), 0,
		      column_text(row, PHASE));
	known = item->key.failed ? NULL : map_get(&comparison->by_key, buffer_span(&item->key));
	if (known || item->key.failed ||
	    array_reserve(comparison->items, comparison->capacity, comparison->count + 1) < 0 ||
	    map_put(&comparison->by_key, buffer_span(&item->key), item) < 0) {
		item_free(item);
		return known;
	}
	item->subject = item->key.data;
	item->name = item->subject + strlen(item->subject) + 1;
	item->unit = item->name + strlen(item->name) + 1;
	item->metric = metric_find(item->name, item->unit);
	comparison->items[comparison->count++] = item;
	return item;
}

static int add_figure(struct comparison *comparison, size_t run, sqlite3_stmt *row)
{
	struct section *section = get_section(comparison, column_text(row, PHASE));
	struct item *item = section ? get_item(comparison, row) : NULL;
	double value = column_real(row, VALUE);

	if (!item)
		return -ENOMEM;
	item->section = section;
	item->runs[run] = (struct figure){ true, value, fmax(column_real(row, COVERAGE), 0),
					   fmax(column_real(row, LOAD), 0),
					   fmax(column_real(row, FLAT_OUT), 0) };
	section->runs[run].present = true;
	if (!strcmp(item->name, "duration_ns"))
		section->runs[run].duration_ns = value;
	else if (!strcmp(item->name, "work"))
		section->runs[run].work = value;
	else if (item->metric->traits & METRIC_OF_PROCESS && !isnan(value))
		section->runs[run].has_gpu = true;
	return 0;
}

int comparison_load(struct comparison *comparison, size_t run, struct db *db, int64_t recording)
{
	sqlite3_stmt *row = db_query(
		db, "SELECT phase FROM phases WHERE recording = ? ORDER BY t_ns", INT(recording));

	if (!get_section(comparison, ""))
		return -ENOMEM;
	while (db_next(db, row))
		if (!get_section(comparison, column_text(row, 0)))
			return -ENOMEM;
	row = db_query(db, figures_sql, INT(recording), REAL(SATURATED));
	while (db_next(db, row))
		if (add_figure(comparison, run, row) < 0)
			return -ENOMEM;
	return 0;
}

/* By section, then as the table of metrics is ordered, then by name. */
static int compare_items(const void *left, const void *right)
{
	const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;

	if (a->section != b->section)
		return a->section->order < b->section->order ? -1 : 1;
	if (a->metric != b->metric)
		return a->metric < b->metric ? -1 : 1;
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
