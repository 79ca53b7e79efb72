#include "analyze/privacy/scrub.h"

#include "analyze/module.h"

static bool scrub_one(struct scrubber *scrubber, scrub_record *scrub, struct record *record)
{
	buffer_clear(&scrubber->data);
	if (!scrub(record, &scrubber->data))
		return false;
	record->data = buffer_span(&scrubber->data);
	record->edition = 0;
	return true;
}

void scrubber_apply(struct scrubber *scrubber, struct frame *frame)
{
	scrub_record *scrub = frame->source < SOURCE_KNOWN ? modules[frame->source]->scrub : NULL;
	bool needed = false;

	/* Most frames need no copy. */
	for (size_t i = 0; scrub && !needed && i < frame->count; i++) {
		struct record record = frame->records[i];

		needed = scrub_one(scrubber, scrub, &record);
	}
	if (!needed)
		return;
	record_list_clear(&scrubber->records);
	for (size_t i = 0; i < frame->count; i++) {
		struct record record = frame->records[i];

		scrub_one(scrubber, scrub, &record);
		need_memory(record_list_add(&scrubber->records, &record) >= 0);
	}
	frame->records = record_list_get(&scrubber->records);
}

void scrubber_free(struct scrubber *scrubber)
{
	record_list_free(&scrubber->records);
	buffer_free(&scrubber->data);
}
