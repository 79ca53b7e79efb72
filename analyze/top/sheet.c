#include "analyze/top/sheet.h"

#include <math.h>
#include <stdlib.h>

static const struct panel_column *column_of_many(const struct panel *panel)
{
	for (const struct panel_column *column = panel->columns; column->title; column++)
		if (column->is_many)
			return column;
	return NULL;
}

void sheet_start(struct sheet *sheet, const struct panel *panel, enum source_id source)
{
	*sheet = (struct sheet){ panel, source, .is_hidden = panel->toggle_key };
	span_copy(span_of(panel->sorted_by ?: ""), sheet->sorted_by, sizeof(sheet->sorted_by));
	sheet_clear(sheet);
}

void sheet_free(struct sheet *sheet)
{
	history_free(&sheet->history);
	arena_free(&sheet->arena);
	free(sheet->lines.items);
}

void sheet_clear(struct sheet *sheet)
{
	arena_free(&sheet->arena);
	sheet->arena = (struct arena){ 0 };
	sheet->lines.count = sheet->shown = sheet->column_count = 0;
	for (const struct panel_column *column = sheet->panel->columns;
	     column->title && !column->is_many; column++)
		sheet->columns[sheet->column_count++] = *column;
}

struct sheet_line *sheet_add_line(struct sheet *sheet, const char *key)
{
	size_t columns = column_of_many(sheet->panel) ? SHEET_COLUMNS_MOST : sheet->column_count;
	struct sheet_line line = { arena_printf(&sheet->arena, "%s", key), sheet->lines.count,
				   arena_alloc(&sheet->arena, columns * sizeof(*line.cells)) };
	struct sheet_line *added = APPEND(sheet->lines);

	*added = line;
	return added;
}

static const char *read_text(struct sheet *sheet, sqlite3_stmt *query, int place)
{
	if (sqlite3_column_type(query, place) == SQLITE_NULL)
		return NULL;
	return arena_printf(&sheet->arena, "%s", column_text(query, place));
}

/* Reads the values of one column, from number @place on, and moves @place past them. */
static struct sheet_cell read_cell(struct sheet *sheet, const struct panel_column *column,
				   sqlite3_stmt *query, int *place)
{
	struct sheet_cell cell = { CELL_NUMBER(column->quantity, NAN) };
	bool is_text = sqlite3_column_type(query, *place) == SQLITE_TEXT;

	if (is_text || (column->quantity == AS_TEXT && !column->has_unit))
		cell.value = CELL_TEXT(read_text(sheet, query, *place));
	else
		cell.value.number = column_real(query, *place);
	++*place;
	if (column->has_unit && !is_text)
		cell.value.quantity = humanize_quantity(column_text(query, *place));
	*place += column->has_unit;
	if (column->has_mark)
		cell.mark = read_text(sheet, query, (*place)++);
	return cell;
}

/* Those of many columns are kept in order of title, so that they stay put from moment to moment. */
static size_t place_column(struct sheet *sheet, const struct panel_column *many, const char *title)
{
	size_t at = many - sheet->panel->columns, moved;

	while (at < sheet->column_count && strcmp(sheet->columns[at].title, title) < 0)
		at++;
	if (at < sheet->column_count && !strcmp(sheet->columns[at].title, title))
		return at;
	if (sheet->column_count == SHEET_COLUMNS_MOST)
		return SHEET_COLUMNS_MOST;
	moved = sheet->column_count++ - at;
	memmove(&sheet->columns[at + 1], &sheet->columns[at], moved * sizeof(*many));
	sheet->columns[at] = *many;
	sheet->columns[at].title = arena_printf(&sheet->arena, "%s", title);
	for (size_t i = 0; i < sheet->lines.count; i++) {
		struct sheet_cell *cell = &sheet->lines.items[i].cells[at];

		memmove(cell + 1, cell, moved * sizeof(*cell));
		*cell = (struct sheet_cell){ 0 };
	}
	return at;
}

static void read_row(struct sheet *sheet, sqlite3_stmt *query)
{
	const struct panel_column *many = column_of_many(sheet->panel);
	struct sheet_line *line =
		sheet->lines.count ? &sheet->lines.items[sheet->lines.count - 1] : NULL;
	int place = 1;
	size_t at;

	if (!many || !line || strcmp(line->key, column_text(query, 0)))
		line = sheet_add_line(sheet, column_text(query, 0));
	for (at = 0; sheet->panel->columns[at].title && !sheet->panel->columns[at].is_many; at++)
		line->cells[at] = read_cell(sheet, &sheet->columns[at], query, &place);
	if (!many || sqlite3_column_type(query, place) == SQLITE_NULL)
		return;
	at = place_column(sheet, many, column_text(query, place++));
	if (at < SHEET_COLUMNS_MOST)
		line->cells[at] = read_cell(sheet, many, query, &place);
}

