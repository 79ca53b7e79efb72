#include "analyze/gate/show.h"

#include "analyze/print/table.h"
#include "format/base/escape.h"
#include "format/base/units.h"

#include <math.h>
#include <stdio.h>

#define LEAST_CHANGE_SHOWN 0.01

struct page {
	bool gating, several_baselines;
	struct table table;
	struct buffer cell;
};

/* Four digits, since a change of a few percent has to be visible. */
static void add_scaled(struct buffer *cell, double value, const char *const prefixes[4],
		       const char *unit)
{
	size_t step = 0;

	for (; step < 3 && fabs(value) >= 999.95; step++)
		value /= 1000;
	buffer_printf(cell, fabs(value) < 9999 ? "%.4g" : "%.0f", value);
	if (*prefixes[step] || *unit)
		buffer_printf(cell, " %s%s", prefixes[step], unit);
}

static void add_value(struct buffer *cell, double value, const struct item *item)
{
	static const char *const decimal[] = { "", "k", "M", "G" };
	const char *unit = item->unit;

	if (!strcmp(unit, "ns"))
		add_scaled(cell, value, (const char *[]){ "n", "u", "m", "" }, "s");
	else if (!strcmp(unit, "share"))
		buffer_printf(cell, "%.1f %%", value * 100);
	else if (item->metric->traits & METRIC_BINARY_SIZE)
		buffer_printf(cell, "%s", units_size(value).text);
	else if (!strcmp(unit, "bytes") || !strcmp(unit, "bytes/s"))
		add_scaled(cell, value, decimal, strchr(unit, '/') ? "B/s" : "B");
	else if (!strcmp(unit, "units"))
		buffer_printf(cell, "%.0f", value);
	else
		add_scaled(cell, value, decimal, "");
}

static void end_cell(struct page *page, bool is_number)
{
	table_add(&page->table, buffer_span(&page->cell), is_number);
	buffer_set(&page->cell, span_of(""));
}

static void value_cell(struct page *page, const struct item *item, double value, bool present)
{
	if (isnan(value))
		buffer_printf(&page->cell, "%s", present ? "unknown" : "-");
	else
		add_value(&page->cell, value, item);
	end_cell(page, true);
}

static void share_cell(struct page *page, double share, bool is_signed)
{
	if (isfinite(share))
		buffer_printf(&page->cell, is_signed ? "%+.1f %%" : "%.1f %%", share * 100);
	end_cell(page, true);
}

static void verdict_cell(struct page *page, const struct item *item)
{
	static const char *const words[VERDICTS] = {
		[VERDICT_PASSED] = "ok",
		[VERDICT_FAILED] = "FAIL",
		[VERDICT_NOT_COMPARABLE] = "not comparable",
	};

	if (words[item->verdict])
		buffer_printf(&page->cell, "%s%s%s", words[item->verdict], item->reason ? ": " : "",
			      item->reason ?: "");
	end_cell(page, false);
}

static double change_of(const struct item *item)
{
	return item->value == item->base ? 0 : item->value / item->base - 1;
}

static void show_item(struct page *page, const struct item *item)
{
	table_text(&page->table, item->subject);
	buffer_printf(&page->cell, "%s%s", item->name, item->per_work ? " / work" : "");
	end_cell(page, false);
	value_cell(page, item, item->base, item->runs[1].present);
	if (page->several_baselines)
		share_cell(page, item->spread / item->base, false);
	value_cell(page, item, item->value, item->runs[0].present);
	share_cell(page, change_of(item), true);
	if (page->gating)
		verdict_cell(page, item);
}

/* Costs are always shown, as the evidence for a verdict; the rest only if they changed. */
static bool is_shown(const struct item *item)
{
	if (!item->selected || item->verdict == VERDICT_SMALL)
		return false;
	if (item->gated || isnan(item->base) != isnan(item->value))
		return true;
	return fabs(change_of(item)) >= LEAST_CHANGE_SHOWN;
}

static void start_section(struct page *page, const struct compared_phase *section)
{
	static const char *const headers[] = { "subject", "metric", "base",   "spread",
					       "new",	  "change", "verdict" };

	escape_terminal(&page->cell, span_of(section->name));
	printf("%s%s\n", *section->name ? "Phase " : "Whole run", buffer_text(&page->cell));
	buffer_set(&page->cell, span_of(""));
	page->table = (struct table){ .count = 5 + page->several_baselines + page->gating };
	for (size_t i = 0; i < COUNT_OF(headers) - !page->gating; i++)
		if (page->several_baselines || strcmp(headers[i], "spread"))
			table_text(&page->table, headers[i]);
}

void comparison_show(const struct comparison *comparison, bool gating)
{
	struct page page = { gating, comparison->run_count > 2 };
	bool started = false;

	for (size_t i = 0; i < comparison->count; i++) {
		const struct item *item = comparison->items[i];
		bool last = i + 1 == comparison->count ||
			    comparison->items[i + 1]->section != item->section;

		if (is_shown(item)) {
			if (!started)
				start_section(&page, item->section);
			started = true;
			show_item(&page, item);
		}
		if (last && started) {
			table_finish(&page.table);
			putchar('\n');
			started = false;
		}
	}
	buffer_free(&page.cell);
}
