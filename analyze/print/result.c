#include "analyze/print/result.h"

#include "analyze/print/csv.h"
#include "analyze/print/json.h"
#include "analyze/print/table.h"
#include "analyze/print/text.h"

struct printer {
	sqlite3_stmt *statement;
	int columns;
	int64_t rows;
	struct table table;
	struct buffer cell, line;
	struct buffer keys; /* the keys of a JSON row, each followed by a NUL */
};

static const char *column_name(const struct printer *printer, int column)
{
	return sqlite3_column_name(printer->statement, column) ?: "";
}

struct result_cell result_cell(sqlite3_stmt *statement, int column, struct buffer *text)
{
	int type = sqlite3_column_type(statement, column);

	buffer_set(text, span_of(""));
	if (type == SQLITE_INTEGER) {
		buffer_printf(text, "%lld", sqlite3_column_int64(statement, column));
	} else if (type == SQLITE_FLOAT) {
		buffer_printf(text, "%s", real_text(sqlite3_column_double(statement, column)).text);
	} else if (type == SQLITE_TEXT) {
		const unsigned char *bytes = sqlite3_column_text(statement, column);

		buffer_add(text, bytes, sqlite3_column_bytes(statement, column));
	} else if (type == SQLITE_BLOB) {
		const unsigned char *bytes = sqlite3_column_blob(statement, column);

		buffer_printf(text, "x'");
		for (int i = 0; i < sqlite3_column_bytes(statement, column); i++)
			buffer_printf(text, "%02x", bytes[i]);
		buffer_printf(text, "'");
	}
	return (struct result_cell){ buffer_span(text), type == SQLITE_NULL,
				     type == SQLITE_INTEGER || type == SQLITE_FLOAT };
}

static void table_header(struct printer *printer)
{
	for (int i = 0; i < printer->columns; i++)
		table_text(&printer->table, column_name(printer, i));
}

static void table_row(struct printer *printer)
{
	for (int i = 0; i < printer->columns; i++) {
		struct result_cell cell = result_cell(printer->statement, i, &printer->cell);

		table_add(&printer->table, cell.is_null ? span_of("NULL") : cell.text,
			  cell.is_number);
	}
}

static void csv_end_line(struct printer *printer)
{
	/* CSV readers skip empty lines, so a row that is a single NULL is written as "". */
	puts(printer->line.size ? printer->line.data : "\"\"");
	buffer_clear(&printer->line);
}

static void csv_header(struct printer *printer)
{
	for (int i = 0; i < printer->columns; i++) {
		buffer_add(&printer->line, ",", i > 0);
		csv_add_text(&printer->line, span_of(column_name(printer, i)));
	}
	csv_end_line(printer);
}

static void csv_row(struct printer *printer)
{
	for (int i = 0; i < printer->columns; i++) {
		struct result_cell cell = result_cell(printer->statement, i, &printer->cell);

		buffer_add(&printer->line, ",", i > 0);
		if (cell.is_number)
			buffer_add(&printer->line, cell.text.data, cell.text.size);
		else if (!cell.is_null)
			csv_add_text(&printer->line, cell.text);
	}
	csv_end_line(printer);
}

/* JSON parsers keep only one of two equal keys, so a second column "t_ns" becomes "t_ns:1". */
static void json_header(struct printer *printer)
{
	for (int i = 0; i < printer->columns; i++) {
		int repeats = 0;

		for (int before = 0; before < i; before++)
			repeats += !strcmp(column_name(printer, before), column_name(printer, i));
		buffer_printf(&printer->keys, "%s", column_name(printer, i));
		if (repeats)
			buffer_printf(&printer->keys, ":%d", repeats);
		buffer_add(&printer->keys, "", 1);
	}
	putchar('[');
}

static void json_row(struct printer *printer)
{
	const char *key = printer->keys.data;

	fputs(printer->rows ? ",\n{" : "\n{", stdout);
	for (int i = 0; i < printer->columns; i++, key += strlen(key) + 1) {
		struct result_cell cell = result_cell(printer->statement, i, &printer->cell);

		fputs(i ? ", " : "", stdout);
		json_string(stdout, key);
		fputs(": ", stdout);
		if (cell.is_null || cell.is_number)
			fputs(cell.is_null ? "null" : cell.text.data, stdout);
		else
			json_span(stdout, cell.text);
	}
	putchar('}');
}

static const struct {
	void (*header)(struct printer *printer);
	void (*row)(struct printer *printer);
} styles[] = {
	[RESULT_TABLE] = { table_header, table_row },
	[RESULT_CSV] = { csv_header, csv_row },
	[RESULT_JSON] = { json_header, json_row },
};

int result_print(sqlite3_stmt *statement, int step, enum result_style style, int64_t *rows)
{
	int columns = sqlite3_column_count(statement);
	struct printer printer = { statement, columns, .table.count = columns };

	styles[style].header(&printer);
	while (step == SQLITE_ROW) {
		styles[style].row(&printer);
		printer.rows++;
		/* main() reports the failed write. */
		step = ferror(stdout) ? SQLITE_DONE : sqlite3_step(statement);
	}
	table_finish(&printer.table);
	/* After a failure the array is left open, so that no parser accepts a partial result. */
	if (style == RESULT_JSON && step == SQLITE_DONE)
		puts(printer.rows ? "\n]" : "]");
	*rows = printer.rows;
	buffer_free(&printer.cell);
	buffer_free(&printer.line);
	buffer_free(&printer.keys);
	return step;
}
