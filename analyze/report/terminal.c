/* The report for a terminal or a pipe: only what matters most, within the width. */
#include "analyze/print/text.h"
#include "analyze/report/humanize.h"
#include "format/base/escape.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define WIDTH_DEFAULT 80
#define WIDTH_LEAST 40
#define WIDTH_MOST 120
#define PHASES_MOST 4
#define PEAK_WIDTH 9  /* 1.00 GB/s */
#define NAME_LEAST 20 /* a table drops columns rather than cut its names shorter */

#define PLAIN ""
#define BOLD "1"
#define DIM "2"
#define ALERT "1;33"
#define CHART "36"

struct screen {
	const struct report *report;
	size_t width;
	bool colour;
	size_t owed; /* blanks, printed only if something follows them */
	struct buffer safe;
};

static size_t terminal_width(void)
{
	const char *columns = getenv("COLUMNS");
	struct winsize size;
	uint64_t width;

	if (!columns || span_to_u64(span_of(columns), 10, &width) < 0 || !width) {
		bool known = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col;

		width = known ? size.ws_col : WIDTH_DEFAULT;
	}
	return MIN(MAX(width, WIDTH_LEAST), WIDTH_MOST);
}

static bool wants_colour(void)
{
	const char *no_color = getenv("NO_COLOR"), *term = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(no_color && *no_color) && term && strcmp(term, "dumb");
}

static void put(struct screen *screen, const char *style, struct span text)
{
	if (!text.size)
		return;
	printf("%*s", (int)screen->owed, "");
	screen->owed = 0;
	if (screen->colour && *style)
		printf("\033[%sm%.*s\033[0m", style, SPAN_ARGS(text));
	else
		printf("%.*s", SPAN_ARGS(text));
}

static void end_line(struct screen *screen)
{
	screen->owed = 0;
	putchar('\n');
}

/* Valid until the next call. */
static struct span safe(struct screen *screen, const char *text)
{
	buffer_clear(&screen->safe);
	escape_terminal(&screen->safe, span_of(text));
	return buffer_span(&screen->safe);
}

/* Removes from @text, and returns, as many characters as fit in @width. */
static struct span take_start(struct span *text, size_t width)
{
	struct span start = { text->data, 0 };

	while (text->size) {
		uint32_t code;
		struct span character = { text->data, utf8_decode(*text, &code) };

		if (!character.size || text_width(character) > width)
			break;
		width -= text_width(character);
		start.size += character.size;
		span_skip(text, character.size);
	}
	return start;
}

/* Fills exactly @width. A long path loses its folders first; then any name loses its middle. */
static void put_field(struct screen *screen, const char *style, const char *words, size_t width,
		      bool right)
{
	struct span text = safe(screen, words), start;
	size_t needed = text_width(text);
	const char *leaf = strrchr(buffer_text(&screen->safe), '/');

	if (needed > width && *words == '/' && leaf > text.data) {
		put(screen, style, span_of("…"));
		text = span_of(leaf);
		needed = text_width(text);
		width--;
	}
	if (needed <= width) {
		screen->owed += right ? width - needed : 0;
		put(screen, style, text);
		screen->owed += right ? 0 : width - needed;
		return;
	}
	start = take_start(&text, width / 2);
	width -= text_width(start) + 1;
	needed = text_width(text);
	take_start(&text, needed - width);
	if (text_width(text) > width)
		take_start(&text, 2);
	put(screen, style, start);
	put(screen, style, span_of("…"));
	put(screen, style, text);
	screen->owed += width - text_width(text);
}

/* Where to end a line that starts @text: at a blank, but not between a number and its unit. */
static size_t line_size(struct span text, size_t width)
{
	struct span rest = text;
	size_t size = take_start(&rest, width).size;

	for (size_t i = size; rest.size && i > 0; i--)
		if (text.data[i] == ' ' && (text.data[i - 1] < '0' || text.data[i - 1] > '9'))
			return i;
	return size;
}

