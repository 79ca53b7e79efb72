#include "analyze/report/terminal/timelines.h"

#include "analyze/print/text.h"
#include "analyze/report/humanize.h"

#include <math.h>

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
static bool put_bars(struct screen *screen, const struct report *report,
		     const struct timeline *timeline, size_t count)
{
	const struct window *window = &report->window;
	int64_t column_ns = (window->to_ns - window->from_ns) / (int64_t)count;
	double top = 0, low = INFINITY, means[WIDTH_MOST];
	struct buffer line = { 0 };
	bool gaps = false;

	for (size_t i = 0; i < count; i++) {
		struct point column = report_column(report, timeline->series, i, count);

		means[i] = column.dt_ns > column_ns / 2 ? column.value : NAN;
		if (isnan(means[i]) && timeline->series->transient &&
		    !series_surrounds(timeline->series, column.t_ns, column.t_ns + column_ns))
			means[i] = fmax(column.value, 0);
		top = fmax(top, column.value);
		low = fmin(low, means[i]);
	}
	top = timeline_top(timeline->quantity, low, top);
	for (size_t i = 0; i < count; i++) {
		const char *bar = humanize_bar(means[i], top);

		if (hides_finding(report, timeline->series,
				  window->from_ns + (int64_t)i * column_ns, column_ns))
			bar = "!";
		gaps |= isnan(means[i]);
		buffer_printf(&line, "%s", bar);
	}
	screen_put(screen, CHART, buffer_span(&line));
	screen->owed = 1;
	screen_field(
		screen, PLAIN,
		humanize_figure(timeline->quantity, report_peak(report, timeline->series)).text,
		PEAK_WIDTH, true);
	screen_end_line(screen);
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
	screen_put(screen, DIM, span_of(left));
	screen->owed = count - used;
	screen_put(screen, DIM, span_of(right));
	screen_end_line(screen);
}

/* How the width of a line is shared. */
struct lanes {
	size_t indent, name_width, count;
};

/* A line with @sign at the time of each mark. */
static void put_signs(struct screen *screen, const struct window *window, struct lanes lanes,
		      const char *name, const char *sign, const struct report_mark *marks,
		      size_t count)
{
	double span_ns = window->to_ns - window->from_ns;
	size_t next = 0;

	if (!count)
		return;
	screen->owed = lanes.indent;
	screen_field(screen, DIM, name, lanes.name_width + 1, false);
	for (size_t i = 0; i < count; i++) {
		size_t at = MAX(marks[i].t_ns - window->from_ns, 0) / span_ns * lanes.count;

		at = MIN(at, lanes.count - 1);
		if (at < next)
			continue;
		screen->owed += at - next;
		screen_put(screen, DIM, span_of(sign));
		next = at + 1;
	}
	screen_end_line(screen);
}

void terminal_put_timelines(struct screen *screen, const struct report *report, size_t indent)
{
	const struct window *window = &report->window;
	struct lanes lanes = { indent, strlen(report->events.count ? "kernel" : "marks") };
	size_t bars_at;
	bool gaps = false;

	for (size_t i = 0; i < report->timelines.count; i++)
		if (!report->timelines.items[i].minor)
			lanes.name_width = MAX(
				lanes.name_width,
				text_width(screen_safe(screen, report->timelines.items[i].name)));
	lanes.name_width = MIN(lanes.name_width, screen->width / 3);
	bars_at = indent + lanes.name_width + 1;
	lanes.count = screen->width - bars_at - 1 - PEAK_WIDTH;
	for (size_t i = 0; i < report->timelines.count; i++) {
		if (report->timelines.items[i].minor)
			continue;
		screen->owed = indent;
		screen_field(screen, PLAIN, report->timelines.items[i].name, lanes.name_width,
			     false);
		screen->owed++;
		gaps |= put_bars(screen, report, &report->timelines.items[i], lanes.count);
	}
	put_signs(screen, window, lanes, "kernel", "x", report->events.items, report->events.count);
	put_signs(screen, window, lanes, "marks", "^", report->marks.items, report->marks.count);
	put_ends(screen, bars_at, lanes.count, humanize_offset(window->from_ns).text,
		 humanize_offset(window->to_ns).text);
	/* A close-up's finding has just given the time of day. */
	if (report != screen->report)
		return;
	put_ends(screen, bars_at, lanes.count, humanize_clock(report, window->from_ns).text,
		 humanize_clock(report, window->to_ns).text);
	if (gaps)
		screen_paragraph(screen, DIM, bars_at, "· not measured");
}
