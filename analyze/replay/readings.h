/* Applies a frame to a snapshot, and lists for the model what happened. */
#pragma once

#include "analyze/replay/model.h"

/* Starts as { 0 }. One serves one snapshot, which nothing else may change. */
struct readings {
	ARRAY(struct reading);
	struct record_list vanished; /* names that a carried frame no longer has */
	bool any_gone;
	size_t reusable;  /* how many items of the frame before still have a valid entry */
	int unknown_kind; /* of a record that was left out; 0 if none was */
};

/* Returns 0, or -E2BIG if the snapshot has outgrown its limit. */
int readings_apply(struct readings *readings, struct snapshot *snapshot, const struct frame *frame);
void readings_free(struct readings *readings);
