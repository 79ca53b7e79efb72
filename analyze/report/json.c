/* The report as JSON, with nothing left out. docs/report.md gives the shape. */
#include "analyze/print/json.h"

#include "analyze/report/humanize.h"

#include <math.h>

#define TIMELINE_COLUMNS 120
#define ISO_8601 "%FT%T%z"

/* Objects and arrays have a line for each member, down to the rows, which take one line each. */
struct writer {
	int depth;
	int flat; /* how many of the open brackets are within one line */
	bool empty;
};

static void start_member(struct writer *out, const char *key)
{
	if (!out->empty)
		putchar(',');
	if (out->flat)
		fputs(out->empty ? "" : " ", stdout);
	else if (out->depth)
		printf("\n%*s", 2 * out->depth, "");
	out->empty = false;
	if (key)
		printf("\"%s\": ", key);
}

static void begin(struct writer *out, const char *key, char bracket, bool flat)
{
	start_member(out, key);
	putchar(bracket);
	out->depth++;
	out->flat += flat || out->flat;
	out->empty = true;
}

static void end(struct writer *out, char bracket)
{
	out->depth--;
	if (out->flat)
		out->flat--;
	else if (!out->empty)
		printf("\n%*s", 2 * out->depth, "");
	putchar(bracket);
	out->empty = false;
}

static void put_string(struct writer *out, const char *key, const char *text)
{
	start_member(out, key);
	json_string(stdout, text && *text ? text : NULL);
}

static void put_int(struct writer *out, const char *key, int64_t number)
{
	start_member(out, key);
	json_int(stdout, number);
}

static void put_real(struct writer *out, const char *key, double number)
{
	start_member(out, key);
	if (number == floor(number) && fabs(number) < 1e18)
		json_int(stdout, (int64_t)number);
	else
		json_real(stdout, number);
}

static void put_bool(struct writer *out, const char *key, bool value)
{
	start_member(out, key);
	fputs(value ? "true" : "false", stdout);
}

static void put_span(struct writer *out, const struct report *report, int64_t t_ns, int64_t dt_ns)
{
	put_int(out, "t_ns", t_ns);
	put_int(out, "dt_ns", dt_ns);
	put_string(out, "wall_time", humanize_wall(report, t_ns, ISO_8601).text);
}

static void put_section(struct writer *out, const struct section *section)
{
	begin(out, section->key, '[', false);
	for (size_t r = 0; r < section->rows.count; r++) {
		begin(out, NULL, '{', true);
		for (size_t c = 0; column_exists(&section->columns[c]); c++) {
			const struct cell *cell = &section->rows.items[r].cells[c];
			const char *key = section->columns[c].key;

			if (key && cell->quantity == AS_TEXT)
				put_string(out, key, cell->text);
			else if (key)
				put_real(out, key, cell->number);
		}
		end(out, '}');
	}
	end(out, ']');
}

static void put_findings(struct writer *out, const struct report *report)
{
	begin(out, "findings", '[', false);
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = &report->findings.items[i];

		begin(out, NULL, '{', true);
		put_string(out, "rule", finding->rule);
		put_string(out, "severity", severity_name(finding->severity));
		put_string(out, "subject", finding->subject);
		put_span(out, report, finding->t_ns, finding->dt_ns);
		put_string(out, "title", finding->title);
		put_string(out, "detail", finding->detail);
		end(out, '}');
	}
	end(out, ']');
}

static void put_phases(struct writer *out, const struct report *report)
{
	begin(out, "phases", '[', false);
	for (size_t i = 0; i < report->phases.count; i++) {
		const struct phase_section *phase = &report->phases.items[i];

		begin(out, NULL, '{', false);
		put_string(out, "phase", phase->name);
		put_span(out, report, phase->t_ns, phase->dt_ns);
		put_int(out, "times", phase->times);
		put_int(out, "work", phase->work);
		put_section(out, &phase->figures);
		end(out, '}');
	}
	end(out, ']');
}

static void put_columns(struct writer *out, const struct report *report,
			const struct series *series, bool peaks)
{
	begin(out, peaks ? "peak" : "mean", '[', true);
	for (size_t i = 0; i < TIMELINE_COLUMNS; i++) {
		struct point column = report_column(report, series, i, TIMELINE_COLUMNS);

		put_real(out, NULL, peaks ? column.peak : column.value);
	}
	end(out, ']');
}

static void put_timelines(struct writer *out, const struct report *report)
{
	begin(out, "timelines", '[', false);
	for (size_t i = 0; i < report->timelines.count; i++) {
		const struct timeline *timeline = &report->timelines.items[i];

		begin(out, NULL, '{', true);
		put_string(out, "group", timeline->group);
		put_string(out, "name", timeline->name);
		put_string(out, "unit", humanize_unit(timeline->quantity));
		put_columns(out, report, timeline->series, false);
		put_columns(out, report, timeline->series, true);
		end(out, '}');
	}
	end(out, ']');
}

static void put_report(struct writer *out, const struct report *report)
{
	const struct window *window = &report->window;

	begin(out, NULL, '{', false);
	put_int(out, "recording", window->recording);
	put_string(out, "run", report->run);
	put_string(out, "host", report->host);
	put_string(out, "kernel", report->kernel);
	put_string(out, "arch", report->arch);
	put_int(out, "duration_ns", report->duration_ns);
	put_int(out, "interval_ns", report->interval_ns);
	put_int(out, "samples", report->samples);
	put_int(out, "missed", report->missed);
	put_int(out, "recorder_cpu_ns", report->recorder_cpu_ns);
	put_bool(out, "complete", report->complete);
	begin(out, "window", '{', true);
	put_span(out, report, window->from_ns, window->to_ns - window->from_ns);
	put_bool(out, "by_minute", report->by_minute);
	end(out, '}');
	put_findings(out, report);
	begin(out, "sections", '{', false);
	for (const struct section *section = report->sections; section; section = section->next)
		put_section(out, section);
	end(out, '}');
	put_phases(out, report);
	put_timelines(out, report);
	end(out, '}');
}

void render_json(const struct report *reports, size_t count)
{
	struct writer out = { .empty = true };

	begin(&out, NULL, '{', false);
	begin(&out, "runs", '[', false);
	for (size_t i = 0; i < count; i++)
		put_report(&out, &reports[i]);
	end(&out, ']');
	end(&out, '}');
	putchar('\n');
}
