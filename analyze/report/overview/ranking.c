/* Adds up each host's subjects, and keeps only the busiest of all, so that memory stays small. */
#include "analyze/report/overview/ranking.h"

#include "analyze/module.h"
#include "analyze/report/overview/parts.h"

#include <math.h>
#include <stdlib.h>

#define RANKED_MOST 100

struct ranked_part {
	const struct host *host;
	struct buffer key; /* the subject, a NUL, and the part */
	char *label;
	struct covered covered;
	double known_ns, busy_ns, bytes;
	double figures[RANKING_FIGURES];
};

struct ranked_parts {
	ARRAY(struct ranked_part *);
};

struct leaders {
	const struct ranking_table *table;
	struct ranked_parts best; /* in order, and one part for each subject */
	size_t subjects, unknown; /* all that were seen, and those without the first figure */
};

static const char *subject_of(const struct ranked_part *part)
{
	return part->key.data;
}

static const char *name_of(const struct ranked_part *part)
{
	return part->key.data + strlen(part->key.data) + 1;
}

static void free_part(struct ranked_part *part)
{
	buffer_free(&part->key);
	free(part->label);
	free(part);
}

static void add_run(struct map *parts, struct db *db, const struct ranking *ranking,
		    const struct host *host, const struct host_run *run)
{
	sqlite3_stmt *row = db_query(db, ranking->sql, INT(run->window.recording));
	struct buffer key = { 0 };

	while (db_next(db, row)) {
		struct ranked_part *part;
		double share;

		buffer_clear(&key);
		buffer_printf(&key, "%s%c%s", column_text(row, 0), 0, column_text(row, 1));
		part = map_get(parts, buffer_span(&key));
		if (!part) {
			part = allocate(sizeof(*part));
			*part = (struct ranked_part){ host, key,
						      copy_text(span_of(column_text(row, 2))) };
			key = (struct buffer){ 0 };
			map_put(parts, buffer_span(&part->key), part);
		}
		share = covered_add(&part->covered, run);
		if (share > 0) {
			part->known_ns += share * column_real(row, 3);
			part->busy_ns += share * column_real(row, 4);
			part->bytes += share * column_real(row, 5);
		}
	}
	buffer_free(&key);
}

static struct cell figure_of(const struct ranked_part *part, enum ranking_figure figure)
{
	double known_ns = part->known_ns > 0 ? part->known_ns : NAN;

	switch (figure) {
	case RANK_BUSY:
		return CELL_NUMBER(AS_TIME, round(part->busy_ns));
	case RANK_SHARE:
		return CELL_NUMBER(AS_SHARE, part->busy_ns / known_ns);
	case RANK_BYTES_PER_S:
		return CELL_NUMBER(AS_BANDWIDTH, part->bytes * 1e9 / known_ns);
	case RANK_KNOWN:
		return CELL_NUMBER(AS_TIME, round(part->known_ns));
	}
	return CELL_BLANK;
}

/* An unknown figure is below any other. */
static int busier_first(const void *left, const void *right)
{
	const struct ranked_part *a = *(struct ranked_part *const *)left;
	const struct ranked_part *b = *(struct ranked_part *const *)right;

	for (size_t i = 0; i < RANKING_FIGURES; i++) {
		double x = fmax(a->figures[i], -1), y = fmax(b->figures[i], -1);

		if (x != y)
			return x > y ? -1 : 1;
	}
	if (a->host != b->host)
		return a->host < b->host ? -1 : 1;
	return strcmp(subject_of(a), subject_of(b)) ?: strcmp(name_of(a), name_of(b));
}

static void sort_parts(struct ranked_parts *parts)
{
	if (parts->count)
		qsort(parts->items, parts->count, sizeof(struct ranked_part *), busier_first);
}

