/* The report for a terminal or a pipe: only what matters most, within the width. */
#include "analyze/print/text.h"
#include "analyze/report/overview/overview.h"
#include "analyze/report/terminal/timelines.h"

#define PHASES_MOST 4
#define NAME_LEAST 20 /* a table drops columns rather than cut its names shorter */

static void put_heading(struct screen *screen, const char *title)
{
	screen_end_line(screen);
	screen_paragraph(screen, BOLD, 0, title);
}

static void put_more(struct screen *screen, size_t count)
{
	struct phrase line;

	snprintf(line.text, sizeof(line.text), "and %zu more, in --html and --json", count);
	if (count)
		screen_paragraph(screen, DIM, 2, line.text);
}

struct table_layout {
	size_t widths[COLUMNS_MOST]; /* 0 for a column that is not shown */
	bool right[COLUMNS_MOST];
	size_t indent; /* of the deepest row of a tree */
	size_t first_figure;
};

static const char *cell_text(const struct cell *cell, struct label *storage)
{
	if (cell->quantity == AS_TEXT)
		return cell->text ? cell->text : "";
	*storage = humanize_figure(cell->quantity, cell->number);
	return storage->text;
}

/* How wide the table is with its names as they are, or cut to the least that is of use. */
static size_t table_width(const struct table_layout *layout, bool cut)
{
	size_t total = 0;

	for (size_t c = 0; c < COLUMNS_MOST; c++) {
		size_t least = NAME_LEAST + (c ? 0 : layout->indent), width = layout->widths[c];

		if (width)
			total += 2 + (cut && !layout->right[c] ? MIN(width, least) : width);
	}
	return total;
}

/* Drops columns from the right, though never the first figure, and shortens the widest names. */
static void squeeze(struct table_layout *layout, size_t room)
{
	for (size_t c = COLUMNS_MOST - 1; c > layout->first_figure; c--)
		if (table_width(layout, true) > room)
			layout->widths[c] = 0;
	while (table_width(layout, false) > room) {
		size_t widest = 0;

		for (size_t c = 0; c < COLUMNS_MOST; c++)
			if (!layout->right[c] && layout->widths[c] > layout->widths[widest])
				widest = c;
		if (layout->widths[widest] <= layout->indent + 2)
			return;
		layout->widths[widest]--;
	}
}

static struct table_layout lay_out(struct screen *screen, const struct section *section)
{
	struct table_layout layout = { 0 };
	struct label storage;

	for (size_t c = 0; column_exists(&section->columns[c]); c++) {
		if (!section_shows(section, c))
			continue;
		layout.widths[c] = strlen(section->columns[c].title);
		for (size_t r = 0; r < section->rows.count; r++) {
			const struct row *row = &section->rows.items[r];
			size_t width = text_width(
				screen_safe(screen, cell_text(&row->cells[c], &storage)));

			width += c ? 0 : 2 * row->depth;
			if (!row->minor)
				layout.widths[c] = MAX(layout.widths[c], MIN(width, screen->width));
			layout.indent = MAX(layout.indent, 2 * (size_t)row->depth);
			layout.right[c] |= row->cells[c].quantity != AS_TEXT;
			if (!layout.first_figure && row->cells[c].quantity > AS_COUNT)
				layout.first_figure = c;
		}
	}
	squeeze(&layout, screen->width);
	return layout;
}

static void put_row(struct screen *screen, const struct table_layout *layout, const struct row *row,
		    const char *style)
{
	struct label storage;

	for (size_t c = 0; c < COLUMNS_MOST; c++) {
		size_t indent = c ? 0 : 2 * row->depth;

		if (!layout->widths[c])
			continue;
		screen->owed += 2 + indent;
		screen_field(screen, style, cell_text(&row->cells[c], &storage),
			     layout->widths[c] - indent, layout->right[c]);
	}
	screen_end_line(screen);
}

/* Returns how many rows it left out. */
static size_t put_table(struct screen *screen, const struct section *section)
{
	struct table_layout layout = lay_out(screen, section);
	struct row header = { 0 };
	size_t hidden = 0;

	for (size_t c = 0; column_exists(&section->columns[c]); c++)
		header.cells[c] = CELL_TEXT(section->columns[c].title);
	if (section->rows.count)
		put_row(screen, &layout, &header, DIM);
	for (size_t r = 0; r < section->rows.count; r++) {
		hidden += section->rows.items[r].minor;
		if (!section->rows.items[r].minor)
			put_row(screen, &layout, &section->rows.items[r], PLAIN);
	}
	return hidden;
}

static void put_note(struct screen *screen, const struct section *section)
{
	if (section->note)
		screen_paragraph(screen, DIM, 2, section->note);
}

static void put_sign(struct screen *screen, enum severity severity)
{
	static const char *const signs[] = { [SEVERITY_FAULT] = "! ",
					     [SEVERITY_LIMIT] = "! ",
					     [SEVERITY_NOTE] = "- ",
					     [SEVERITY_UNKNOWN] = "? " };

	screen_put(screen, ALERT, span_of(signs[severity]));
}

