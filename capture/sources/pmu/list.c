#include "capture/sources/pmu/list.h"

#include "capture/perf/counters.h"
#include "capture/perf/describe.h"
#include "format/base/escape.h"
#include "format/perf/generic.h"
#include "format/perf/refusal.h"
#include "format/perf/terms.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <stdio.h>

#define NAME_WIDTH 44

static void print_line(struct buffer *line)
{
	struct buffer safe = { 0 };

	escape_terminal(&safe, buffer_span(line));
	puts(buffer_text(&safe));
	buffer_free(&safe);
	buffer_clear(line);
}

static void next_column(struct buffer *line)
{
	buffer_printf(line, "%*s", (int)(NAME_WIDTH - MIN(line->size, NAME_WIDTH - 1)), "");
}

/* Every kernel with perf events has this one. */
static const struct pmu_attr cpu_clock = { PERF_TYPE_SOFTWARE, { PERF_COUNT_SW_CPU_CLOCK } };

static int first_cpu(struct source *source)
{
	struct cpus online = { 0 };

	describe_online(source);
	cpus_online(&source->snapshot, &online);
	return MAX(cpus_next(&online, -1), 0);
}

int list_status(struct source *source)
{
	int r = counters_probe(&cpu_clock, first_cpu(source));

	/* --list-events needs no privilege, so it does not fail for this. */
	if (r < 0)
		return error_set(&source->status, source->options->list_events ? 0 : r,
				 "-e cannot count: %s", refusal_reason(-r, &cpu_clock, false));
	return error_set(&source->status, 0,
			 "counts what -e names; --list-events shows the events");
}

/* Only the kernel knows which of these the processor has, so each is tried. */
static void list_generic(const struct snapshot *snapshot, int cpu)
{
	bool refused = counters_probe(&cpu_clock, cpu);
	struct pmu_attr attr;

	printf("\nGeneric events%s\n", refused ? ", of which this machine may lack some" : "");
	for (size_t i = 0; generic_at(i, &attr); i++)
		if (refused || !counters_probe(&attr, cpu))
			printf("  %s\n", generic_name(snapshot, "", &attr).text);
}

static void list_named(const struct snapshot *snapshot, const char *pmu, struct buffer *line)
{
	const struct entry *entry = NULL;

	while ((entry = terms_next_event(snapshot, pmu, entry))) {
		struct span name = span_basename(span_of(entry->name));
		struct event_traits traits = terms_traits(snapshot, pmu, name);

		buffer_printf(line, "  %s/%s/", pmu, name.data);
		next_column(line);
		buffer_printf(line, "%.*s", SPAN_ARGS(span_trim(buffer_span(&entry->data))));
		if (traits.unit.size)
			buffer_printf(line, " [%.*s]", SPAN_ARGS(traits.unit));
		print_line(line);
	}
}

static void list_fields(const struct snapshot *snapshot, const char *pmu, struct buffer *line)
{
	const struct entry *entry = NULL;

	while ((entry = terms_next_field(snapshot, pmu, entry))) {
		struct pmu_field field;

		if (pmu_field_parse(buffer_span(&entry->data), &field) < 0)
			continue;
		buffer_printf(line, "  %s=0..%#" PRIx64, span_basename(span_of(entry->name)).data,
			      pmu_field_max(field));
		next_column(line);
		buffer_printf(line, "%.*s", SPAN_ARGS(span_trim(buffer_span(&entry->data))));
		print_line(line);
	}
}

static int list_pmu(struct source *source, const char *pmu, void *line)
{
	const struct snapshot *snapshot = &source->snapshot;
	struct cpus cpus = { 0 };

	describe_pmu(source, pmu);
	if (!terms_next_event(snapshot, pmu, NULL) && !terms_next_field(snapshot, pmu, NULL))
		return 0;
	putchar('\n');
	buffer_printf(line, "%s, on CPUs ", pmu);
	pmu_cpus(snapshot, pmu, &cpus);
	cpus_print(line, &cpus);
	print_line(line);
	list_named(snapshot, pmu, line);
	list_fields(snapshot, pmu, line);
	return 0;
}

void list_events(struct source *source)
{
	struct buffer line = { 0 };

	list_generic(&source->snapshot, first_cpu(source));
	find_pmus(source, "*", list_pmu, &line);
	buffer_free(&line);
}
