/* The target is FILE of --prometheus, together with the ledger that it holds. */
#pragma once

#include "analyze/export/prometheus/update.h"

struct target {
	const struct arguments *arguments;
	struct ledger ledger;
	struct recorder_status status;
};

/* Both return 0, or a negative errno after a message. Close the target also if opening fails. */
int target_open(struct target *target, const struct arguments *arguments);
/* Replaces the file. With an @input, the ledger is first brought up to date. */
int target_write(struct target *target, struct update_input *input);
void target_close(struct target *target);

/* Keeps the target up to date until a signal, or the end of a pipe. Returns an enum exit_status. */
int target_follow(struct target *target);
