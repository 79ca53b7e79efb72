#include "analyze/replay/phases.h"

#include "format/base/escape.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

/* The first stands for the start of the run. */
struct mark {
	int64_t t_ns, work; /* work is UNKNOWN until some is given */
	size_t phase;
	bool partial;
	bool lost_end; /* the next mark is only where a gap began */
};

struct named_phase {
	size_t index;
	char name[];
};

static int find_phase(struct phases *phases, struct import *import, struct span name, size_t *index)
{
	struct named_phase *named = map_get(&phases->by_name, name);

	if (!named) {
		if (array_reserve(import->phases, phases->name_capacity, import->phase_count + 1) <
		    0)
			return -ENOMEM;
		named = malloc(sizeof(*named) + name.size + 1);
		if (!named)
			return -ENOMEM;
		span_copy(name, named->name, name.size + 1);
		if (map_put(&phases->by_name, span_of(named->name), named) < 0) {
			free(named);
			return -ENOMEM;
		}
		named->index = import->phase_count++;
		import->phases[named->index].name = named->name;
	}
	*index = named->index;
	return 0;
}

static int add_mark(struct phases *phases, struct import *import, struct span name, int64_t t_ns)
{
	struct mark mark = { t_ns, UNKNOWN };

	if (find_phase(phases, import, name, &mark.phase) < 0 ||
	    array_reserve(phases->marks, phases->capacity, phases->count + 1) < 0)
		return -ENOMEM;
	phases->marks[phases->count++] = mark;
	return 0;
}

int phases_start(struct phases *phases, struct import *import)
{
	return add_mark(phases, import, span_of(""), -1);
}

int phases_mark(struct phases *phases, struct import *import, const struct record *mark,
		bool after_gap)
{
	struct mark *last = &phases->marks[phases->count - 1];
	struct span text = mark->data;
	struct buffer name = { 0 };
	int r;

	if (mark->time_ns <= last->t_ns)
		return 0; /* carried, and known already */
	/* Only a gap's last mark is carried, so the time before that belongs to no known phase. */
	if (after_gap && last->phase && import->last_ns < mark->time_ns) {
		last->lost_end = true;
		if (add_mark(phases, import, span_of(""), MAX(import->last_ns, last->t_ns)) < 0)
			return -ENOMEM;
	}
	span_eat_suffix(&text, "\n"); /* as the text form leaves it, on a line of its own */
	escape_invalid(&name, text.size ? text : span_of("unnamed"));
	r = name.failed ? -ENOMEM : add_mark(phases, import, buffer_span(&name), mark->time_ns);
	buffer_free(&name);
	return r;
}

void phases_work(struct phases *phases, uint64_t count)
{
	struct mark *mark = &phases->marks[phases->count - 1];

	mark->partial |= __builtin_add_overflow(MAX(mark->work, 0), count, &mark->work);
}

void phases_lose_track(struct phases *phases)
{
	phases->marks[phases->count - 1].partial = true;
}

size_t phases_at(const struct phases *phases, size_t *cursor, int64_t t_ns)
{
	while (*cursor + 1 < phases->count && phases->marks[*cursor + 1].t_ns <= t_ns)
		++*cursor;
	return phases->marks[*cursor].phase;
}

int64_t phases_next_mark_ns(const struct phases *phases, size_t cursor, int64_t t_ns)
{
	while (cursor < phases->count && phases->marks[cursor].t_ns < t_ns)
		cursor++;
	return cursor < phases->count ? phases->marks[cursor].t_ns : INT64_MAX;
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

int phases_finish(struct phases *phases, struct import *import)
{
	struct tally work = { 0 }, lost = { 0 };
	int r = 0;

	for (size_t i = 0; i < phases->count && r >= 0; i++) {
		const struct mark *mark = &phases->marks[i];
		int64_t from_ns = MAX(mark->t_ns, import->first_ns);
		int64_t to_ns = i + 1 < phases->count ? mark[1].t_ns : INT64_MAX;
		int64_t dt_ns = MAX(MIN(to_ns, import->last_ns) - from_ns, 0);
		/* Work counts for a whole phase, so it says nothing of a part. */
		bool partial = (mark->partial || (i && mark->t_ns < import->first_ns)) &&
			       (dt_ns || mark->work != UNKNOWN);

		import->phases[mark->phase].dt_ns += dt_ns;
		if (mark->work != UNKNOWN)
			r = tally_add(&work, mark->phase, mark->work, 1, 0);
		if (r >= 0)
			r = tally_add(&lost, mark->phase, mark->lost_end, partial, 0);
		if (mark->phase && to_ns > from_ns)
			db_run(import->db, "INSERT INTO stored_phases VALUES (?, ?, ?, ?, ?)",
			       INT(import->recording), INT(from_ns), INT(dt_ns),
			       TEXT(import->phases[mark->phase].name),
			       INT(partial ? UNKNOWN : mark->work));
	}
	summarize(import, &work, &lost);
	tally_free(&work);
	tally_free(&lost);
	return r;
}

void phases_free(struct phases *phases, struct import *import)
{
	free(phases->marks);
	free(import->phases);
	map_free(&phases->by_name, free);
}
