#include "analyze/sources/gpu/model/sample_history.h"

#include <errno.h>
#include <stdlib.h>

int timeline_add(struct timeline *timeline, const struct stretch *interval)
{
	if (timeline->count) {
		struct stretch *last = &timeline->stretches[timeline->count - 1];

		if (last->dt_ns == interval->dt_ns && last->block_ns == interval->block_ns &&
		    last->asleep == interval->asleep) {
			last->to_ns = interval->to_ns;
			return 0;
		}
	}
	if (array_reserve(timeline->stretches, timeline->capacity, timeline->count + 1) < 0)
		return -ENOMEM;
	timeline->stretches[timeline->count++] = *interval;
	return 0;
}

/* The index of the first stretch that ends after @ns. */
static size_t find(const struct timeline *timeline, int64_t ns)
{
	size_t low = 0, high = timeline->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (timeline->stretches[middle].to_ns > ns)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

void timeline_trim(struct timeline *timeline, int64_t ns)
{
	size_t old = find(timeline, ns);

	if (!old)
		return;
	timeline->count -= old;
	memmove(timeline->stretches, timeline->stretches + old,
		timeline->count * sizeof(*timeline->stretches));
}

void timeline_free(struct timeline *timeline)
{
	free(timeline->stretches);
	*timeline = (struct timeline){ 0 };
}

bool timeline_next(const struct timeline *timeline, int64_t *from_ns, int64_t to_ns,
		   struct stretch *stretch)
{
	size_t index;

	if (*from_ns >= to_ns)
		return false;
	index = find(timeline, *from_ns);
	if (index == timeline->count || timeline->stretches[index].from_ns >= to_ns)
		return false;
	*stretch = timeline->stretches[index];
	if (*from_ns > stretch->from_ns)
		stretch->from_ns = *from_ns - (*from_ns - stretch->from_ns) % stretch->dt_ns;
	stretch->to_ns = MIN(stretch->to_ns, to_ns);
	*from_ns = stretch->to_ns;
	return true;
}