static void put_finding(struct screen *screen, const struct finding *finding)
{
	struct buffer text = { 0 };

	put_sign(screen, finding->severity);
	buffer_printf(&text, "%s%s", finding->follows ? "Then: " : "", finding->title);
	screen_wrapped(screen, BOLD, 2, buffer_text(&text));
	buffer_clear(&text);
	buffer_printf(&text, "%s: %s",
		      humanize_span(screen->report, finding->t_ns, finding->dt_ns).text,
		      finding->detail);
	screen_paragraph(screen, PLAIN, 2, buffer_text(&text));
	if (finding->close_up && finding->close_up->timelines.count)
		terminal_put_timelines(screen, finding->close_up, 4);
	buffer_free(&text);
}

static void put_findings(struct screen *screen)
{
	const struct report *report = screen->report;
	struct buffer checked = { 0 }, unchecked = { 0 };
	size_t hidden = 0;

	put_heading(screen, "Findings");
	for (size_t i = 0; i < report->findings.count; i++) {
		hidden += report->findings.items[i].minor;
		if (!report->findings.items[i].minor)
			put_finding(screen, &report->findings.items[i]);
	}
	put_more(screen, hidden);
	humanize_checkups(report, &checked, &unchecked);
	if (checked.size)
		screen_paragraph(screen, PLAIN, 2, checked.data);
	if (unchecked.size)
		screen_paragraph(screen, PLAIN, 2, unchecked.data);
	buffer_free(&checked);
	buffer_free(&unchecked);
}

static void put_phases(struct screen *screen)
{
	const struct report *report = screen->report;
	size_t shown = MIN(report->phases.count, PHASES_MOST);
	struct buffer title = { 0 };

	for (size_t i = 0; i < shown; i++) {
		const struct phase_section *phase = &report->phases.items[i];

		buffer_clear(&title);
		buffer_printf(&title, "Phase %s: %s", phase->name,
			      humanize_phase(report, phase).text);
		put_heading(screen, buffer_text(&title));
		put_table(screen, &phase->figures);
		put_note(screen, &phase->figures);
	}
	if (shown < report->phases.count) {
		buffer_clear(&title);
		buffer_printf(&title, "And %zu more phase%s, in --html and --json",
			      report->phases.count - shown, plural(report->phases.count - shown));
		screen_end_line(screen);
		screen_paragraph(screen, DIM, 0, buffer_text(&title));
	}
	buffer_free(&title);
}

static void put_facts(struct screen *screen)
{
	for (size_t i = 0; i < screen->report->facts.count; i++)
		screen_paragraph(screen, i ? PLAIN : BOLD, 0, screen->report->facts.items[i]);
}

static void put_sections(struct screen *screen)
{
	for (const struct section *section = screen->report->sections; section;
	     section = section->next) {
		if (!section->title)
			continue;
		put_heading(screen, section->title);
		put_more(screen, put_table(screen, section));
		put_note(screen, section);
	}
}

void render_terminal(const struct report *report, bool first)
{
	struct screen screen = screen_start(report);

	if (!first) {
		screen_end_line(&screen);
		for (size_t i = 0; i < screen.width; i++)
			fputs("─", stdout);
		screen_end_line(&screen);
	}
	put_facts(&screen);
	put_findings(&screen);
	if (report->timelines.count) {
		screen_end_line(&screen);
		screen_field(&screen, BOLD, "Timeline", screen.width - PEAK_WIDTH, false);
		screen_field(&screen, DIM, "Peak", PEAK_WIDTH, true);
		screen_end_line(&screen);
		terminal_put_timelines(&screen, report, 2);
	}
	put_sections(&screen);
	put_phases(&screen);
	buffer_free(&screen.safe);
}

static void put_rule(struct screen *screen, const struct rule_findings *rule)
{
	struct buffer text = { 0 };

	put_sign(screen, rule->severity);
	screen_wrapped(screen, BOLD, 2, rule_heading(rule).text);
	for (size_t i = 0; i < rule_hosts_shown(rule); i++) {
		buffer_clear(&text);
		rule_describe_host(&text, &rule->hosts.items[i]);
		screen->owed = 2;
		screen_wrapped(screen, PLAIN, 4, buffer_text(&text));
	}
	buffer_free(&text);
}

void render_terminal_overview(const struct overview *overview)
{
	struct screen screen = screen_start(&overview->page);

	put_facts(&screen);
	put_heading(&screen, "Findings by rule, with the worst hosts");
	for (size_t i = 0; i < overview->rules.count; i++)
		put_rule(&screen, &overview->rules.items[i]);
	if (!overview->rules.count)
		screen_paragraph(&screen, PLAIN, 2, NO_FINDINGS);
	put_sections(&screen);
	buffer_free(&screen.safe);
}
