#include "analyze/top/table_drawing.h"

#include <math.h>

#define GAP 1 /* the least between two columns */
/* Only the last column can have a longer text. */
#define TEXT_MOST 48
/* A text is cut to this before any column is dropped, and to the least if that is not enough. */
#define TEXT_USUAL 24
#define TEXT_LEAST 8
/* Columns of figures have this width at least, so that they stay put as the figures change. */
#define FIGURE_LEAST 7
/* A history is worth the columns whose `spare` is above this. */
#define HISTORY_SPARE 4
#define HISTORY_LEAST 12

struct table_layout {
	size_t widths[SHEET_COLUMNS_MOST]; /* 0 for a column that is left out */
	size_t history;
	size_t gap; /* between columns */
};

static bool is_text(const struct panel_column *column)
{
	return column->quantity == AS_TEXT && !column->has_unit;
}

static size_t natural_width(struct canvas *canvas, const struct sheet *sheet, size_t index)
{
	const struct panel_column *column = &sheet->columns[index];
	size_t width = canvas_width_of(canvas, column->title) + 1;
	struct phrase space;

	if (column->is_optional && !sheet_column_has_values(sheet, index))
		return 0;
	for (size_t i = 0; i < sheet->shown; i++)
		width = MAX(
			width,
			canvas_width_of(canvas, sheet_cell_text(&sheet->lines.items[i].cells[index],
								&space)));
	if (is_text(column) && index + 1 < sheet->column_count)
		return MIN(width, TEXT_MOST);
	return is_text(column) ? width : MAX(width, FIGURE_LEAST);
}

static size_t total_width(const struct sheet *sheet, const size_t *widths, size_t text_most)
{
	size_t total = 0;

	for (size_t i = 0; i < sheet->column_count; i++)
		if (widths[i])
			total += GAP + (is_text(&sheet->columns[i]) ? MIN(widths[i], text_most)
								    : widths[i]);
	return total;
}

/* The column that sorts stays. Of many columns, such as engines, the idle ones go first. */
static double spareness(const struct sheet *sheet, size_t index)
{
	const struct panel_column *column = &sheet->columns[index];
	double sum = 0;

	if (!strcmp(column->title, sheet->sorted_by))
		return 0;
	if (!column->is_many || !column->spare)
		return column->spare;
	for (size_t i = 0; i < sheet->shown; i++)
		sum += fmax(sheet->lines.items[i].cells[index].value.number, 0);
	return sum > 0 ? column->spare + 0.5 / (1 + sum) : 100;
}

/* Leaves out the most dispensable column, if it is more so than @least. */
static bool drop_column(const struct sheet *sheet, size_t *widths, double least)
{
	size_t dropped = sheet->column_count;

	for (size_t i = sheet->column_count; i--;) {
		if (widths[i] && spareness(sheet, i) > least) {
			least = spareness(sheet, i);
			dropped = i;
		}
	}
	if (dropped < sheet->column_count)
		widths[dropped] = 0;
	return dropped < sheet->column_count;
}

static struct table_layout lay_out(struct canvas *canvas, const struct sheet *sheet)
{
	size_t history = sheet->history.trails.count ? HISTORY_LEAST : 0,
	       room = canvas->width + GAP;
	struct table_layout layout = { 0 };
	size_t text_most = canvas->width, used, count = 0;

	for (size_t i = 0; i < sheet->column_count; i++)
		layout.widths[i] = natural_width(canvas, sheet, i);
	while (total_width(sheet, layout.widths, TEXT_USUAL) + history + GAP > room &&
	       drop_column(sheet, layout.widths, HISTORY_SPARE))
		;
	while (total_width(sheet, layout.widths, TEXT_USUAL) > room &&
	       drop_column(sheet, layout.widths, 0))
		;
	if (total_width(sheet, layout.widths, TEXT_USUAL) + history + GAP > room)
		history = 0;
	while (text_most > TEXT_LEAST &&
	       total_width(sheet, layout.widths, text_most) + (history ? history + GAP : 0) > room)
		text_most--;
	used = total_width(sheet, layout.widths, text_most);
	for (size_t i = 0; i < sheet->column_count; i++) {
		if (is_text(&sheet->columns[i]))
			layout.widths[i] = MIN(layout.widths[i], text_most);
		count += layout.widths[i] > 0;
	}
	layout.gap = GAP + (used + count + 2 * history <= canvas->width);
	used += (layout.gap - GAP) * count;
	layout.history = history ? MIN(canvas->width - used, HISTORY_SLOTS - 1) : 0;
	return layout;
}

/* Which lines are drawn, if some are not: "1-5 of 20", or "+15" if there is little @room. */
static struct phrase count_lines(const struct sheet *sheet, size_t lines, size_t room)
{
	struct phrase count = { "" };

	if (sheet->shown < sheet->lines.count && lines >= sheet->shown)
		snprintf(count.text, sizeof(count.text), " %zu of %zu match", sheet->shown,
			 sheet->lines.count);
	else if (lines < sheet->shown)
		snprintf(count.text, sizeof(count.text), " %zu-%zu of %zu", sheet->first_drawn + 1,
			 sheet->first_drawn + lines, sheet->shown);
	if (strlen(count.text) > room)
		snprintf(count.text, sizeof(count.text), " +%zu", sheet->lines.count - lines);
	return count;
}

