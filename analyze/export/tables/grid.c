#include "analyze/export/tables/grid.h"

#include "analyze/db/sqlite.h"
#include "analyze/replay/replay.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#define JUDGED_MARGIN_NS (2 * NS_PER_MINUTE)
#define REACH_NS (JUDGED_MARGIN_NS + MARGIN_NS + LONGEST_STALL_NS)

struct span_name span_name(const struct span_id *id)
{
	struct span_name name;

	snprintf(name.text, sizeof(name.text), "%s-%05" PRId64, id->run.text, id->number);
	return name;
}

bool span_name_parse(struct span name, struct span_id *id)
{
	struct span rest = name, run;

	if (!span_cut(&rest, '-', &run) || span_to_i64(rest, &id->number) < 0)
		return false;
	span_copy(run, id->run.text, sizeof(id->run.text));
	return id->number >= 0 && id->number <= TIME_END / SPAN_NS &&
	       span_is(name, span_name(id).text);
}

struct holding holding_of_run(const struct reader *reader, const struct run_info *run)
{
	return (struct holding){ run->first_ns, run->last_ns, replay_coverage(reader, run) };
}

static struct time_span hour(int64_t number)
{
	return (struct time_span){ number * SPAN_NS, (number + 1) * SPAN_NS };
}

/* A last sample exactly on the hour starts no interval, so it gets no span of its own. */
static int64_t last_span(const struct holding *holding)
{
	return MAX(holding->first_ns, holding->last_ns - 1) / SPAN_NS;
}

struct time_span grid_rows(const struct holding *holding, int64_t number)
{
	return (struct time_span){ number ? hour(number).from_ns : TIME_START,
				   number < last_span(holding) ? hour(number).to_ns : TIME_END };
}

struct time_span grid_judged(const struct holding *holding, int64_t number)
{
	struct time_span span = span_widened(hour(number), JUDGED_MARGIN_NS);

	/* A replay has to read the run's end to learn whether the recorder stopped there. */
	return (struct time_span){ number ? span.from_ns : TIME_START,
				   holding->last_ns < grid_reach(number).to_ns ? TIME_END
									       : span.to_ns };
}

struct time_span grid_reach(int64_t number)
{
	struct time_span reach = span_widened(hour(number), REACH_NS);

	return (struct time_span){ MAX(reach.from_ns, 0), reach.to_ns };
}

int64_t grid_next(const struct holding *holding, int64_t number)
{
	for (size_t i = 0; i < holding->covered.count; i++) {
		struct time_span part = holding->covered.items[i];

		if (part.to_ns > grid_reach(number).from_ns)
			return MAX(number, (part.from_ns - REACH_NS) / SPAN_NS);
	}
	return -1;
}

struct held grid_held(const struct holding *holding, int64_t number)
{
	struct held held = { 0 };

	for (size_t i = 0; number <= last_span(holding) && i < holding->covered.count; i++) {
		struct time_span part = holding->covered.items[i];

		if (span_is_empty(span_overlap(part, hour(number))))
			continue;
		part.to_ns--; /* to its last sample */
		part = span_overlap(part, hour(number));
		held = (struct held){ true, held.any ? held.first_ns : part.from_ns, part.to_ns,
				      held.ns + part.to_ns - part.from_ns };
	}
	return held;
}

bool grid_has_reach(const struct holding *holding, int64_t number, bool is_finished)
{
	struct time_span reach = grid_reach(number);

	if (is_finished)
		reach.to_ns = MIN(reach.to_ns, holding->last_ns + 1);
	return span_is_empty(reach) || time_set_covers(&holding->covered, reach);
}

int64_t wall_time_at(const struct clock_rows *clock, int64_t t_ns)
{
	const struct clock_row *row = clock->items, *end;

	if (!clock->count)
		return UNKNOWN;
	end = row + clock->count;
	while (row + 1 < end && row[1].t_ns <= t_ns)
		row++;
	/* A clock that is set later tells the true time of what came before. */
	for (const struct clock_row *later = row; later < end && row->unix_ns < EARLIEST_UNIX_NS;
	     later++)
		if (later->unix_ns >= EARLIEST_UNIX_NS)
			row = later;
	return row->unix_ns + (t_ns - row->t_ns);
}

struct label utc_text(int64_t unix_ns)
{
	int64_t ns = unix_ns == UNKNOWN ? 0 : unix_ns;
	int64_t part_ns = (ns % NS_PER_S + NS_PER_S) % NS_PER_S;
	time_t seconds = (ns - part_ns) / NS_PER_S;
	struct label label;
	struct tm time;
	size_t size = strftime(label.text, sizeof(label.text), "%FT%T", gmtime_r(&seconds, &time));

	snprintf(label.text + size, sizeof(label.text) - size, ".%06dZ", (int)(part_ns / 1000));
	return label;
}
