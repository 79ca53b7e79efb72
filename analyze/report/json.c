/* The report as JSON, with nothing left out. docs/report.md gives the shape. */
#include "analyze/print/json_writer.h"

#include "analyze/report/overview/overview.h"

#define TIMELINE_COLUMNS 120
#define ISO_8601 "%FT%T%z"

static void put_span(struct json_writer *out, const struct report *report, int64_t t_ns,
		     int64_t dt_ns)
{
	json_put_int(out, "t_ns", t_ns);
	json_put_int(out, "dt_ns", dt_ns);
	json_put_string(out, "wall_time", humanize_wall(report, t_ns, ISO_8601).text);
}

static void put_section(struct json_writer *out, const struct section *section)
{
	json_begin(out, section->key, '[', false);
	for (size_t r = 0; r < section->rows.count; r++) {
		json_begin(out, NULL, '{', true);
		for (size_t c = 0; column_exists(&section->columns[c]); c++) {
			const struct cell *cell = &section->rows.items[r].cells[c];
			const char *key = section->columns[c].key;

			if (key && cell->quantity == AS_TEXT)
				json_put_string(out, key, cell->text);
			else if (key)
				json_put_real(out, key, cell->number);
		}
		json_end(out, '}');
	}
	json_end(out, ']');
}

static void put_sections(struct json_writer *out, const struct report *report)
{
	for (const struct section *section = report->sections; section; section = section->next)
		if (section->key)
			put_section(out, section);
}

static void put_findings(struct json_writer *out, const struct report *report)
{
	json_begin(out, "findings", '[', false);
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = &report->findings.items[i];

		json_begin(out, NULL, '{', true);
		json_put_string(out, "rule", finding->rule);
		json_put_string(out, "severity", severity_name(finding->severity));
		json_put_string(out, "subject", finding->subject);
		put_span(out, report, finding->t_ns, finding->dt_ns);
		json_put_string(out, "title", finding->title);
		json_put_string(out, "detail", finding->detail);
		json_put_bool(out, "follows", finding->follows);
		json_end(out, '}');
	}
	json_end(out, ']');
}

static void put_topics(struct json_writer *out, const char *key, const struct topics *topics)
{
	json_begin(out, key, '[', true);
	for (size_t i = 0; i < topics->count; i++)
		json_put_string(out, NULL, topics->items[i]);
	json_end(out, ']');
}

static void put_phases(struct json_writer *out, const struct report *report)
{
	json_begin(out, "phases", '[', false);
	for (size_t i = 0; i < report->phases.count; i++) {
		const struct phase_section *phase = &report->phases.items[i];

		json_begin(out, NULL, '{', false);
		json_put_string(out, "phase", phase->name);
		put_span(out, report, phase->t_ns, phase->dt_ns);
		json_put_int(out, "times", phase->times);
		json_put_int(out, "work", phase->work);
		put_section(out, &phase->figures);
		json_end(out, '}');
	}
	json_end(out, ']');
}

static void put_columns(struct json_writer *out, const struct report *report,
			const struct series *series, bool peaks)
{
	json_begin(out, peaks ? "peak" : "mean", '[', true);
	for (size_t i = 0; i < TIMELINE_COLUMNS; i++) {
		struct point column = report_column(report, series, i, TIMELINE_COLUMNS);

		json_put_real(out, NULL, peaks ? column.peak : column.value);
	}
	json_end(out, ']');
}

static void put_timelines(struct json_writer *out, const struct report *report)
{
	json_begin(out, "timelines", '[', false);
	for (size_t i = 0; i < report->timelines.count; i++) {
		const struct timeline *timeline = &report->timelines.items[i];

		json_begin(out, NULL, '{', true);
		json_put_string(out, "group", timeline->group);
		json_put_string(out, "name", timeline->name);
		json_put_string(out, "unit", humanize_unit(timeline->quantity));
		put_columns(out, report, timeline->series, false);
		put_columns(out, report, timeline->series, true);
		json_end(out, '}');
	}
	json_end(out, ']');
}

static void put_report(struct json_writer *out, const struct report *report)
{
	const struct window *window = &report->window;

	json_begin(out, NULL, '{', false);
	json_put_int(out, "recording", window->recording);
	json_put_string(out, "run", report->run);
	json_put_string(out, "host", report->host);
	json_put_string(out, "kernel", report->kernel);
	json_put_string(out, "arch", report->arch);
	json_put_int(out, "duration_ns", report->duration_ns);
	json_put_int(out, "interval_ns", report->interval_ns);
	json_put_int(out, "samples", report->samples);
	json_put_int(out, "missed", report->missed);
	json_put_int(out, "recorder_cpu_ns", report->recorder_cpu_ns);
	json_put_bool(out, "complete", report->complete);
	json_begin(out, "window", '{', true);
	put_span(out, report, window->from_ns, window->to_ns - window->from_ns);
	json_put_bool(out, "by_minute", report->by_minute);
	json_end(out, '}');
	put_findings(out, report);
	put_topics(out, "checked", &report->checked);
	put_topics(out, "not_checked", &report->unchecked);
	json_begin(out, "sections", '{', false);
	put_sections(out, report);
	json_end(out, '}');
	put_phases(out, report);
	put_timelines(out, report);
	json_end(out, '}');
}

void render_json(struct json_writer *out, const struct report *report, size_t index, size_t count)
{
	if (!out->depth)
		json_begin(out, NULL, '{', false);
	if (!index)
		json_begin(out, "runs", '[', false);
	put_report(out, report);
	if (index + 1 == count) {
		json_end(out, ']');
		json_end(out, '}');
	}
}

static void put_rule(struct json_writer *out, const struct rule_findings *rule)
{
	json_begin(out, NULL, '{', false);
	json_put_string(out, "rule", rule->rule);
	json_put_string(out, "severity", severity_name(rule->severity));
	json_put_int(out, "count", (int64_t)rule->count);
	json_begin(out, "hosts", '[', false);
	for (size_t i = 0; i < rule->hosts.count; i++) {
		const struct host_findings *found = &rule->hosts.items[i];

		json_begin(out, NULL, '{', true);
		json_put_string(out, "host", found->host->name);
		json_put_int(out, "count", (int64_t)found->count);
		json_put_int(out, "recording", found->recording);
		json_put_int(out, "t_ns", found->t_ns);
		json_put_int(out, "dt_ns", found->dt_ns);
		json_put_string(out, "title", found->title);
		json_end(out, '}');
	}
	json_end(out, ']');
	json_end(out, '}');
}

void render_json_overview(struct json_writer *out, const struct overview *overview)
{
	json_begin(out, NULL, '{', false);
	json_begin(out, "overview", '{', false);
	json_begin(out, "findings", '[', false);
	for (size_t i = 0; i < overview->rules.count; i++)
		put_rule(out, &overview->rules.items[i]);
	json_end(out, ']');
	put_sections(out, &overview->page);
	json_end(out, '}');
}
