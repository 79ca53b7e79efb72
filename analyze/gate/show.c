#include "analyze/gate/show.h"

#include "analyze/gate/estimate.h"
#include "analyze/print/markup.h"
#include "analyze/print/table.h"
#include "format/base/escape.h"
#include "format/base/units.h"

#include <math.h>
#include <stdio.h>

#define LEAST_CHANGE_SHOWN 0.01

struct page {
	bool gating, several_baselines, markdown, has_clocks;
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

static double base_clock_hz(const struct item *item)
{
	struct range clocks = baseline_range(item, clock_of);

	return clocks.low ? clocks.mean : NAN;
}

static double new_clock_hz(const struct item *item)
{
	return clock_of(item, 0) ?: NAN;
}

static void clock_cell(struct page *page, const struct item *item)
{
	double base = round(base_clock_hz(item) / 1e6), new = round(new_clock_hz(item) / 1e6);

	if (base > 0 && new > 0 && base != new)
		buffer_printf(&page->cell, "%.0f -> ", base);
	if (base > 0 && new > 0)
		buffer_printf(&page->cell, "%.0f MHz", new);
	end_cell(page, true);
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
	share_cell(page, item_change(item), true);
	if (page->has_clocks)
		clock_cell(page, item);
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
	return fabs(item_change(item)) >= LEAST_CHANGE_SHOWN;
}

static void start_section(struct page *page, const struct compared_phase *section)
{
	const char *headers[] = { "subject",
				  "metric",
				  "base",
				  page->several_baselines ? "spread" : NULL,
				  "new",
				  "change",
				  page->has_clocks ? "clock" : NULL,
				  page->gating ? "verdict" : NULL };

	escape_terminal(&page->cell, span_of(section->name));
	printf("%s%s", page->markdown ? "### " : "", *section->name ? "Phase " : "Whole run");
	if (page->markdown)
		markdown_text(stdout, section->name);
	puts(page->markdown ? "\n" : buffer_text(&page->cell));
	buffer_set(&page->cell, span_of(""));
	page->table = (struct table){ .markdown = page->markdown };
	for (size_t i = 0; i < COUNT_OF(headers); i++)
		page->table.count += headers[i] != NULL;
	for (size_t i = 0; i < COUNT_OF(headers); i++)
		if (headers[i])
			table_text(&page->table, headers[i]);
}

static void show_sections(const struct comparison *comparison, struct page *page)
{
	bool started = false;

	for (size_t i = 0; i < comparison->count; i++) {
		const struct item *item = comparison->items[i];
		bool last = i + 1 == comparison->count ||
			    comparison->items[i + 1]->section != item->section;

		if (is_shown(item)) {
			if (!started)
				start_section(page, item->section);
			started = true;
			show_item(page, item);
		}
		if (last && started) {
			table_finish(&page->table);
			putchar('\n');
			started = false;
		}
	}
}

/* The smallest rise that is sure to fail, whichever of the compared costs has it. NaN if none. */
static double smallest_rise(const struct comparison *comparison)
{
	double rise = NAN;

	for (size_t i = 0; i < comparison->count; i++)
		rise = fmax(rise, comparison->items[i]->smallest_rise);
	return rise;
}

static void show_smallest_rise(const struct comparison *comparison, const char *end)
{
	double rise = smallest_rise(comparison);

	if (isfinite(rise))
		printf("The smallest rise that could be seen in every cost is %.1f %%%s.%s",
		       100 * rise,
		       comparison->run_count > 2 ? "" : ", if runs do not vary by chance", end);
}

void comparison_show(const struct comparison *comparison, const struct outcome *outcome)
{
	struct page page = { outcome->conclusion, comparison->run_count > 2,
			     outcome->arguments->markdown };

	for (size_t i = 0; i < comparison->count; i++) {
		const struct item *item = comparison->items[i];

		page.has_clocks |=
			is_shown(item) && !isnan(base_clock_hz(item) + new_clock_hz(item));
	}
	if (page.markdown)
		outcome_put_markdown(outcome);
	if (page.markdown && page.gating)
		show_smallest_rise(comparison, "\n\n");
	show_sections(comparison, &page);
	if (!page.gating) {
		puts("Left out: what is too small to matter, and rates that changed by under 1 %.");
	} else if (!page.markdown) {
		show_smallest_rise(comparison, "\n");
		puts(outcome->conclusion);
	}
	buffer_free(&page.cell);
}

static enum exit_status status_of(const struct item *item)
{
	if (item->verdict == VERDICT_PASSED)
		return STATUS_OK;
	return item->verdict == VERDICT_FAILED ? STATUS_FAILED : STATUS_DAMAGED;
}

static void put_finite(struct json_writer *out, const char *key, double number)
{
	json_put_real(out, key, isfinite(number) ? number : NAN);
}

static void put_item(struct json_writer *out, const struct comparison *comparison,
		     const struct item *item, bool gating)
{
	gating = gating && item->gated;
	json_begin(out, NULL, '{', true);
	json_put_string(out, "phase", item->section->name);
	json_put_string(out, "subject", item->subject);
	json_put_string(out, "metric", item->name);
	json_put_string(out, "unit", item->unit);
	json_put_bool(out, "per_work", item->per_work);
	put_finite(out, "base", item->base);
	put_finite(out, "spread", item->spread);
	put_finite(out, "new", item->value);
	put_finite(out, "change", item_change(item));
	put_finite(out, "base_clock_hz", base_clock_hz(item));
	put_finite(out, "new_clock_hz", new_clock_hz(item));
	json_put_string(out, "stray", item->stray ? comparison->run_names[item->stray] : NULL);
	put_finite(out, "smallest_rise", gating ? item->smallest_rise : NAN);
	json_put_string(out, "verdict", gating ? outcome_word(status_of(item)) : NULL);
	json_put_string(out, "reason", gating ? item->reason : NULL);
	json_end(out, '}');
}

void comparison_print_json(const struct comparison *comparison, const struct outcome *outcome)
{
	bool gating = outcome->conclusion;
	struct json_writer out = { 0 };

	json_begin(&out, NULL, '{', false);
	outcome_put_json(outcome, &out);
	put_finite(&out, "threshold", gating ? comparison->threshold : NAN);
	put_finite(&out, "smallest_rise", gating ? smallest_rise(comparison) : NAN);
	json_begin(&out, "baselines", '[', false);
	for (size_t run = 1; run < comparison->run_count; run++)
		json_put_string(&out, NULL, comparison->run_names[run]);
	json_end(&out, ']');
	json_begin(&out, "figures", '[', false);
	for (size_t i = 0; i < comparison->count; i++)
		if (is_shown(comparison->items[i]))
			put_item(&out, comparison, comparison->items[i], gating);
	json_end(&out, ']');
	json_end(&out, '}');
}

/* Such as "10 ms to 12 ms for each unit of work (+20.0 %)", and any reason. */
static const char *describe(const struct item *item, struct arena *texts)
{
	struct buffer text = { 0 };
	const char *kept;

	if (isfinite(item_change(item))) {
		add_value(&text, item->base, item);
		buffer_printf(&text, " to ");
		add_value(&text, item->value, item);
		buffer_printf(&text, "%s (%+.1f %%)",
			      item->per_work ? " for each unit of work" : "",
			      100 * item_change(item));
	}
	if (item->reason || !text.size)
		buffer_printf(&text, "%s%s", text.size ? ": " : "",
			      item->reason ?: "it rose from 0");
	kept = arena_printf(texts, "%s", buffer_text(&text));
	buffer_free(&text);
	return kept;
}

void comparison_add_cases(const struct comparison *comparison, struct outcome *outcome)
{
	struct arena *texts = &outcome->texts;

	for (size_t i = 0; i < comparison->count; i++) {
		const struct item *item = comparison->items[i];
		const char *phase = item->section->name;

		if (item_is_judged(item))
			*APPEND(outcome->cases) = (struct test_case){
				*phase ? arena_printf(texts, "Phase %s", phase) : "Whole run",
				arena_printf(texts, "%s %s", item->subject, item->name),
				status_of(item), describe(item, texts)
			};
	}
}
