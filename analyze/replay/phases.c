#include "analyze/replay/phases.h"

#include "format/base/escape.h"

#include <stdlib.h>

struct named_phase {
	size_t index;
	char name[];
};

size_t phases_find(struct phases *phases, struct import *import, struct span name)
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
	*APPEND(phases->marks) = (struct mark){ t_ns, phases_find(phases, import, name) };
}

void phases_start(struct phases *phases, struct import *import)
{
	add_mark(phases, import, span_of(""), -1);
}

void phases_mark(struct phases *phases, struct import *import, const struct record *mark,
		 bool after_gap)
{
	const struct mark *last = &phases->marks.items[phases->marks.count - 1];
	struct span text = mark->data;
	struct buffer name = { 0 };

	if (mark->time_ns <= last->t_ns)
		return; /* carried, and known already */
	/* Of the marks in a gap only the last is carried, so the time before it has no known phase.
	 */
	if (after_gap && last->phase && import->last_ns < mark->time_ns)
		add_mark(phases, import, span_of(""), MAX(import->last_ns, last->t_ns));
	span_eat_suffix(&text, "\n"); /* the text form ends a mark's line with one */
	escape_invalid(&name, text.size ? text : span_of("unnamed"));
	add_mark(phases, import, buffer_span(&name), mark->time_ns);
	buffer_free(&name);
}

void phases_work(const struct phases *phases, struct import *import, int64_t t_ns, int64_t count)
{
	const struct mark *mark = &phases->marks.items[phases->marks.count - 1];

	db_run(import->db,
	       "INSERT INTO stored_work (recording, t_ns, mark_ns, phase, work) VALUES (?, ?, ?, ?, ?)",
	       INT(import->recording), INT(t_ns), INT(mark->t_ns),
	       TEXT(import->phases[mark->phase].name), INT(count < 0 ? UNKNOWN : count));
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

void phases_store(const struct phases *phases, struct import *import)
{
	for (size_t i = 0; i < phases->marks.count; i++) {
		const struct mark *mark = &phases->marks.items[i];
		int64_t to_ns = i + 1 < phases->marks.count ? mark[1].t_ns : import->last_ns;

		db_run(import->db,
		       "INSERT INTO stored_marks (recording, t_ns, dt_ns, mark_ns, phase) VALUES (?, ?2, ?, ?2, ?)",
		       INT(import->recording), INT(mark->t_ns), INT(MAX(to_ns - mark->t_ns, 0)),
		       TEXT(import->phases[mark->phase].name));
	}
}

void phases_free(struct phases *phases)
{
	free(phases->marks.items);
	free(phases->named.items);
	map_free(&phases->by_name, free);
}