/* The first line continues one that already holds @indent columns. */
static void put_wrapped(struct screen *screen, const char *style, size_t indent, const char *words)
{
	struct span text = safe(screen, words);

	do {
		struct span line = { text.data, line_size(text, screen->width - indent) };

		put(screen, style, line);
		end_line(screen);
		span_skip(&text, line.size);
		span_eat(&text, " ");
		screen->owed = text.size ? indent : 0;
	} while (text.size);
}

static void put_paragraph(struct screen *screen, const char *style, size_t indent, const char *text)
{
	screen->owed = indent;
	put_wrapped(screen, style, indent, text);
}

static void put_heading(struct screen *screen, const char *title)
{
	end_line(screen);
	put_paragraph(screen, BOLD, 0, title);
}

static void put_more(struct screen *screen, size_t count)
{
	struct phrase line;

	snprintf(line.text, sizeof(line.text), "and %zu more, in --html and --json", count);
	if (count)
		put_paragraph(screen, DIM, 2, line.text);
}

static void put_findings(struct screen *screen)
{
	static const char *const signs[] = { [SEVERITY_FAULT] = "! ",
					     [SEVERITY_LIMIT] = "! ",
					     [SEVERITY_NOTE] = "- ",
					     [SEVERITY_UNKNOWN] = "? " };
	const struct report *report = screen->report;
	struct buffer text = { 0 };
	size_t hidden = 0;

	put_heading(screen, "Findings");
	if (!report->findings.count)
		put_paragraph(screen, PLAIN, 2, "Nothing stands out.");
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = &report->findings.items[i];

		hidden += finding->minor;
		if (finding->minor)
			continue;
		put(screen, ALERT, span_of(signs[finding->severity]));
		put_wrapped(screen, BOLD, 2, finding->title);
		buffer_clear(&text);
		buffer_printf(&text, "%s: %s",
			      humanize_span(report, finding->t_ns, finding->dt_ns).text,
			      finding->detail);
		put_paragraph(screen, PLAIN, 2, buffer_text(&text));
	}
	put_more(screen, hidden);
	buffer_free(&text);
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
			size_t width =
				text_width(safe(screen, cell_text(&row->cells[c], &storage)));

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
		put_field(screen, style, cell_text(&row->cells[c], &storage),
			  layout->widths[c] - indent, layout->right[c]);
	}
	end_line(screen);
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
		put_paragraph(screen, DIM, 2, section->note);
}

/* Whether a finding starts in this column and is too short to show in the column's mean. */
static bool hides_finding(const struct report *report, const struct series *series, int64_t t_ns,
			  int64_t column_ns)
{
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = &report->findings.items[i];

		if (finding->evidence.series == series && finding->dt_ns < column_ns &&
		    finding->t_ns >= t_ns && finding->t_ns < t_ns + column_ns)
			return true;
	}
	return false;
}

/* Draws each column's mean, and returns whether any column is a gap. */
static bool put_bars(struct screen *screen, const struct timeline *timeline, size_t count)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇" };
	const struct window *window = &screen->report->window;
	int64_t column_ns = (window->to_ns - window->from_ns) / (int64_t)count;
	double top = timeline->quantity == AS_SHARE, means[WIDTH_MOST];
	struct buffer line = { 0 };
	bool gaps = false;

	for (size_t i = 0; i < count; i++) {
		struct point column = report_column(screen->report, timeline->series, i, count);

		means[i] = column.dt_ns > column_ns / 2 ? column.value : NAN;
		if (isnan(means[i]) && timeline->series->transient &&
		    !series_surrounds(timeline->series, column.t_ns, column.t_ns + column_ns))
			means[i] = fmax(column.value, 0);
		if (timeline->quantity != AS_SHARE)
			top = fmax(top, column.value);
	}
	for (size_t i = 0; i < count; i++) {
		const char *bar = isnan(means[i]) ? "·" : "_";

		if (means[i] > 0)
			bar = bars[MAX(lround(fmin(means[i] / top, 1) * 7), 1) - 1];
		if (hides_finding(screen->report, timeline->series,
				  window->from_ns + (int64_t)i * column_ns, column_ns))
			bar = "!";
		gaps |= isnan(means[i]);
		buffer_printf(&line, "%s", bar);
	}
	put(screen, CHART, buffer_span(&line));
	screen->owed = 1;
	put_field(screen, PLAIN,
		  humanize_figure(timeline->quantity, series_peak(timeline->series)).text,
		  PEAK_WIDTH, true);
	end_line(screen);
	buffer_free(&line);
	return gaps;
}

