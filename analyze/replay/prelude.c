#include "analyze/replay/prelude.h"

#include "analyze/base/memory.h"

#include <stdlib.h>

void prelude_add(struct prelude *prelude, const struct frame *frame)
{
	if (frame->flags & FRAME_CARRIED)
		snapshot_free(&prelude->snapshot);
	prelude->seen = true;
	prelude->last = *frame;
	for (size_t i = 0; i < frame->count; i++)
		need_memory(snapshot_apply(&prelude->snapshot, &frame->records[i], NULL) >= 0);
}

struct frame prelude_frame(struct prelude *prelude)
{
	struct frame frame = prelude->last;

	free(prelude->records);
	prelude->records = snapshot_records(&prelude->snapshot, &frame.count);
	need_memory(prelude->records);
	frame.flags = (frame.flags & FRAME_BETWEEN) | FRAME_CARRIED;
	frame.records = prelude->records;
	return frame;
}

void prelude_free(struct prelude *prelude)
{
	snapshot_free(&prelude->snapshot);
	free(prelude->records);
	*prelude = (struct prelude){ 0 };
}
