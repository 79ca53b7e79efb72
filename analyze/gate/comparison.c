#include "analyze/gate/comparison.h"

#include "analyze/gate/evidence.h"
#include "analyze/module.h"

#include <math.h>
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
static struct item *get_item(struct comparison *comparison, const char *phase, const char *subject,
			     const char *metric, const char *unit)
{
	struct buffer key = { 0 };
	struct known_metric known;
	struct item *item;

	buffer_printf(&key, "%s%c%s%c%s%c%s", subject, 0, metric, 0, unit, 0, phase);
	item = map_get(&comparison->by_key, buffer_span(&key));
	if (item) {
		buffer_free(&key);
		return item;
	}
	item = allocate(sizeof(*item) + comparison->run_count * sizeof(item->runs[0]));
	item->key = key;
	item->run_count = comparison->run_count;
	item->subject = key.data;
	item->name = item->subject + strlen(item->subject) + 1;
	item->unit = item->name + strlen(item->name) + 1;
	item->section = get_section(comparison, phase);
	known = metric_find(item->name, item->unit);
	item->metric = known.metric;
	item->source = known.source;
	item->rank = known.rank;
	map_put(&comparison->by_key, buffer_span(&key), item);
	key.size -= strlen(phase);
	item->whole = map_get(&comparison->by_key, buffer_span(&key));
	return *APPEND(*comparison) = item;
}

static struct item *item_of_row(struct comparison *comparison, sqlite3_stmt *row)
{
	return get_item(comparison, column_text(row, PHASE), column_text(row, SUBJECT),
			column_text(row, METRIC), column_text(row, UNIT));
}

struct shared_figures {
	struct buffer key;
	struct figure runs[];
};

static void shared_free(void *shared)
{
	buffer_free(&((struct shared_figures *)shared)->key);
	free(shared);
}

/* The figures of an idle program for a metric's @name, or load and clock for "/ENGINE". */
static struct figure *get_shared(struct comparison *comparison, const char *phase, const char *name)
{
	struct shared_figures *shared;
	struct buffer key = { 0 };

	buffer_printf(&key, "%s%c%s", name, 0, phase);
	shared = map_get(&comparison->shared, buffer_span(&key));
	if (shared) {
		buffer_free(&key);
		return shared->runs;
	}
	shared = allocate(sizeof(*shared) + comparison->run_count * sizeof(shared->runs[0]));
	shared->key = key;
	map_put(&comparison->shared, buffer_span(&key), shared);
	return shared->runs;
}

static struct figure *engine_of(struct comparison *comparison, const struct item *item)
{
	return get_shared(comparison, item->section->name, strrchr(item->subject, '/') ?: "/");
}

