/* pcap-an views: prints the catalog. */
#include "analyze/base/arguments.h"
#include "analyze/base/message.h"
#include "analyze/db/catalog.h"
#include "analyze/print/table.h"

#include <stdio.h>
#include <strings.h>

static const char introduction[] = {
#include "analyze/cli/commands/views.txt.inc"
};

static struct span first_sentence(struct span text)
{
	const char *stop = memmem(text.data, text.size, ". ", 2);

	if (stop)
		text.size = stop - text.data;
	span_eat_suffix(&text, ".");
	return text;
}

static void print_markdown(struct span text)
{
	for (size_t i = 0; i < text.size; i++) {
		if (strchr("|*<\\", text.data[i]))
			putchar('\\');
		putchar(text.data[i]);
	}
}

static void describe_in_markdown(struct catalog *catalog)
{
	printf("\n## %s\n\n", catalog->view);
	print_markdown(catalog->about);
	puts("\n\n| Column | Unit | Meaning |\n|---|---|---|");
	while (catalog_next_column(catalog)) {
		printf("| `%.*s` | %.*s | ", SPAN_ARGS(catalog->column), SPAN_ARGS(catalog->unit));
		print_markdown(catalog->meaning);
		puts(" |");
	}
}

static void describe(struct catalog *catalog)
{
	struct table table = { .count = 3 };

	printf("%s: %.*s\n\n", catalog->view, SPAN_ARGS(catalog->about));
	table_text(&table, "column");
	table_text(&table, "unit");
	table_text(&table, "meaning");
	while (catalog_next_column(catalog)) {
		table_add(&table, catalog->column, false);
		table_add(&table, catalog->unit, false);
		table_add(&table, catalog->meaning, false);
	}
	table_finish(&table);
}

static int list_views(struct catalog *catalog)
{
	struct table table = { .count = 2 };

	table_text(&table, "view");
	table_text(&table, "holds");
	while (catalog_next_view(catalog)) {
		table_text(&table, catalog->view);
		table_add(&table, first_sentence(catalog->about), false);
	}
	table_finish(&table);
	puts("\n`pcap-an views VIEW` gives each column's meaning and unit.");
	return STATUS_OK;
}

/* Describes the view called @name, or every view if that is NULL. */
static int describe_views(struct catalog *catalog, const char *name, bool markdown)
{
	bool found = false;

	if (!name)
		fputs(introduction, stdout);
	while (catalog_next_view(catalog)) {
		if (name && strcasecmp(name, catalog->view))
			continue;
		found = true;
		if (markdown)
			describe_in_markdown(catalog);
		else
			describe(catalog);
	}
	return found ? STATUS_OK
		     : fail(STATUS_UNUSABLE, "no such view: %s; `pcap-an views` lists them", name);
}

int command_views(const struct arguments *arguments)
{
	struct catalog catalog = { 0 };
	int status = arguments->operand || arguments->markdown
			     ? describe_views(&catalog, arguments->operand, arguments->markdown)
			     : list_views(&catalog);

	catalog_free(&catalog);
	return status;
}
