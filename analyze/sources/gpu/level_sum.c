#include "analyze/sources/gpu/level_sum.h"

#include "analyze/base/memory.h"
#include "format/base/macros.h"

#include <stdlib.h>

static void go_back_to(struct level_sum *sum, int64_t t_ns)
{
	while (sum->open.count) {
		struct level latest = sum->open.items[sum->open.count - 1];
		int64_t from_ns = MAX(latest.from_ns, t_ns);

		if (from_ns < sum->reached_ns)
			sum->take(sum->arg, (struct level){ from_ns, sum->reached_ns, sum->value });
		sum->reached_ns = from_ns;
		if (latest.from_ns < t_ns)
			return;
		sum->open.count--;
		sum->value -= latest.value;
	}
	sum->reached_ns = t_ns;
	sum->value = 0;
}

bool level_sum_add(struct level_sum *sum, struct level level)
{
	struct level *place;

	if (level.from_ns >= level.to_ns)
		return true;
	if (sum->has_begun && level.to_ns > sum->reached_ns)
		return false;
	sum->has_begun = true;
	go_back_to(sum, level.to_ns);
	for (place = APPEND(sum->open);
	     place > sum->open.items && place[-1].from_ns > level.from_ns; place--)
		*place = place[-1];
	*place = level;
	sum->value += level.value;
	return true;
}

void level_sum_finish(struct level_sum *sum)
{
	go_back_to(sum, INT64_MIN);
	free(sum->open.items);
	*sum = (struct level_sum){ sum->take, sum->arg };
}