static const struct item *add_figure(struct comparison *comparison, size_t run, sqlite3_stmt *row)
{
	struct phase_of_run *extent = &get_section(comparison, column_text(row, PHASE))->runs[run];
	struct item *item = item_of_row(comparison, row);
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
		struct item *item = item_of_row(comparison, row);
		struct figure *figure = &item->runs[run];

		figure->load = fmax(column_real(row, LOAD), 0);
		figure->saturated_share = fmax(column_real(row, SATURATED_SHARE), 0);
		engine_of(comparison, item)[run] = *figure;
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

static void add_clocks(struct comparison *comparison, size_t run, struct db *db, int64_t recording,
		       const char *query)
{
	sqlite3_stmt *row = db_query(db, query, INT(recording));
	struct buffer engine = { 0 };

	while (db_next(db, row)) {
		buffer_clear(&engine);
		buffer_printf(&engine, "/%s", column_text(row, 1));
		get_shared(comparison, column_text(row, 0), engine.data)[run].clock_hz =
			fmax(column_real(row, 2), 0);
	}
	buffer_free(&engine);
}

static void add_unread(struct comparison *comparison, size_t run, struct db *db, int64_t recording,
		       const char *query)
{
	sqlite3_stmt *row = db_query(db, query, INT(recording));

	while (db_next(db, row))
		item_of_row(comparison, row)->runs[run].unread = fmax(column_real(row, VALUE), 0);
}

static void add_idle(struct comparison *comparison, size_t run, struct db *db, int64_t recording)
{
	sqlite3_stmt *row =
		db_query(db,
			 "SELECT phase, '', metric, '', value, iif(value IS NULL, 0, coverage)"
			 " FROM summary_idle WHERE recording = ?",
			 INT(recording));

	while (db_next(db, row)) {
		const char *phase = column_text(row, PHASE);
		double value = column_real(row, VALUE);

		get_shared(comparison, phase, column_text(row, METRIC))[run] =
			(struct figure){ true, value, column_real(row, COVERAGE) };
		get_section(comparison, phase)->runs[run].has_processes |= !isnan(value);
	}
}

/* Marks the sums to which late reads added 1 % or more of their phase's time. */
static void add_overruns(struct comparison *comparison, size_t run, struct db *db,
			 int64_t recording)
{
	sqlite3_stmt *row = db_query(
		db,
		"WITH o AS (SELECT * FROM problems WHERE recording = ?1 AND kind = 'overrun')"
		" SELECT '', source, sum(dt_ns) FROM o GROUP BY source UNION ALL"
		" SELECT phase, source, sum(o.dt_ns) FROM o JOIN phases p USING (recording)"
		" WHERE phase <> '' AND o.t_ns + o.dt_ns - p.t_ns BETWEEN 1 AND p.dt_ns"
		" GROUP BY phase, source",
		INT(recording));

	while (db_next(db, row)) {
		const struct compared_phase *phase = get_section(comparison, column_text(row, 0));

		if (column_real(row, 2) < 0.01 * phase->runs[run].duration_ns)
			continue;
		for (size_t i = 0; i < comparison->count; i++) {
			struct item *item = comparison->items[i];

			if (item->section == phase && item->metric->traits & METRIC_AMOUNT &&
			    item->source < SOURCE_KNOWN &&
			    !strcmp(source_name(item->source), column_text(row, 1)))
				item->runs[run].overrun = true;
		}
	}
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
		       " FROM summary WHERE recording = ? ORDER BY phase",
		       INT(recording));
	while (db_next(db, row))
		has_figures[add_figure(comparison, run, row)->source] = true;
	add_idle(comparison, run, db, recording);
	add_overruns(comparison, run, db, recording);
	for (unsigned source = 0; source < SOURCE_KNOWN; source++) {
		const struct comparison_queries *queries = modules[source]->comparing;

		if (queries && queries->loads && has_figures[source])
			add_loads(comparison, run, db, recording, queries);
		if (queries && queries->clocks && has_figures[source])
			add_clocks(comparison, run, db, recording, queries->clocks);
		if (queries && queries->unread && has_figures[source])
			add_unread(comparison, run, db, recording, queries->unread);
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

static bool is_gated_program(const struct item *item)
{
	return item->gated && item->whole == item && item->metric->traits & METRIC_OF_PROCESS;
}

/*
 * A program that no run had in a phase is too small to matter there, unless the phase is missing or
 * was not measured. That is the same for all such programs, so one of them is judged.
 */
static void add_one_idle_program(struct comparison *comparison, const char *phase,
				 size_t whole_items)
{
	for (size_t i = 0, count = comparison->count; i < whole_items; i++) {
		const struct item *whole = comparison->items[i];
		struct item *item;

		if (!is_gated_program(whole))
			continue;
		item = get_item(comparison, phase, whole->subject, whole->name, whole->unit);
		if (comparison->count > count) {
			item->selected = item->gated = item->stands_for_idle = true;
			return;
		}
	}
}

/* Gives @item a figure for each run that had the program, but not in this phase. */
static void fill_idle(struct comparison *comparison, struct item *item)
{
	for (size_t run = 0; run < comparison->run_count; run++) {
		struct figure *figure = &item->runs[run];

		if (figure->present || !item->whole->runs[run].present)
			continue;
		*figure = get_shared(comparison, item->section->name, item->name)[run];
		figure->load = engine_of(comparison, item)[run].load;
		figure->saturated_share = engine_of(comparison, item)[run].saturated_share;
	}
}

static void add_clock(struct comparison *comparison, struct item *item)
{
	const struct figure *engine = engine_of(comparison, item);
	const struct item **busiest = &item->section->busiest;

	for (size_t run = 0; run < comparison->run_count; run++)
		item->runs[run].clock_hz = engine[run].clock_hz;
	if (item->metric->traits & METRIC_BUSY_TIME &&
	    (!*busiest || item->runs[0].load > (*busiest)->runs[0].load))
		*busiest = item;
}

/* Cycles are gated in place of time if every run knows them as well, and otherwise time is. */
static void choose_cycles_or_time(struct comparison *comparison, struct item *cycles)
{
	struct buffer key = { 0 };
	struct item *time;
	bool usable = true;

	buffer_printf(&key, "%s%c%s%cns%c%s", cycles->subject, 0, cycles->metric->replaces, 0, 0,
		      cycles->section->name);
	time = map_get(&comparison->by_key, buffer_span(&key));
	buffer_free(&key);
	if (!time)
		return;
	for (size_t run = 0; run < comparison->run_count; run++) {
		cycles->runs[run].unread = time->runs[run].unread;
		usable &= cycles->runs[run].present == time->runs[run].present &&
			  cycles->runs[run].coverage >=
				  fmin(time->runs[run].coverage, LEAST_COVERAGE) - ROUNDING;
	}
	if (usable && cycles->gated) {
		cycles->time = time;
		time->is_replaced = true;
		time->gated = false;
	} else if (time->gated) {
		cycles->gated = false;
	}
}

static void sort_items(struct comparison *comparison)
{
	if (comparison->count)
		qsort(comparison->items, comparison->count, sizeof(struct item *), compare_items);
}

void comparison_finish(struct comparison *comparison)
{
	const struct compared_phase *section;
	size_t whole_items = 0;

	sort_items(comparison);
	while (whole_items < comparison->count && !*comparison->items[whole_items]->section->name)
		whole_items++;
	for (size_t cursor = 0; (section = map_next(&comparison->sections, &cursor));)
		if (*section->name)
			add_one_idle_program(comparison, section->name, whole_items);
	sort_items(comparison);
	for (size_t i = whole_items; i < comparison->count; i++) {
		struct item *item = comparison->items[i], *whole = item->whole;

		if (whole) {
			fill_idle(comparison, item);
			item->next_phase = whole->next_phase;
			whole->next_phase = item;
		}
	}
	for (size_t i = 0; i < comparison->count; i++) {
		struct item *item = comparison->items[i];

		if (item->metric->traits & METRIC_OF_ENGINE)
			add_clock(comparison, item);
		if (item->metric->replaces)
			choose_cycles_or_time(comparison, item);
	}
}

void comparison_free(struct comparison *comparison)
{
	map_free(&comparison->sections, section_free);
	map_free(&comparison->shared, shared_free);
	map_free(&comparison->by_key, item_free);
	free(comparison->run_names);
	free(comparison->items);
}
