/*
 * The recent values of a panel's lines. Time is cut into slots that are each as long as a moment,
 * so that a refresh has to read only the newest slots again.
 */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/spans/time_set.h"

#define HISTORY_SLOTS 120

/* Starts as { 0 }. */
struct history {
	struct map trails;
	int64_t slot_ns;
};

/*
 * Replaces all from @span.from_ns on, which is the start of a slot, with the rows of a panel's
 * history_sql. A line that has had no value for HISTORY_SLOTS is forgotten.
 */
void history_read(struct history *history, int64_t slot_ns, struct time_span span, struct db *db,
		  sqlite3_stmt *query);
/* The mean of a line in the slot that holds @t_ns, or NaN. */
double history_value(const struct history *history, const char *key, int64_t t_ns);
void history_free(struct history *history);