static void put_ends(struct screen *screen, size_t indent, size_t count, const char *left,
		     const char *right)
{
	size_t used = strlen(left) + strlen(right);

	if (!used || used >= count)
		return;
	screen->owed = indent;
	put(screen, DIM, span_of(left));
	screen->owed = count - used;
	put(screen, DIM, span_of(right));
	end_line(screen);
}

static void put_marks(struct screen *screen, size_t name_width, size_t count)
{
	const struct report *report = screen->report;
	double span_ns = report->window.to_ns - report->window.from_ns;
	size_t next = 0;

	screen->owed = 2;
	put_field(screen, DIM, "marks", name_width + 1, false);
	for (size_t i = 0; i < report->marks.count; i++) {
		size_t at =
			(report->marks.items[i].t_ns - report->window.from_ns) / span_ns * count;

		if (at < next)
			continue;
		screen->owed += at - next;
		put(screen, DIM, span_of("^"));
		next = at + 1;
	}
	end_line(screen);
}

static void put_timelines(struct screen *screen)
{
	const struct report *report = screen->report;
	const struct window *window = &report->window;
	size_t name_width = strlen("marks"), count;
	bool gaps = false;

	for (size_t i = 0; i < report->timelines.count; i++)
		if (!report->timelines.items[i].minor)
			name_width = MAX(name_width,
					 text_width(safe(screen, report->timelines.items[i].name)));
	name_width = MIN(name_width, screen->width / 3);
	count = screen->width - name_width - 4 - PEAK_WIDTH;
	end_line(screen);
	put_field(screen, BOLD, "Timeline", screen->width - PEAK_WIDTH, false);
	put_field(screen, DIM, "Peak", PEAK_WIDTH, true);
	end_line(screen);
	for (size_t i = 0; i < report->timelines.count; i++) {
		if (report->timelines.items[i].minor)
			continue;
		screen->owed = 2;
		put_field(screen, PLAIN, report->timelines.items[i].name, name_width, false);
		screen->owed++;
		gaps |= put_bars(screen, &report->timelines.items[i], count);
	}
	if (report->marks.count)
		put_marks(screen, name_width, count);
	put_ends(screen, name_width + 3, count, humanize_offset(window->from_ns).text,
		 humanize_offset(window->to_ns).text);
	put_ends(screen, name_width + 3, count, humanize_clock(report, window->from_ns).text,
		 humanize_clock(report, window->to_ns).text);
	if (gaps)
		put_paragraph(screen, DIM, name_width + 3, "· not measured");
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
		end_line(screen);
		put_paragraph(screen, DIM, 0, buffer_text(&title));
	}
	buffer_free(&title);
}

void render_terminal(const struct report *report, bool first)
{
	struct screen screen = { report, terminal_width(), wants_colour() };

	if (!first) {
		end_line(&screen);
		for (size_t i = 0; i < screen.width; i++)
			fputs("─", stdout);
		end_line(&screen);
	}
	for (size_t i = 0; i < report->facts.count; i++)
		put_paragraph(&screen, i ? PLAIN : BOLD, 0, report->facts.items[i]);
	put_findings(&screen);
	if (report->timelines.count)
		put_timelines(&screen);
	for (const struct section *section = report->sections; section; section = section->next) {
		put_heading(&screen, section->title);
		put_more(&screen, put_table(&screen, section));
		put_note(&screen, section);
	}
	put_phases(&screen);
	buffer_free(&screen.safe);
}
