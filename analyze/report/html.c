/* The report as one page that needs no script and fetches nothing. */
#include "analyze/print/markup.h"
#include "analyze/report/overview/overview.h"
#include "analyze/report/svg.h"

#include <math.h>

/* These keep the page small however much was recorded. */
#define ROWS_MOST 300
#define FINDINGS_MOST 100
#define PHASES_MOST 24
#define PLOT_COLUMNS 720
#define PLOT_COLUMNS_IN_ALL 60000

#define FOOTER "<footer>pcap-an " VERSION "</footer></body></html>\n"

static const char style[] = {
#include "analyze/report/style.css.inc"
};

static void put_element(FILE *file, const char *tag, const char *class, const char *text)
{
	if (class)
		fprintf(file, "<%s class=\"%s\">", tag, class);
	else
		fprintf(file, "<%s>", tag);
	markup_text(file, text);
	fprintf(file, "</%s>", tag);
}

static void put_more(FILE *file, size_t count, size_t most)
{
	if (count > most)
		fprintf(file, "<p class=\"note\">And %zu more, in --json.</p>\n", count - most);
}

/* Byte rates of one group share a scale, so that dies or directions can be compared by eye. */
static double top_of(const struct report *report, const struct timeline *timeline)
{
	double high = 0, low = INFINITY;

	for (size_t i = 0; i < report->timelines.count; i++) {
		const struct timeline *other = &report->timelines.items[i];

		if (other != timeline &&
		    (timeline->quantity != AS_BANDWIDTH || other->quantity != AS_BANDWIDTH ||
		     strcmp(other->group, timeline->group)))
			continue;
		high = fmax(high, report_peak(report, other->series));
		for (size_t column = 0; column < HOVER_COLUMNS; column++)
			low = fmin(
				low,
				report_column(report, other->series, column, HOVER_COLUMNS).value);
	}
	return timeline_top(timeline->quantity, low, high);
}

static void put_timeline(FILE *file, const struct report *report, const struct timeline *timeline,
			 int columns)
{
	double top = top_of(report, timeline);

	fputs("<div class=\"lane\"><div>", file);
	put_element(file, "b", NULL, timeline->name);
	fprintf(file, " <small>mean %s, peak %s</small></div>",
		humanize_figure(timeline->quantity, timeline->mean).text,
		humanize_figure(timeline->quantity, report_peak(report, timeline->series)).text);
	svg_timeline(file, report, timeline, top, columns);
	fprintf(file, "<div class=\"scale\"><span>%s</span><span>0</span></div></div>\n",
		top > 0 ? humanize_figure(timeline->quantity, top).text : "");
}

static void put_ruler(FILE *file, const struct report *report,
		      void (*draw)(FILE *, const struct report *))
{
	fputs("<div class=\"lane ruler\">", file);
	draw(file, report);
	fputs("</div>\n", file);
}

static void put_close_up(FILE *file, const struct report *close_up, int columns)
{
	fputs("<div class=\"close-up\">", file);
	for (size_t i = 0; i < close_up->timelines.count; i++)
		put_timeline(file, close_up, &close_up->timelines.items[i], columns / 2);
	put_ruler(file, close_up, svg_axis);
	fputs("</div>", file);
}

static void put_findings(FILE *file, const struct report *report, int columns)
{
	struct buffer checked = { 0 }, unchecked = { 0 };

	fputs("<section><h2>Findings</h2>\n", file);
	for (size_t i = 0; i < MIN(report->findings.count, FINDINGS_MOST); i++) {
		const struct finding *finding = &report->findings.items[i];
		const char *severity = severity_name(finding->severity);

		fprintf(file, "<div class=\"finding %s%s\"><small>%s</small><h3>%s", severity,
			finding->follows ? " follows" : "", severity,
			finding->follows ? "Then: " : "");
		markup_text(file, finding->title);
		fputs("</h3>", file);
		put_element(file, "p", "when",
			    humanize_span(report, finding->t_ns, finding->dt_ns).text);
		put_element(file, "p", NULL, finding->detail);
		if (finding->close_up && finding->close_up->timelines.count)
			put_close_up(file, finding->close_up, columns);
		fputs("</div>\n", file);
	}
	put_more(file, report->findings.count, FINDINGS_MOST);
	humanize_checkups(report, &checked, &unchecked);
	if (checked.size)
		put_element(file, "p", "checked", checked.data);
	if (unchecked.size)
		put_element(file, "p", "checked", unchecked.data);
	fputs("</section>\n", file);
	buffer_free(&checked);
	buffer_free(&unchecked);
}

