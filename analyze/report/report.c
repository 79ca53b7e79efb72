#include "analyze/report/report.h"

#include <stdlib.h>

struct series *report_series(struct report *report)
{
	struct series *series = arena_alloc(&report->arena, sizeof(*series));

	*OLD_APPEND(report->series, report->series_count, report->series_capacity) = series;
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
	*OLD_APPEND(section->rows, section->count, section->capacity) = row;
}

bool section_shows(const struct section *section, size_t column)
{
	for (size_t i = 0; section->columns[column].title && i < section->count; i++) {
		const struct cell *cell = &section->rows[i].cells[column];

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
		*OLD_APPEND(report->timelines, report->timeline_count, report->timeline_capacity) =
			timeline;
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

void report_free(struct report *report)
{
	for (size_t i = 0; i < report->series_count; i++)
		series_free(report->series[i]);
	for (struct section *section = report->sections; section; section = section->next)
		free(section->rows);
	for (size_t i = 0; i < report->phase_count; i++)
		free(report->phases[i].figures.rows);
	free(report->series);
	free(report->facts);
	free(report->clocks);
	free(report->findings);
	free(report->timelines);
	free(report->marks);
	free(report->phases);
	arena_free(&report->arena);
}
