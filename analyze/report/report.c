#include "analyze/report/report.h"

#include <stdlib.h>

const char *severity_name(enum severity severity)
{
	static const char *const names[] = {
		[SEVERITY_FAULT] = "fault",
		[SEVERITY_LIMIT] = "limit",
		[SEVERITY_NOTE] = "note",
		[SEVERITY_UNKNOWN] = "unknown",
	};

	return names[severity];
}

struct series *report_series(struct report *report)
{
	struct series *series = arena_alloc(&report->arena, sizeof(*series));

	*APPEND(report->series) = series;
	return series;
}

struct section *report_section(struct report *report, const char *key, const char *title,
			       const struct column *columns)
{
	struct section **end = &report->sections;

	while (*end)
		end = &(*end)->next;
	*end = arena_alloc(&report->arena, sizeof(**end));
	**end = (struct section){ .key = key, .title = title, .columns = columns };
	return *end;
}

void section_add(struct section *section, struct row row)
{
	*APPEND(section->rows) = row;
}

bool section_shows(const struct section *section, size_t column)
{
	for (size_t i = 0; section->columns[column].title && i < section->rows.count; i++) {
		const struct cell *cell = &section->rows.items[i].cells[column];

		if (cell->quantity != AS_TEXT || (cell->text && *cell->text))
			return true;
	}
	return false;
}

void report_timeline(struct report *report, struct timeline timeline)
{
	if (timeline.mean == 0)
		timeline.mean = series_mean(timeline.series);
	if (timeline.series->count && report->duration_ns > 0)
		*APPEND(report->timelines) = timeline;
}

static int64_t column_start(const struct window *window, size_t index, size_t count)
{
	int64_t span_ns = window->to_ns - window->from_ns, n = count;

	return window->from_ns + span_ns / n * (int64_t)index + span_ns % n * (int64_t)index / n;
}

struct point report_column(const struct report *report, const struct series *series, size_t index,
			   size_t count)
{
	return series_between(series, column_start(&report->window, index, count),
			      column_start(&report->window, index + 1, count));
}

double timeline_top(enum quantity quantity, double low, double high)
{
	if (quantity == AS_SHARE)
		return 1;
	return low >= 0.8 * high ? 2 * high : high;
}

double report_peak(const struct report *report, const struct series *series)
{
	/* A level that the last sample found lies just past the window's end. */
	return series_between(series, report->window.from_ns, report->window.to_ns + 1).peak;
}

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->findings.count; i++)
		if (report->findings.items[i].close_up)
			report_free(report->findings.items[i].close_up);
	for (size_t i = 0; i < report->series.count; i++)
		series_free(report->series.items[i]);
	for (struct section *section = report->sections; section; section = section->next)
		free(section->rows.items);
	for (size_t i = 0; i < report->phases.count; i++)
		free(report->phases.items[i].figures.rows.items);
	free(report->series.items);
	free(report->facts.items);
	free(report->clocks.items);
	free(report->findings.items);
	free(report->timelines.items);
	free(report->marks.items);
	free(report->events.items);
	free(report->checked.items);
	free(report->unchecked.items);
	free(report->phases.items);
	arena_free(&report->arena);
}