static void put_timelines(FILE *file, const struct report *report, int columns)
{
	const char *group = "";

	fputs("<section><h2>Timeline</h2>\n", file);
	put_ruler(file, report, svg_axis);
	if (report->marks.count)
		put_ruler(file, report, svg_mark_names);
	for (size_t i = 0; i < report->timelines.count; i++) {
		if (strcmp(group, report->timelines.items[i].group)) {
			group = report->timelines.items[i].group;
			put_element(file, "h3", "group", group);
		}
		put_timeline(file, report, &report->timelines.items[i], columns);
	}
	if (report->timelines.count > 6)
		put_ruler(file, report, svg_axis);
	fputs("<p class=\"note key\"><i class=\"mean\"></i>mean <i class=\"peak\"></i>peak "
	      "<i class=\"gap\"></i>not measured <i class=\"found\"></i>finding "
	      "<i class=\"event\"></i>kernel event</p><p class=\"note\">Point at a timeline to see "
	      "its values. Byte rates of one group share a scale.</p></section>\n",
	      file);
}

static void put_cell(FILE *file, const struct cell *cell, int depth, bool among_figures)
{
	if (cell->quantity == AS_TEXT) {
		if (among_figures)
			fputs("<td class=\"figure\">", file);
		else
			fprintf(file, depth ? "<td class=\"depth%d\">" : "<td>", depth);
		markup_text(file, cell->text ? cell->text : "");
	} else {
		fprintf(file, "<td class=\"figure%s\">%s", isnan(cell->number) ? " unknown" : "",
			humanize_figure(cell->quantity, cell->number).text);
		if (cell->quantity == AS_SHARE && !isnan(cell->number))
			fprintf(file, "<i style=\"--share:%.0f%%\"></i>",
				fmin(cell->number, 1) * 100);
	}
	fputs("</td>", file);
}

static bool holds_figures(const struct section *section, size_t column)
{
	for (size_t r = 0; r < section->rows.count; r++)
		if (section->rows.items[r].cells[column].quantity != AS_TEXT)
			return true;
	return false;
}

static void put_table(FILE *file, const struct section *section, bool all)
{
	bool shown[COLUMNS_MOST] = { 0 }, figures[COLUMNS_MOST] = { 0 };

	fputs("<div class=\"scroll\"><table><tr>", file);
	for (size_t c = 0; column_exists(&section->columns[c]); c++) {
		shown[c] = section_shows(section, c);
		figures[c] = holds_figures(section, c);
		if (shown[c])
			put_element(file, "th", figures[c] ? "figure" : NULL,
				    section->columns[c].title);
	}
	fputs("</tr>\n", file);
	for (size_t r = 0; r < section->rows.count; r++) {
		const struct row *row = &section->rows.items[r];

		if (all ? r >= ROWS_MOST : row->minor)
			continue;
		fputs("<tr>", file);
		for (size_t c = 0; c < COLUMNS_MOST; c++)
			if (shown[c])
				put_cell(file, &row->cells[c], c ? 0 : row->depth, figures[c]);
		fputs("</tr>\n", file);
	}
	fputs("</table></div>\n", file);
}

static void put_section_body(FILE *file, const struct section *section)
{
	size_t minor = 0;
	bool folded;

	for (size_t r = 0; r < section->rows.count; r++)
		minor += section->rows.items[r].minor;
	folded = minor && section->rows.count > 16;
	if (section->rows.count)
		put_table(file, section, !folded);
	if (folded) {
		fprintf(file, "<details><summary>%s %zu rows</summary>",
			section->rows.count > ROWS_MOST ? "The first" : "All",
			MIN(section->rows.count, ROWS_MOST));
		put_table(file, section, true);
		put_more(file, section->rows.count, ROWS_MOST);
		fputs("</details>\n", file);
	}
	if (section->note)
		put_element(file, "p", "note", section->note);
	fputs("</section>\n", file);
}

