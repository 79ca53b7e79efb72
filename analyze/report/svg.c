/* Colours are also given as attributes, for the viewers that strip style sheets. */
#include "analyze/report/svg.h"

#include "analyze/print/markup.h"
#include "analyze/report/humanize.h"

#include <math.h>

#define HEIGHT 100
#define TICKS_MOST 7
/* Ticks that count seconds after the first hour have long labels, such as "21 h 59 min 30 s". */
#define LONG_TICKS_MOST 4

/* From 0 at the left edge to 1 at the right. */
static double position(const struct report *report, int64_t t_ns)
{
	const struct window *window = &report->window;

	return fmin(fmax((double)(t_ns - window->from_ns) / (window->to_ns - window->from_ns), 0),
		    1);
}

/* The round step that gives at most TICKS_MOST ticks. */
static int64_t tick_step(const struct window *window)
{
	static const int64_t steps_ms[] = {
		1,	2,	5,	 10,	  20,	   50,	     100,      200,	 500,
		1000,	2000,	5000,	 10000,	  15000,   30000,    60000,    120000,	 300000,
		600000, 900000, 1800000, 3600000, 7200000, 14400000, 21600000, 43200000,
	};
	int64_t least_ns = (window->to_ns - window->from_ns) / TICKS_MOST;

	if (window->to_ns > NS_PER_HOUR && least_ns < NS_PER_MINUTE)
		least_ns = (window->to_ns - window->from_ns) / LONG_TICKS_MOST;
	for (size_t i = 0; i < COUNT_OF(steps_ms); i++)
		if (steps_ms[i] * NS_PER_MS > least_ns)
			return steps_ms[i] * NS_PER_MS;
	return (least_ns / NS_PER_DAY + 1) * NS_PER_DAY;
}

/* Fills @ticks and returns their number. */
static size_t find_ticks(const struct window *window, int64_t ticks[TICKS_MOST + 1])
{
	int64_t step = tick_step(window);
	size_t count = 0;

	for (int64_t n = window->from_ns / step; n <= window->to_ns / step; n++)
		if (n * step >= window->from_ns && count <= TICKS_MOST)
			ticks[count++] = n * step;
	return count;
}

void svg_axis(FILE *file, const struct report *report)
{
	int64_t ticks[TICKS_MOST + 1];
	size_t count = find_ticks(&report->window, ticks);
	bool hours = tick_step(&report->window) >= NS_PER_HOUR;

	fprintf(file, "<svg class=\"axis\" width=\"100%%\" height=\"%d\">",
		report->clocks.count ? 32 : 18);
	for (size_t i = 0; i < count; i++) {
		double at = position(report, ticks[i]);
		const char *anchor = at < 0.08 ? "start" : at > 0.92 ? "end" : "middle";

		fprintf(file, "<g text-anchor=\"%s\"><text x=\"%.2f%%\" y=\"13\">%s</text>", anchor,
			at * 100, humanize_offset(ticks[i]).text);
		fprintf(file, "<text class=\"wall\" x=\"%.2f%%\" y=\"28\">%s</text></g>", at * 100,
			humanize_wall(report, ticks[i], hours ? "%m-%d %R" : "%T").text);
	}
	fputs("</svg>", file);
}

/* Each name is clipped at the next mark, and left out if that leaves it no room. */
void svg_mark_names(FILE *file, const struct report *report)
{
	fputs("<svg class=\"names\" width=\"100%\" height=\"18\">", file);
	for (size_t i = 0; i < report->marks.count; i++) {
		double at = position(report, report->marks.items[i].t_ns);
		double next = i + 1 < report->marks.count
				      ? position(report, report->marks.items[i + 1].t_ns)
				      : 1;

		if (next - at < 0.02)
			continue;
		fprintf(file, "<svg x=\"%.2f%%\" width=\"%.2f%%\"><text x=\"4\" y=\"13\">",
			at * 100, (next - at) * 100 - 0.5);
		markup_text(file, report->marks.items[i].name);
		fputs("</text><path class=\"mark\" stroke=\"#888\" d=\"M.5 2V18\"/></svg>", file);
	}
	fputs("</svg>", file);
}

static void put_area(FILE *file, const struct report *report, const struct series *series,
		     double top, int columns, bool peaks)
{
	int last = HEIGHT;

	fprintf(file, "<path class=\"%s\" fill=\"%s\" d=\"M0 %d", peaks ? "peak" : "mean",
		peaks ? "#b5cdea" : "#3572b8", HEIGHT);
	for (int x = 0; x < columns; x++) {
		struct point column = report_column(report, series, x, columns);
		double value = peaks ? column.peak : column.value;
		int y = HEIGHT;

		/* The least activity stays visible. */
		if (value > 0)
			y -= MAX(lround(fmin(value / top, 1) * HEIGHT), 2);
		if (y != last)
			fprintf(file, "H%dV%d", x, y);
		last = y;
	}
	fprintf(file, "H%dV%dZ\"/>", columns, HEIGHT);
}

