/* Applies a frame to a snapshot, and lists for the model what happened. */
#pragma once

#include "analyze/replay/model.h"

/* Starts as { 0 }. */
struct readings {
	ARRAY(struct reading);
	struct record_list vanished; /* names that a carried frame no longer has */
	bool any_gone;
	int unknown_kind; /* of a record that was left out; 0 if none was */
};

/* Returns 0, or -E2BIG if the snapshot has outgrown its limit. */
int readings_apply(struct readings *readings, struct snapshot *snapshot, const struct frame *frame);
void readings_free(struct readings *readings);
