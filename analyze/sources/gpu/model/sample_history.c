#include "analyze/sources/gpu/model/sample_history.h"

#include "analyze/base/memory.h"
#include "format/base/macros.h"

#include <stdlib.h>

void sample_history_add(struct sample_history *history, const struct interval_group *interval)
{
	if (history->groups.count) {
		struct interval_group *last = &history->groups.items[history->groups.count - 1];

		if (last->dt_ns == interval->dt_ns && last->block_ns == interval->block_ns &&
		    last->asleep == interval->asleep) {
			last->to_ns = interval->to_ns;
			return;
		}
	}
	*APPEND(history->groups) = *interval;
}

/* The index of the first group that ends after @ns. */
static size_t find_group(const struct sample_history *history, int64_t ns)
{
	size_t low = 0, high = history->groups.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (history->groups.items[middle].to_ns > ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void sample_history_trim(struct sample_history *history, int64_t ns)
{
	size_t old = find_group(history, ns);

	if (!old)
		return;
	history->groups.count -= old;
	memmove(history->groups.items, history->groups.items + old,
		history->groups.count * sizeof(*history->groups.items));
}

void sample_history_free(struct sample_history *history)
{
	free(history->groups.items);
	*history = (struct sample_history){ 0 };
}

bool sample_history_next(const struct sample_history *history, int64_t *from_ns, int64_t to_ns,
			 struct interval_group *group)
{
	size_t index;

	if (*from_ns >= to_ns)
		return false;
	index = find_group(history, *from_ns);
	if (index == history->groups.count || history->groups.items[index].from_ns >= to_ns)
		return false;
	*group = history->groups.items[index];
	if (*from_ns > group->from_ns)
		group->from_ns = *from_ns - (*from_ns - group->from_ns) % group->dt_ns;
	group->to_ns = MIN(group->to_ns, to_ns);
	*from_ns = group->to_ns;
	return true;
}
