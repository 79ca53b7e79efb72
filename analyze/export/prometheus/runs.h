/* Decides which runs of the input an update has to read, and in what order. */
#pragma once

#include "analyze/base/arguments.h"
#include "analyze/export/prometheus/ledger.h"
#include "analyze/input/outline.h"

struct pending_run {
	struct outline *outline;
	int64_t end_unix_ns;
};

struct pending_runs {
	ARRAY(struct pending_run);
};

/*
 * The runs that have rows which are not settled, the newest last. There is at least one, since
 * @runs must not be empty. The caller frees .items.
 */
struct pending_runs runs_pending(struct ledger *ledger, struct outlines *runs);
/*
 * Returns 0, or a negative errno after a message if the runs are of several hosts. Those of a ring
 * are all of one machine, even if it was renamed.
 */
int runs_need_one_host(const struct pending_runs *pending, const struct word_list *paths);
/* Whether the ledger has counted any of @runs. */
bool runs_are_known(struct ledger *ledger, const struct outlines *runs);
/* Forgets the runs that have left the input, except for the latest few, which may come back. */
void runs_forget_absent(struct ledger *ledger, const struct outlines *runs);
