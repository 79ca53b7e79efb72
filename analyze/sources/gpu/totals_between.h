/* The figures of gpu_totals, for any span of a run. totals_between.sql defines them. */
#pragma once

#include "analyze/db/sqlite.h"
#include "analyze/input/window.h"

/* Fills in gpu_totals for a whole run, which is @duration_ns long. */
void gpu_totals_store(struct db *db, int64_t recording, int64_t duration_ns);
/*
 * Selects client, engine, busy_ns, utilization and coverage, as gpu_totals has them, and load_ns:
 * the utilization multiplied by the time for which it is known. The last column is the device.
 */
sqlite3_stmt *gpu_totals_select(struct db *db, const struct window *window);
