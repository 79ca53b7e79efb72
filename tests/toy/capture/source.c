/* The toy source records one made-up counter: how often someone has knocked at a door. */
#include "capture/core/source.h"

#include <errno.h>

#define KNOCKS "/sys/class/door/knocks"

static int toy_open(struct source *source)
{
	source_describe(source, KNOCKS);
	if (!snapshot_get(&source->snapshot, KNOCKS))
		return error_set(&source->status, -ENODEV, "no door");
	return error_set(&source->status, 0, "one door");
}

static int toy_sample(struct source *source)
{
	source_read(source, KNOCKS);
	return 0;
}

static void toy_close(struct source *source UNUSED)
{
}

const struct source_type toy_source = {
	.id = SOURCE_TOY,
	.flags = SOURCE_SELECTABLE,
	.open = toy_open,
	.sample = toy_sample,
	.close = toy_close,
};
