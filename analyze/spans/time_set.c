#include "analyze/spans/time_set.h"

#include <stdlib.h>

int64_t minute_of(int64_t t_ns)
{
	return t_ns - (t_ns % NS_PER_MINUTE + NS_PER_MINUTE) % NS_PER_MINUTE;
}

struct time_span span_widened(struct time_span span, int64_t ns)
{
	return span_overlap((struct time_span){ span.from_ns - ns, span.to_ns + ns }, ALL_TIME);
}

struct time_span span_in_minutes(struct time_span span)
{
	return (struct time_span){ minute_of(span.from_ns), -minute_of(-span.to_ns) };
}

/* Puts @count spans in the place of those from @first to before @end. */
static void replace(struct time_set *set, size_t first, size_t end, const struct time_span *spans,
		    size_t count)
{
	need_memory(ARRAY_RESERVE(*set, set->count + 2) >= 0);
	memmove(set->items + first + count, set->items + end, (set->count - end) * sizeof(*spans));
	memcpy(set->items + first, spans, count * sizeof(*spans));
	set->count += count - (end - first);
}

void time_set_add(struct time_set *set, struct time_span span)
{
	size_t end = set->count, first;

	if (span_is_empty(span))
		return;
	while (end && set->items[end - 1].from_ns > span.to_ns)
		end--;
	for (first = end; first && set->items[first - 1].to_ns >= span.from_ns; first--) {
		span.from_ns = MIN(span.from_ns, set->items[first - 1].from_ns);
		span.to_ns = MAX(span.to_ns, set->items[first - 1].to_ns);
	}
	replace(set, first, end, &span, 1);
}

void time_set_remove(struct time_set *set, struct time_span span)
{
	for (size_t i = set->count; !span_is_empty(span) && i--;) {
		struct time_span old = set->items[i], rest[2];
		size_t count = 0;

		if (span_is_empty(span_overlap(old, span)))
			continue;
		if (old.from_ns < span.from_ns)
			rest[count++] = (struct time_span){ old.from_ns, span.from_ns };
		if (old.to_ns > span.to_ns)
			rest[count++] = (struct time_span){ span.to_ns, old.to_ns };
		replace(set, i, i + 1, rest, count);
	}
}

void time_set_remove_all(struct time_set *set, const struct time_set *other)
{
	for (size_t i = 0; i < other->count; i++)
		time_set_remove(set, other->items[i]);
}

bool time_set_covers(const struct time_set *set, struct time_span span)
{
	for (size_t i = 0; i < set->count; i++)
		if (set->items[i].from_ns <= span.from_ns && set->items[i].to_ns >= span.to_ns)
			return true;
	return false;
}

struct time_span time_set_hole(const struct time_set *set, size_t index)
{
	return (struct time_span){ index ? set->items[index - 1].to_ns : TIME_START,
				   index < set->count ? set->items[index].from_ns : TIME_END };
}
