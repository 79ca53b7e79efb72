#include "analyze/replay/readings.h"

#include "format/edition.h"

#include <errno.h>
#include <stdlib.h>

static void apply(struct readings *readings, struct snapshot *snapshot, const struct record *record)
{
	struct reading *reading = &readings->items[readings->count];
	int changed;

	/* A source reads the same names in the same order each time, which saves finding them. */
	if (readings->count < readings->reusable && reading->entry &&
	    editions_share_shape(reading->record.edition, record->edition)) {
		changed = snapshot_update(snapshot, reading->entry, record);
		need_memory(changed >= 0);
		reading->record = *record;
		reading->changed = changed;
		readings->count++;
		return;
	}
	if (record->kind >= RECORD_KNOWN) {
		readings->unknown_kind = (int)record->kind;
		return;
	}
	reading->record = *record;
	reading->user = NULL;
	if (record->kind == RECORD_GONE) {
		const struct entry *entry = snapshot_get(snapshot, record->name);

		readings->reusable = 0;
		if (!entry)
			return;
		reading->user = entry->user;
		readings->any_gone = true;
	}
	changed = snapshot_apply(snapshot, record, &reading->entry);
	need_memory(changed >= 0);
	reading->changed = changed || !reading->entry;
	readings->count++;
}

/* A carried frame holds the whole snapshot, so any other name has gone in the meantime. */
static void find_vanished(struct readings *readings, const struct snapshot *snapshot,
			  const struct frame *frame)
{
	struct map carried = { 0 };
	const struct entry *entry;

	for (size_t i = 0; i < frame->count; i++)
		map_put(&carried, span_of(frame->records[i].name), &carried);
	snapshot_each(entry, snapshot, "")
		if (!map_get(&carried, span_of(entry->name)))
			record_list_add(&readings->vanished,
					&(struct record){ RECORD_GONE, entry->name,
							  .time_ns = frame->t_ns });
	map_free(&carried, NULL);
}

/* If a name is read and then goes in the same frame, its entry has been freed. */
static void forget_freed_entries(struct readings *readings)
{
	struct map gone = { 0 };

	for (size_t i = readings->count; i--;) {
		struct reading *reading = &readings->items[i];
		struct span name = span_of(reading->record.name);

		if (reading->record.kind == RECORD_GONE)
			map_put(&gone, name, reading);
		else if (map_get(&gone, name))
			reading->entry = NULL;
	}
	map_free(&gone, NULL);
}

int readings_apply(struct readings *readings, struct snapshot *snapshot, const struct frame *frame)
{
	struct record_list *vanished = &readings->vanished;
	const struct record *gone;

	readings->reusable = readings->any_gone ? 0 : readings->count;
	readings->count = readings->unknown_kind = readings->any_gone = 0;
	record_list_clear(vanished);
	if (frame->flags & FRAME_CARRIED)
		find_vanished(readings, snapshot, frame);
	/* One more, so that the models get an array for an empty frame too. */
	need_memory(ARRAY_RESERVE(*readings, vanished->count + frame->count + 1) >= 0);
	gone = record_list_get(vanished);
	for (size_t i = 0; i < vanished->count; i++)
		apply(readings, snapshot, &gone[i]);
	for (size_t i = 0; i < frame->count; i++)
		apply(readings, snapshot, &frame->records[i]);
	if (readings->any_gone)
		forget_freed_entries(readings);
	return snapshot->size > (size_t)2 * FRAME_MAX_SIZE ? -E2BIG : 0;
}

void readings_free(struct readings *readings)
{
	free(readings->items);
	record_list_free(&readings->vanished);
}
