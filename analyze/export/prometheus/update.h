/* An update brings the ledger up to the end of the input, by replaying only what it lacks. */
#pragma once

#include "analyze/export/prometheus/file.h"
#include "analyze/replay/import.h"

#include <signal.h>

struct update_input {
	const struct word_list *paths;
	bool is_database;
	struct import_job job; /* its runs, and for recordings their reader */
	/* If this is set, an update that has hours to get through fails silently with -EINTR. */
	const volatile sig_atomic_t *gives_up;
};

/*
 * @input has at least one run. Returns 0, or a negative errno after a message. After a failure the
 * ledger is of no more use. Sets all of @status but is_stale.
 */
int update_ledger(struct ledger *ledger, struct update_input *input,
		  struct recorder_status *status);