static void draw_heading(struct canvas *canvas, const struct scene *scene,
			 const struct sheet *sheet, const struct table_layout *layout,
			 struct table_look look)
{
	enum style style = look.has_cursor ? STYLE_FOCUS : STYLE_HEADING;
	struct buffer title = { 0 };
	struct phrase count;

	for (size_t i = 0; i < sheet->column_count; i++) {
		const struct panel_column *column = &sheet->columns[i];
		bool sorts = !strcmp(column->title, sheet->sorted_by);

		if (!layout->widths[i])
			continue;
		buffer_clear(&title);
		buffer_printf(&title, "%s%s", column->title,
			      !sorts				   ? ""
			      : sheet_sorts_upwards(sheet, column) ? "△"
								   : "▽");
		canvas_pad(canvas, style, canvas->column ? canvas->column + layout->gap : 0);
		/* The last title leaves its room to the count. */
		if (i + 1 == sheet->column_count && is_text(column) && !layout->history)
			canvas_put(canvas, style, buffer_text(&title));
		else
			canvas_field(canvas, style, buffer_text(&title), layout->widths[i],
				     !is_text(column));
	}
	count = count_lines(sheet, look.lines, canvas->width - canvas->column);
	if (layout->history && !*count.text)
		canvas_printf(canvas, style, "%*sLast %s",
			      (int)(canvas->width - layout->history - canvas->column), "",
			      units_time((int64_t)layout->history * scene->step_ns).text);
	canvas_field(canvas, style, count.text, canvas->width - canvas->column, true);
	canvas_end_line(canvas);
	buffer_free(&title);
}

/* The quantity of a line's history is that of its first figure. */
static enum quantity quantity_of_line(const struct sheet *sheet, const struct sheet_line *line)
{
	for (size_t i = 0; i < sheet->column_count; i++)
		if (line->cells[i].value.quantity > AS_COUNT)
			return line->cells[i].value.quantity;
	return AS_NUMBER;
}

static void draw_history(struct canvas *canvas, enum style style, const struct scene *scene,
			 const struct sheet *sheet, const struct sheet_line *line, size_t width)
{
	double values[HISTORY_SLOTS], low = INFINITY, high = 0;
	bool has_begun = false;

	for (size_t i = 0; i < width; i++) {
		int64_t t_ns = scene->moment.to_ns - 1 - (int64_t)(width - 1 - i) * scene->step_ns;

		values[i] = history_value(&sheet->history, line->key, t_ns);
		low = fmin(low, values[i]);
		high = fmax(high, values[i]);
	}
	high = timeline_top(quantity_of_line(sheet, line), low, high);
	canvas_pad(canvas, style, canvas->width - width);
	for (size_t i = 0; i < width; i++) {
		has_begun |= !isnan(values[i]);
		canvas_put(canvas, style, has_begun ? humanize_bar(values[i], high) : " ");
	}
}

static enum style style_of_line(const struct scene *scene, const struct sheet *sheet, size_t index,
				struct table_look look)
{
	static const enum style by_severity[] = {
		[SEVERITY_FAULT] = STYLE_ALERT,
		[SEVERITY_LIMIT] = STYLE_WARNING,
		[SEVERITY_NOTE] = STYLE_PLAIN,
		[SEVERITY_UNKNOWN] = STYLE_DIM,
	};

	if (look.has_cursor && index == sheet->cursor)
		return STYLE_CURSOR;
	if (sheet == scene_journal_sheet(scene))
		return by_severity[scene_entry_at(scene, index)->severity];
	return look.is_stale ? STYLE_DIM : STYLE_PLAIN;
}

static void draw_line(struct canvas *canvas, const struct scene *scene, const struct sheet *sheet,
		      const struct table_layout *layout, size_t index, enum style style)
{
	const struct sheet_line *line = &sheet->lines.items[index];
	struct phrase space;

	for (size_t i = 0; i < sheet->column_count; i++) {
		const struct panel_column *column = &sheet->columns[i];

		if (!layout->widths[i])
			continue;
		canvas_pad(canvas, style, canvas->column ? canvas->column + layout->gap : 0);
		canvas_field(canvas, style == STYLE_PLAIN && column->is_alert ? STYLE_ALERT : style,
			     sheet_cell_text(&line->cells[i], &space), layout->widths[i],
			     !is_text(column));
	}
	if (layout->history)
		draw_history(canvas, style == STYLE_PLAIN ? STYLE_CHART : style, scene, sheet, line,
			     layout->history);
	if (style == STYLE_CURSOR)
		canvas_pad(canvas, style, canvas->width);
	canvas_end_line(canvas);
}

void table_draw(struct canvas *canvas, const struct scene *scene, struct sheet *sheet,
		struct table_look look)
{
	struct table_layout layout = lay_out(canvas, sheet);
	size_t lines = look.lines = MIN(look.lines, sheet->shown);

	if (!look.has_cursor)
		sheet->first_drawn = 0;
	else if (sheet->cursor >= sheet->first_drawn + lines)
		sheet->first_drawn = sheet->cursor + 1 - MAX(lines, 1);
	sheet->first_drawn = MIN(MIN(sheet->first_drawn, sheet->cursor), sheet->shown - lines);
	draw_heading(canvas, scene, sheet, &layout, look);
	for (size_t i = sheet->first_drawn; i < sheet->first_drawn + lines; i++)
		draw_line(canvas, scene, sheet, &layout, i, style_of_line(scene, sheet, i, look));
}