static void put_facts(FILE *file, const struct report *report)
{
	fputs("<article><header>", file);
	for (size_t i = 0; i < report->facts.count; i++)
		put_element(file, i ? "p" : "h1", NULL, report->facts.items[i]);
	fputs("</header>\n", file);
}

static void put_sections(FILE *file, const struct report *report)
{
	for (const struct section *section = report->sections; section; section = section->next) {
		if (!section->title)
			continue;
		fputs("<section>", file);
		put_element(file, "h2", NULL, section->title);
		put_section_body(file, section);
	}
}

static void put_report(FILE *file, const struct report *report, int columns)
{
	put_facts(file, report);
	put_findings(file, report, columns);
	if (report->timelines.count)
		put_timelines(file, report, columns);
	put_sections(file, report);
	for (size_t i = 0; i < MIN(report->phases.count, PHASES_MOST); i++) {
		const struct phase_section *phase = &report->phases.items[i];

		fputs("<section><h2>Phase ", file);
		markup_text(file, phase->name);
		fputs("</h2>", file);
		put_element(file, "p", "note", humanize_phase(report, phase).text);
		put_section_body(file, &phase->figures);
	}
	put_more(file, report->phases.count, PHASES_MOST);
	fputs("</article>\n", file);
}

static void put_head(FILE *file, const char *title)
{
	fputs("<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
	      "<meta http-equiv=\"Content-Security-Policy\"" HTML_SIGNATURE,
	      file);
	put_element(file, "title", NULL, title);
	fprintf(file, "\n<style>\n%s</style></head><body>\n", style);
}

void render_html(FILE *file, const struct report *report, size_t index, size_t count)
{
	/* Each run gets an equal share of the page's columns. */
	size_t timelines = 1 + count * (report->timelines.count + report->findings.count);

	if (!index)
		put_head(file, report->facts.items[0]);
	put_report(file, report, MIN(MAX(PLOT_COLUMNS_IN_ALL / timelines, 100), PLOT_COLUMNS));
	if (index + 1 == count)
		fputs(FOOTER, file);
}

static void put_rule(FILE *file, const struct rule_findings *rule)
{
	const char *severity = severity_name(rule->severity);
	size_t shown = rule_hosts_shown(rule);
	struct buffer text = { 0 };

	fprintf(file, "<div class=\"finding %s\"><small>%s</small>", severity, severity);
	put_element(file, "h3", NULL, rule_heading(rule).text);
	for (size_t i = 0; i < MIN(rule->hosts.count, ROWS_MOST); i++) {
		if (i == shown)
			fprintf(file, "<details><summary>%zu more host%s</summary>",
				rule->hosts.count - shown, plural(rule->hosts.count - shown));
		buffer_clear(&text);
		rule_describe_host(&text, &rule->hosts.items[i]);
		put_element(file, "p", NULL, buffer_text(&text));
	}
	put_more(file, rule->hosts.count, ROWS_MOST);
	fputs(rule->hosts.count > shown ? "</details></div>\n" : "</div>\n", file);
	buffer_free(&text);
}

void render_html_overview(FILE *file, const struct overview *overview, bool is_last)
{
	put_head(file, overview->page.facts.items[0]);
	put_facts(file, &overview->page);
	fputs("<section><h2>Findings by rule, with the worst hosts</h2>\n", file);
	for (size_t i = 0; i < overview->rules.count; i++)
		put_rule(file, &overview->rules.items[i]);
	if (!overview->rules.count)
		put_element(file, "p", "checked", NO_FINDINGS);
	fputs("</section>\n", file);
	put_sections(file, &overview->page);
	fputs(is_last ? "</article>\n" FOOTER : "</article>\n", file);
}