/* A gap is at least a column wide and lies over the rest, so that thinning cannot hide it. */
static void put_gaps(FILE *file, const struct report *report, const struct series *series,
		     int columns)
{
	int64_t reached_ns = report->window.from_ns;
	int drawn = 0;

	for (size_t i = 0; i <= series->count; i++) {
		int64_t next_ns = i < series->count ? series->items[i].t_ns : report->window.to_ns;
		int from = lround(position(report, reached_ns) * columns);
		int to = lround(position(report, next_ns) * columns);
		bool inside = i && i < series->count;

		/* At the ends, a sliver is only the window's edge falling between two samples. */
		if (inside && next_ns > reached_ns)
			to = MAX(to, from + 1);
		from = MAX(from, drawn);
		if (to > from && (inside || (!series->transient &&
					     next_ns - reached_ns > report->interval_ns))) {
			fprintf(file, "%sM%d 0H%dV%dH%dZ",
				drawn ? ""
				      : "<path class=\"gap\" fill=\"#ccc\" opacity=\".8\" d=\"",
				from, to, HEIGHT, from);
			drawn = to;
		}
		if (i < series->count)
			reached_ns = series->items[i].t_ns + series->items[i].dt_ns;
	}
	if (drawn)
		fputs("\"><title>Not measured</title></path>", file);
}

static void put_occurrence(FILE *file, double from, double to, const char *title)
{
	fprintf(file, "<rect class=\"found\" fill=\"#d97706\" x=\"%.1f\" y=\"-14\"", from);
	fprintf(file, " width=\"%.1f\" height=\"9\"><title>", fmax(to - from, 2));
	markup_text(file, title);
	fputs("</title></rect>", file);
}

/* Marks every time at which a finding happened. Times too close to tell apart share a mark. */
static void put_occurrences(FILE *file, const struct report *report, const struct finding *finding,
			    int columns)
{
	const struct point once = { finding->t_ns, finding->dt_ns };
	const struct series *all = finding->occurrences;
	double from = NAN, to = NAN;

	for (size_t i = 0; i < (all ? all->count : 1); i++) {
		const struct point *time = all ? &all->items[i] : &once;
		double start = position(report, time->t_ns) * columns;

		if (time->t_ns > report->window.to_ns ||
		    time->t_ns + time->dt_ns < report->window.from_ns)
			continue;
		if (start > to + 2)
			put_occurrence(file, from, to, finding->title);
		if (!(start <= to + 2))
			from = start;
		to = position(report, time->t_ns + time->dt_ns) * columns;
	}
	if (!isnan(from))
		put_occurrence(file, from, to, finding->title);
}

/* Invisible boxes whose titles a browser shows on hover, which takes no script. */
static void put_values(FILE *file, const struct report *report, const struct timeline *timeline,
		       int columns)
{
	int count = MIN(HOVER_COLUMNS, columns / 8);

	fputs("<g class=\"values\" fill=\"none\">", file);
	for (int i = 0; i < count; i++) {
		struct point column = report_column(report, timeline->series, i, count);

		if (isnan(column.value))
			continue;
		fprintf(file,
			"<rect x=\"%.1f\" width=\"%.1f\" height=\"%d\">"
			"<title>%s: mean %s, peak %s</title></rect>",
			(double)columns * i / count, (double)columns / count, HEIGHT,
			humanize_span(report, column.t_ns, 0).text,
			humanize_figure(timeline->quantity, column.value).text,
			humanize_figure(timeline->quantity, column.peak).text);
	}
	fputs("</g>", file);
}

/* Of events that crowd each other only the first is drawn. */
static void put_events(FILE *file, const struct report *report, int columns)
{
	double last = -INFINITY;

	for (size_t i = 0; i < report->events.count; i++) {
		const struct report_mark *event = &report->events.items[i];
		double x = position(report, event->t_ns) * columns;

		if (x < last + columns / 100.0)
			continue;
		fprintf(file,
			"<path class=\"event\" stroke=\"#c81e1e\" d=\"M%.1f -16V%d\"><title>%s: ",
			x, HEIGHT, humanize_span(report, event->t_ns, 0).text);
		markup_text(file, event->name);
		fputs("</title></path>", file);
		last = x;
	}
}

static void put_lines(FILE *file, const struct report *report, int columns)
{
	int64_t ticks[TICKS_MOST + 1];
	size_t count = find_ticks(&report->window, ticks);
	long last = -1;

	fputs("<path class=\"grid\" d=\"", file);
	for (size_t i = 0; i < count; i++)
		fprintf(file, "M%.1f 0V%d", position(report, ticks[i]) * columns, HEIGHT);
	fputs("\"/>", file);
	if (!report->marks.count)
		return;
	fputs("<path class=\"mark\" stroke=\"#888\" d=\"", file);
	for (size_t i = 0; i < report->marks.count; i++) {
		double x = position(report, report->marks.items[i].t_ns) * columns;

		/* Marks that crowd each other would paint over the picture. */
		if (last < 0 || lround(x) > last + columns / 100) {
			fprintf(file, "M%.1f -16V%d", x, HEIGHT);
			last = lround(x);
		}
	}
	fputs("\"/>", file);
}

void svg_timeline(FILE *file, const struct report *report, const struct timeline *timeline,
		  double top, int columns)
{
	const struct series *series = timeline->series;

	fprintf(file,
		"<svg class=\"plot\" width=\"100%%\" height=\"46\" viewBox=\"0 -16 %d %d\""
		" preserveAspectRatio=\"none\" role=\"img\" aria-label=\"timeline\">"
		"<rect class=\"ground\" fill=\"none\" width=\"%d\" height=\"%d\"/>",
		columns, HEIGHT + 16, columns, HEIGHT);
	put_area(file, report, series, top, columns, true);
	put_area(file, report, series, top, columns, false);
	put_lines(file, report, columns);
	put_values(file, report, timeline, columns);
	put_gaps(file, report, series, columns);
	put_events(file, report, columns);
	for (size_t i = 0; i < report->findings.count; i++)
		if (report->findings.items[i].evidence.series == series)
			put_occurrences(file, report, &report->findings.items[i], columns);
	fputs("</svg>", file);
}