void sheet_read(struct sheet *sheet, struct db *db, sqlite3_stmt *query)
{
	sheet_clear(sheet);
	while (db_next(db, query))
		read_row(sheet, query);
	sheet_arrange(sheet);
}

static bool has_value(const struct cell *cell)
{
	return cell->quantity == AS_TEXT ? cell->text != NULL : !isnan(cell->number);
}

bool sheet_column_has_values(const struct sheet *sheet, size_t column)
{
	for (size_t i = 0; i < sheet->lines.count; i++)
		if (has_value(&sheet->lines.items[i].cells[column].value))
			return true;
	return false;
}

const char *sheet_cell_text(const struct sheet_cell *cell, struct phrase *space)
{
	const struct cell *value = &cell->value;
	struct label figure;

	if (value->quantity == AS_TEXT)
		return value->text ?: "";
	if (isnan(value->number))
		return "?";
	figure = humanize_figure(value->quantity, value->number);
	/* "At least less than 0.1 %" would be no statement. */
	if (cell->mark && figure.text[0] == '<')
		figure = humanize_figure(value->quantity, 0);
	snprintf(space->text, sizeof(space->text), "%s%s", cell->mark ?: "", figure.text);
	return space->text;
}

bool sheet_line_matches(const struct sheet *sheet, const struct sheet_line *line,
			const char *pattern)
{
	struct span rest = span_of(pattern), part;
	bool has_part = false;

	while (span_next(&rest, '|', &part)) {
		char wanted[TYPED_MOST];
		struct phrase space;

		span_copy(span_trim(part), wanted, sizeof(wanted));
		has_part |= *wanted != '\0';
		for (size_t i = 0; *wanted && i < sheet->column_count; i++)
			if (line->cells[i].value.quantity <= AS_COUNT &&
			    strcasestr(sheet_cell_text(&line->cells[i], &space), wanted))
				return true;
	}
	return !has_part;
}

bool sheet_sorts_upwards(const struct sheet *sheet, const struct panel_column *column)
{
	return (column->quantity <= AS_COUNT && !column->has_unit) != sheet->is_inverted;
}

struct sheet_order {
	size_t column; /* SHEET_COLUMNS_MOST for none */
	int direction;
};

/* What is unknown comes last in either direction. */
static int compare_lines(const void *left, const void *right, void *arg)
{
	const struct sheet_line *a = left, *b = right;
	const struct sheet_order *order = arg;
	int by_place = (a->place > b->place) - (a->place < b->place), by_value;
	const struct cell *x, *y;

	if (order->column == SHEET_COLUMNS_MOST)
		return by_place * order->direction;
	x = &a->cells[order->column].value;
	y = &b->cells[order->column].value;
	if (!has_value(x) || !has_value(y))
		return (has_value(y) - has_value(x)) ?: by_place;
	if (x->text && y->text)
		by_value = strcasecmp(x->text, y->text);
	else
		by_value = (x->number > y->number) - (x->number < y->number);
	return by_value ? by_value * order->direction : by_place;
}

void sheet_arrange(struct sheet *sheet)
{
	struct sheet_order order = { SHEET_COLUMNS_MOST, sheet->is_inverted ? -1 : 1 };
	struct sheet_line *lines = sheet->lines.items;

	for (size_t i = 0; i < sheet->column_count; i++)
		if (!strcmp(sheet->columns[i].title, sheet->sorted_by))
			order = (struct sheet_order){
				i, sheet_sorts_upwards(sheet, &sheet->columns[i]) ? 1 : -1
			};
	sheet->shown = 0;
	for (size_t i = 0; i < sheet->lines.count; i++) {
		struct sheet_line line = lines[i];

		if (!sheet_line_matches(sheet, &line, sheet->filter))
			continue;
		lines[i] = lines[sheet->shown];
		lines[sheet->shown++] = line;
	}
	if (sheet->shown)
		qsort_r(lines, sheet->shown, sizeof(*lines), compare_lines, &order);
	sheet->cursor = MIN(sheet->cursor, MAX(sheet->shown, 1) - 1);
}
