#include "analyze/export/tables/runs.h"

#include "analyze/export/tables/grid.h"

#include <stdlib.h>

struct outline *known_runs_find(struct known_runs *runs, const struct run_name *id)
{
	struct outlines *outlines = &runs->outlines;
	const struct run_info *run;

	while ((run = reader_run(runs->reader, outlines->count))) {
		struct outline outline = { run_name(&run->run), run->first_ns, run->last_ns,
					   .reader = runs->reader, .run = run };

		/* It is read now, since kept chunks leave the reader again. */
		outline_host(&outline);
		*APPEND(*outlines) = outline;
	}
	for (size_t i = 0; i < outlines->count; i++)
		if (!strcmp(outlines->items[i].id.text, id->text))
			return outlines->items[i].run->chunks ? &outlines->items[i] : NULL;
	return NULL;
}

/* When the run started, or UNKNOWN if its clock cannot tell. */
static int64_t start_of(struct outline *run)
{
	int64_t unix_ns = wall_time_at(outline_clock(run), run->last_ns);

	return unix_ns < EARLIEST_UNIX_NS ? UNKNOWN : unix_ns - run->last_ns;
}

struct next_runs known_runs_after(struct known_runs *runs, struct outline *run)
{
	struct outline *by_clock = NULL, *by_order = NULL;
	int64_t start_ns = start_of(run);
	struct next_runs next = { 0 };

	for (size_t i = 0; *run->host && i < runs->outlines.count; i++) {
		struct outline *other = &runs->outlines.items[i];

		if (other == run || !other->run->chunks || strcmp(other->host, run->host))
			continue;
		if (other > run && !by_order)
			by_order = other;
		if (start_ns != UNKNOWN && start_of(other) > start_ns &&
		    (!by_clock || start_of(other) < start_of(by_clock)))
			by_clock = other;
	}
	if (by_order)
		next.items[next.count++] = by_order->run;
	if (by_clock && by_clock != by_order)
		next.items[next.count++] = by_clock->run;
	next.may_come = *run->host && start_ns != UNKNOWN && !by_clock;
	return next;
}

struct time_span run_tail(const struct reader *reader, const struct run_info *run)
{
	struct time_set covered = holding_of_run(reader, run).covered;
	int64_t end_ns = time_set_hole(&covered, covered.count).from_ns;

	free(covered.items);
	return (struct time_span){ end_ns - NS_PER_S, TIME_END };
}
