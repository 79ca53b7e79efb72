#include "analyze/print/table.h"

#include "analyze/base/memory.h"
#include "analyze/print/markup.h"
#include "analyze/print/text.h"
#include "format/base/escape.h"

#include <stdio.h>
#include <stdlib.h>

#define HELD_BYTES (1 << 20)
/* One very long cell should not push every other row's columns off the screen. */
#define MAX_WIDTH 100
#define GAP 2

static const char *print_row(const struct table *table, const char *cell)
{
	/* Padding is printed only when more text follows, so that no line ends in blanks. */
	size_t blanks = 0;

	for (size_t i = 0; i < table->count; i++) {
		const struct table_column *column = &table->columns[i];
		size_t width = text_width(span_of(cell));
		size_t spare = column->width - MIN(width, column->width);

		blanks += column->has_numbers ? spare : 0;
		if (*cell) {
			printf("%*s%s", (int)blanks, "", cell);
			blanks = 0;
		}
		blanks += GAP + (column->has_numbers ? 0 : spare);
		cell += strlen(cell) + 1;
	}
	putchar('\n');
	return cell;
}

static void print_rule(const struct table *table)
{
	for (size_t i = 0; i < table->count; i++) {
		printf("%*s", i ? GAP : 0, "");
		for (size_t n = 0; n < table->columns[i].width; n++)
			putchar('-');
	}
	putchar('\n');
}

static void print_held(struct table *table)
{
	const char *cell = buffer_text(&table->held);
	const char *end = cell + table->held.size;

	while (cell < end) {
		cell = print_row(table, cell);
		if (!table->streaming)
			print_rule(table);
		table->streaming = true;
	}
	buffer_clear(&table->held);
}

static void add_markdown(struct table *table, struct span text)
{
	buffer_clear(&table->held);
	escape_invalid(&table->held, text);
	fputs("| ", stdout);
	markdown_text(stdout, buffer_text(&table->held));
	buffer_clear(&table->held);
	fputs(++table->cells % table->count ? " " : " |\n", stdout);
	for (size_t i = 1; table->cells == table->count && i <= table->count; i++)
		fputs(i < table->count ? "|---" : "|---|\n", stdout);
}

void table_add(struct table *table, struct span text, bool is_number)
{
	size_t start = table->held.size, width;
	struct table_column *column;

	if (table->markdown) {
		add_markdown(table, text);
		return;
	}
	escape_terminal(&table->held, text);
	buffer_add(&table->held, "", 1);
	if (!table->columns)
		table->columns = allocate(table->count * sizeof(*table->columns));
	column = &table->columns[table->cells++ % table->count];
	width = text_width(span_of(table->held.data + start));
	column->width = MAX(column->width, MIN(width, MAX_WIDTH));
	column->has_numbers |= is_number;
	if (table->cells % table->count == 0 && (table->streaming || table->held.size > HELD_BYTES))
		print_held(table);
}

void table_text(struct table *table, const char *text)
{
	table_add(table, span_of(text), false);
}

void table_finish(struct table *table)
{
	print_held(table);
	free(table->columns);
	buffer_free(&table->held);
}