/* Takes over one host's parts, and frees those that cannot be among the leaders. */
static void admit(struct leaders *leaders, struct map *parts)
{
	struct ranked_parts sorted = { 0 };
	struct map subjects = { 0 };
	struct ranked_part *part;

	for (size_t cursor = 0; (part = map_next(parts, &cursor));) {
		for (size_t i = 0; i < RANKING_FIGURES; i++)
			part->figures[i] =
				figure_of(part, leaders->table->figures[i].figure).number;
		*APPEND(sorted) = part;
	}
	map_free(parts, NULL);
	sort_parts(&sorted);
	for (size_t i = 0; i < sorted.count; i++) {
		part = sorted.items[i];
		if (map_get(&subjects, span_of(subject_of(part)))) {
			free_part(part);
			continue;
		}
		map_put(&subjects, span_of(subject_of(part)), part);
		*APPEND(leaders->best) = part;
		leaders->subjects++;
		leaders->unknown += isnan(part->figures[0]);
	}
	map_free(&subjects, NULL);
	free(sorted.items);
	sort_parts(&leaders->best);
	while (leaders->best.count > RANKED_MOST)
		free_part(leaders->best.items[--leaders->best.count]);
}

/* The subject, its label and its part come after the host. A table may lack the part. */
static struct section *start_section(struct report *page, const struct ranking_table *table)
{
	const struct column first[] = { HOST_COLUMNS, table->subject, table->label, table->part };
	struct column *columns = arena_alloc(&page->arena, COLUMNS_MOST * sizeof(*columns));
	size_t count = 0;

	for (size_t i = 0; i < COUNT_OF(first); i++)
		if (column_exists(&first[i]))
			columns[count++] = first[i];
	for (size_t i = 0; i < RANKING_FIGURES; i++)
		columns[count++] = table->figures[i].column;
	return report_section(page, table->key, table->title, columns);
}

static struct row row_of(struct report *page, const struct ranking_table *table,
			 const struct ranked_part *part)
{
	struct row row = { { HOST_CELLS(part->host) } };
	struct cell *cell = row.cells + HOST_COLUMN_COUNT;

	*cell++ = CELL_TEXT(report_text(page, "%s", subject_of(part)));
	*cell++ = CELL_TEXT(report_text(page, "%s", part->label));
	if (column_exists(&table->part))
		*cell++ = CELL_TEXT(report_text(page, "%s", name_of(part)));
	for (size_t i = 0; i < RANKING_FIGURES; i++)
		*cell++ = figure_of(part, table->figures[i].figure);
	return row;
}

static void add_section(struct report *page, struct leaders *leaders)
{
	const struct ranking_table *table = leaders->table;
	struct section *section = start_section(page, table);

	for (size_t i = 0; i < leaders->best.count; i++) {
		struct row row = row_of(page, table, leaders->best.items[i]);

		row.minor = i >= OVERVIEW_BRIEF;
		section_add(section, row);
		free_part(leaders->best.items[i]);
	}
	free(leaders->best.items);
	if (!leaders->subjects)
		section->title = NULL;
	section->note = report_text(page, "%s In all: %zu.", table->note, leaders->subjects);
	if (leaders->unknown)
		section->note =
			report_text(page, "%s Ranked last, as %s is unknown: %zu.", section->note,
				    table->figures[0].column.title, leaders->unknown);
}

/* @rows are the @count rankings of one table. */
static void rank_table(struct overview *overview, struct db *db, const struct module_row *rows,
		       size_t count)
{
	struct leaders leaders = { ((const struct ranking *)rows->row)->table };

	for (size_t h = 0; h < overview->hosts.count; h++) {
		const struct host *host = &overview->hosts.items[h];
		struct map parts = { 0 };

		for (size_t r = 0; r < host->runs.count; r++)
			for (size_t i = 0; i < count; i++)
				add_run(&parts, db, rows[i].row, host, &host->runs.items[r]);
		admit(&leaders, &parts);
	}
	add_section(&overview->page, &leaders);
}

void overview_rank(struct overview *overview, struct db *db)
{
	struct module_rows rankings = MODULE_ROWS(rankings);

	for (size_t first = 0, i = 1; i <= rankings.count; i++) {
		const struct ranking *head = rankings.items[first].row;

		if (i < rankings.count &&
		    ((const struct ranking *)rankings.items[i].row)->table == head->table)
			continue;
		rank_table(overview, db, rankings.items + first, i - first);
		first = i;
	}
	free(rankings.items);
}
