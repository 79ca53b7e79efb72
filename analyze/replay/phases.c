#include "analyze/replay/phases.h"

#include "format/base/escape.h"

#include <math.h>
#include <stdlib.h>

/* A mark, and the phase up to the next one. The first mark stands for the start of the run. */
struct mark {
	int64_t t_ns, work; /* work is UNKNOWN until some is given */
	size_t phase;
	bool partial;  /* some of its work may be missing from the input */
	bool lost_end; /* the next mark is only where a gap began */
};

struct named_phase {
	size_t index;
	char name[];
};

static size_t find_phase(struct phases *phases, struct import *import, struct span name)
{
	struct named_phase *named = map_get(&phases->by_name, name);

	if (!named) {
		named = allocate(sizeof(*named) + name.size + 1);
		span_copy(name, named->name, name.size + 1);
		map_put(&phases->by_name, span_of(named->name), named);
		named->index = phases->named.count;
		*APPEND(phases->named) = (struct phase){ named->name };
		import->phases = phases->named.items;
		import->phase_count = phases->named.count;
	}
	return named->index;
}

static void add_mark(struct phases *phases, struct import *import, struct span name, int64_t t_ns)
{
	*APPEND(phases->marks) = (struct mark){ t_ns, UNKNOWN, find_phase(phases, import, name) };
}

void phases_start(struct phases *phases, struct import *import)
{
	add_mark(phases, import, span_of(""), -1);
}

void phases_mark(struct phases *phases, struct import *import, const struct record *mark,
		 bool after_gap)
{
	struct mark *last = &phases->marks.items[phases->marks.count - 1];
	struct span text = mark->data;
	struct buffer name = { 0 };

	if (mark->time_ns <= last->t_ns)
		return; /* carried, and known already */
	/* Of the marks in a gap only the last is carried, so the time before it has no known phase.
	 */
	if (after_gap && last->phase && import->last_ns < mark->time_ns) {
		last->lost_end = true;
		add_mark(phases, import, span_of(""), MAX(import->last_ns, last->t_ns));
	}
	span_eat_suffix(&text, "\n"); /* the text form ends a mark's line with one */
	escape_invalid(&name, text.size ? text : span_of("unnamed"));
	add_mark(phases, import, buffer_span(&name), mark->time_ns);
	buffer_free(&name);
}

void phases_work(struct phases *phases, uint64_t count)
{
	struct mark *mark = &phases->marks.items[phases->marks.count - 1];

	mark->partial |= __builtin_add_overflow(MAX(mark->work, 0), count, &mark->work);
}

void phases_mark_partial(struct phases *phases)
{
	phases->marks.items[phases->marks.count - 1].partial = true;
}

size_t phases_at(const struct phases *phases, size_t *cursor, int64_t t_ns)
{
	while (*cursor + 1 < phases->marks.count && phases->marks.items[*cursor + 1].t_ns <= t_ns)
		++*cursor;
	return phases->marks.items[*cursor].phase;
}

int64_t phases_next_mark_ns(const struct phases *phases, size_t cursor, int64_t t_ns)
{
	while (cursor < phases->marks.count && phases->marks.items[cursor].t_ns < t_ns)
		cursor++;
	return cursor < phases->marks.count ? phases->marks.items[cursor].t_ns : INT64_MAX;
}

/* @lost counts the lost ends as its amount, and the marks with lost work as its weight. */
static void summarize(struct import *import, const struct tally *work, const struct tally *lost)
{
	for (size_t row = 0; row < import->phase_count; row++) {
		struct tally_sum done = tally_get(work, row);
		bool known = !tally_get(lost, row).weight;
		bool timed = !row || !tally_get(lost, row).amount;

		summary_put(import, row, "run", "duration_ns",
			    timed ? (double)summary_span_ns(import, row) : NAN, "ns", timed);
		if (done.weight)
			summary_put(import, row, "run", "work", known ? done.amount : NAN, "units",
				    known);
	}
}

void phases_finish(struct phases *phases, struct import *import)
{
	struct tally work = { 0 }, lost = { 0 };

	for (size_t i = 0; i < phases->marks.count; i++) {
		const struct mark *mark = &phases->marks.items[i];
		int64_t from_ns = MAX(mark->t_ns, import->first_ns);
		int64_t to_ns = i + 1 < phases->marks.count ? mark[1].t_ns : INT64_MAX;
		int64_t dt_ns = MAX(MIN(to_ns, import->last_ns) - from_ns, 0);
		/* Work counts for a whole phase, so it says nothing of a part. */
		bool partial = (mark->partial || (i && mark->t_ns < import->first_ns)) &&
			       (dt_ns || mark->work != UNKNOWN);

		import->phases[mark->phase].dt_ns += dt_ns;
		if (mark->work != UNKNOWN)
			tally_add(&work, mark->phase, mark->work, 1, 0);
		tally_add(&lost, mark->phase, mark->lost_end, partial, 0);
		if (mark->phase && to_ns > from_ns)
			db_run(import->db,
			       "INSERT INTO stored_phases (recording, t_ns, dt_ns, phase, work) "
			       "VALUES (?, ?, ?, ?, ?)",
			       INT(import->recording), INT(from_ns), INT(dt_ns),
			       TEXT(import->phases[mark->phase].name),
			       INT(partial ? UNKNOWN : mark->work));
	}
	summarize(import, &work, &lost);
	tally_free(&work);
	tally_free(&lost);
}

void phases_free(struct phases *phases)
{
	free(phases->marks.items);
	free(phases->named.items);
	map_free(&phases->by_name, free);
}
